/* socket.h: nng sockets, with the options whose defaults are unsafe. Once the TLS engine has been
 * started, tcp:// means mutual TLS, and no other transport leaves the process. */
#ifndef RY_RPC_SOCKET_H
#define RY_RPC_SOCKET_H

#include "common/base/error.h"

#include <nng/nng.h>

/* Each of these takes a socket that its caller opened, and closes even after a failure. A peer that
 * sends more than `max_size` bytes at once loses its connection. */

/* Sets `port`, unless that is NULL, to the TCP port that was bound. */
bool ry_socket_listen(nng_socket socket, const char *url, size_t max_size, unsigned *port,
                      struct ry_error *error);

/* Returns at once, and keeps trying for as long as the socket is open. Sets `dialer`. */
bool ry_socket_dial(nng_socket socket, const char *url, size_t max_size, nng_dialer *dialer,
                    struct ry_error *error);

/* Closes the socket in the background, and then frees `owner`, which its callbacks may use until
 * then.
 *
 * If a connection ends in the middle of a message, nng 1.5 can lose track of the transfer. Its one
 * thread for cleaning up then waits forever, and so would whoever closes any socket. */
void ry_socket_close(nng_socket socket, void *owner);

/* Turns one of nng's results into ours. */
bool ry_socket_check(int result, const char *url, struct ry_error *error);

#endif
