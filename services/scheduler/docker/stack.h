/* stack.h: the compose project that the scheduler's own container is part of. Containers are known
 * only through this, so no other project's can be named. One thread uses a stack. */
#ifndef RY_SCHEDULER_DOCKER_STACK_H
#define RY_SCHEDULER_DOCKER_STACK_H

#include "scheduler/docker/api.h"
#include "scheduler/docker/scaling.h"

/* Zero, with the first two or three set, is a new one. */
struct ry_stack {
    struct ry_docker *docker; /* Borrowed, as are the next two. */
    const char *host_name;
    const char *own_container; /* NULL for the one whose id starts with the host name. */

    /* Those with our label, as of the last look, until the next. */
    struct ry_container containers[RY_MOST_CONTAINERS];
    size_t count;

    char project[RY_LONGEST_NAME + 1];
    unsigned highest_number; /* In the project, with or without our label. */
    json_t *descriptions;    /* By id. An inspection costs the engine far more than a list. */
    double described_at;
};

bool ry_stack_look(struct ry_stack *stack, double now, struct ry_error *error);

/* Takes `update`, which is from caps.h. */
bool ry_stack_update(struct ry_stack *stack, const struct ry_container *container, json_t *update,
                     struct ry_error *error);

/* As ry_container_memory_use. */
double ry_stack_memory_use(struct ry_stack *stack, const struct ry_container *container);

/* Starts a copy of a running verifier. Returns its name, in the arena, or NULL. */
const char *ry_stack_add_verifier(struct ry_stack *stack, struct ry_arena *arena,
                                  struct ry_error *error);

/* Sends SIGTERM, and does not wait. Docker then does not restart the container. */
bool ry_stack_drain(struct ry_stack *stack, const char *id, struct ry_error *error);

/* With its anonymous volumes. It is killed if it still runs. */
bool ry_stack_remove(struct ry_stack *stack, const char *id, struct ry_error *error);

void ry_stack_free(struct ry_stack *stack);

#endif
