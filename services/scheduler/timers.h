/* timers.h: when the scheduler expires services, sends a notice, and consults placement. It has no
 * lock, socket or clock: callers pass the time in. */
#ifndef RY_SCHEDULER_TIMERS_H
#define RY_SCHEDULER_TIMERS_H

#include "scheduler/registry.h"

static const double RY_TICK_PERIOD = 0.25;
static const double RY_PLACEMENT_TIMEOUT = 1;

struct ry_timers {
    double gathered_at; /* Until then, services may not have told it which GPUs they hold. */
    double ticked_at;
    Ry__Notice notice; /* The last one published. */
    double noticed_at;
    uint64_t placed_version;
    double placed_at;
};

/* `may_have_restarted` unless every service starts and ends with the scheduler. */
void ry_timers_init(struct ry_timers *timers, uint64_t epoch, bool may_have_restarted, double now);

/* As ry_registry_tick, but time in which the scheduler stood still counts against nobody. */
void ry_timers_tick(struct ry_timers *timers, struct ry_registry *registry, double now);

/* The notice to publish now, or NULL. Borrowed until the next call. */
const Ry__Notice *ry_timers_take_notice(struct ry_timers *timers,
                                        const struct ry_registry *registry, double now);

bool ry_timers_owes_claims(const struct ry_timers *timers, const struct ry_registry *registry,
                           double now);

/* What to send to placement now, and its `address`, both in `arena`. NULL on failure. */
Ry__GpuClaims *ry_timers_take_claims(struct ry_timers *timers, struct ry_registry *registry,
                                     double now, const char **address, struct ry_arena *arena,
                                     struct ry_error *error);

#endif
