/* pullers.h: the threads that pull work from dispatchers, within the service's CPU quota.
 *
 * Each dispatcher has threads of its own, so a frozen manager holds up no other. They share the
 * pool's slots, one of which a thread needs to score quick rows. Each costly lane has further
 * threads, as many as its semaphore is wide. Safe from any thread. */
#ifndef RY_VERIFIER_SERVING_PULLERS_H
#define RY_VERIFIER_SERVING_PULLERS_H

#include "common/service/service.h"
#include "reward-verifier/serving/chunks.h"

struct ry_pullers;

struct ry_pullers_load {
    unsigned size;
    unsigned managers;  /* Connected. */
    uint64_t backlog;   /* The rows that wait at those. */
    unsigned unreached; /* Listed, but for some time unreachable or refusing. */
};

/* Borrows its arguments. It pulls from `own_url` until the free. NULL on failure. */
struct ry_pullers *ry_pullers_new(struct ry_service *service, const char *own_url,
                                  struct ry_scoring_context *context, struct ry_error *error);

/* Sets the number of slots, the memory quota (0 for none), and the managers. One that is no longer
 * listed is dropped only after a while, as a scheduler that has just restarted lists none. */
void ry_pullers_assign(struct ry_pullers *pool, unsigned size, uint64_t memory_bytes,
                       char *const *managers, size_t count);

struct ry_pullers_load ry_pullers_load(struct ry_pullers *pool);

/* Stops pulling from managers. Returns when they have the results for all that it took, and
 * their sessions are closed or --drain-timeout has passed. */
void ry_pullers_drain(struct ry_pullers *pool);

/* Accepts NULL. */
void ry_pullers_free(struct ry_pullers *pool);

#endif
