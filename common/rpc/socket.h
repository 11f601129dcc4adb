/* socket.h: nng sockets, with the options whose defaults are unsafe. */
#ifndef RY_RPC_SOCKET_H
#define RY_RPC_SOCKET_H

#include "common/error.h"

#include <nng/nng.h>

/* Each of these takes a socket that its caller opened, and closes even after a failure. A peer that
 * sends more than `max_size` bytes at once loses its connection. */

/* Sets `port`, unless that is NULL, to the TCP port that was bound. */
bool ry_socket_listen(nng_socket socket, const char *url, size_t max_size, unsigned *port,
                      struct ry_error *error);

/* Returns at once, and keeps trying for as long as the socket is open. */
bool ry_socket_dial(nng_socket socket, const char *url, size_t max_size, struct ry_error *error);

/* Turns one of nng's results into ours. */
bool ry_socket_check(int result, const char *url, struct ry_error *error);

#endif
