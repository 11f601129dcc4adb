/* child.h: a helper program, and the socket that joins it to this process. One thread uses a child
 * at a time. */
#ifndef RY_VERIFIER_WORKERS_CHILD_H
#define RY_VERIFIER_WORKERS_CHILD_H

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <sys/types.h>

/* Where the program finds its end of the socket. */
enum { RY_CHILD_SOCKET = 3 };

struct ry_child {
    pid_t pid; /* 0 for none. */
    int socket;
};

/* Runs a program, found on PATH, in a process group of its own and at a low priority. Its input is
 * empty, its output goes to our standard error, and it inherits no other file. */
bool ry_child_start(struct ry_child *child, char *const *arguments, char *const *environment,
                    struct ry_error *error);

enum ry_child_outcome { RY_CHILD_DONE, RY_CHILD_LATE, RY_CHILD_GONE, RY_CHILD_TOO_LARGE };

/* A message is its size in four little-endian bytes, and then its bytes. Deadlines are as ry_now.
 */
enum ry_child_outcome ry_child_send(struct ry_child *child, struct ry_str message, double deadline);

/* Replaces what `message` holds. It is late only if nothing came, so it can then be called again.
 */
enum ry_child_outcome ry_child_receive(struct ry_child *child, struct ry_buffer *message,
                                       size_t largest, double deadline);

/* Closes the socket, gives it `grace` seconds to exit, and kills its group. Returns its wait
 * status. Harmless when repeated. */
int ry_child_stop(struct ry_child *child, double grace);

#endif
