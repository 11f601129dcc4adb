/* api.h: blocking calls to Docker's API, on its Unix socket. One thread calls at a time. */
#ifndef RY_SCHEDULER_DOCKER_API_H
#define RY_SCHEDULER_DOCKER_API_H

#include "common/base/error.h"

#include <jansson.h>

struct ry_docker;

struct ry_docker_reply {
    long status;  /* 0 if none came. */
    json_t *body; /* The caller's. NULL after a failure, or if it is not JSON. */
};

/* Borrows `socket`, and does not connect yet. NULL on failure. */
struct ry_docker *ry_docker_new(const char *socket, struct ry_error *error);

/* `path` has no API version: one is agreed on first, and again after the engine has been away.
 * `body` is borrowed. It and `reply` may be NULL. A failure's message has the remedy, if any. */
bool ry_docker_call(struct ry_docker *docker, const char *method, const char *path,
                    const json_t *body, struct ry_docker_reply *reply, struct ry_error *error);

/* Calls fail from then on, also one in progress. Safe from any thread. */
void ry_docker_set_deadline(struct ry_docker *docker, double deadline);

/* The N of the API version 1.N to speak, given the reply to /version. */
bool ry_docker_pick_version(const json_t *versions, unsigned *minor, struct ry_error *error);

/* Accepts NULL. */
void ry_docker_free(struct ry_docker *docker);

#endif
