#include "scheduler/timers.h"

#include "common/rpc/message.h"
#include "scheduler/views.h"

#include <math.h>

static const double TIME_TO_GATHER = 1.5;
static const double LONGEST_TICK = 1.5;
static const double PLACEMENT_PERIOD = 2;

/* A notice and the claims each cost in proportion to the services, and changes come in proportion
 * too. So the pause after each is this long for every service. */
static const double NOTICE_PAUSE = 0.002;
static const double CLAIMS_PAUSE = 0.0005;

void ry_timers_init(struct ry_timers *timers, uint64_t epoch, bool may_have_restarted, double now)
{
    *timers = (struct ry_timers){.gathered_at = may_have_restarted ? now + TIME_TO_GATHER : now,
                                 .ticked_at = now,
                                 .notice = RY__NOTICE__INIT,
                                 .noticed_at = -INFINITY,
                                 .placed_at = -INFINITY};
    timers->notice.epoch = epoch;
}

void ry_timers_tick(struct ry_timers *timers, struct ry_registry *registry, double now)
{
    if (now - timers->ticked_at > LONGEST_TICK) {
        for (size_t i = 0; i < registry->count; i++)
            if (!registry->entries[i]->is_lost)
                registry->entries[i]->seen_at = fmax(now, registry->entries[i]->seen_at);
        if (timers->ticked_at < timers->gathered_at)
            timers->gathered_at = now + TIME_TO_GATHER;
    }
    timers->ticked_at = now;
    registry->has_gathered = now >= timers->gathered_at;
    ry_registry_tick(registry, now);
}

const Ry__Notice *ry_timers_take_notice(struct ry_timers *timers,
                                        const struct ry_registry *registry, double now)
{
    double pause = registry->count > RY_FEW_SERVICES ? NOTICE_PAUSE * (double)registry->count : 0;

    if (timers->notice.version == registry->urgent_version || now - timers->noticed_at < pause)
        return NULL;
    timers->notice.version = registry->urgent_version;
    timers->noticed_at = now;
    return &timers->notice;
}

bool ry_timers_owes_claims(const struct ry_timers *timers, const struct ry_registry *registry,
                           double now)
{
    double waited = now - timers->placed_at;

    return now >= timers->gathered_at && waited >= CLAIMS_PAUSE * (double)registry->count &&
           (timers->placed_version != registry->version || waited > PLACEMENT_PERIOD);
}

Ry__GpuClaims *ry_timers_take_claims(struct ry_timers *timers, struct ry_registry *registry,
                                     double now, const char **address, struct ry_arena *arena,
                                     struct ry_error *error)
{
    const struct ry_entry *placement = ry_view_first_up(registry, RY_PLACEMENT);
    Ry__GpuClaims view;

    timers->placed_version = registry->version;
    timers->placed_at = now;
    if (!placement || !*placement->report->address) {
        ry_fail(error, "no placement service is up to grant GPUs");
        return NULL;
    }
    *address = ry_arena_format(arena, "%s", placement->report->address);
    ry_view_gpu_claims(registry, &view, arena);
    Ry__GpuClaims *claims = arena->failed ? NULL : ry_message_copy_to(&view.base, arena);

    if (claims)
        registry->has_sent_claims = true;
    else
        ry_fail(error, "out of memory");
    return claims;
}
