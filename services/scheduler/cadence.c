#include "scheduler/cadence.h"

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

void ry_cadence_init(struct ry_cadence *cadence, uint64_t epoch, bool may_have_restarted,
                     double now)
{
    *cadence = (struct ry_cadence){.gathered_at = may_have_restarted ? now + TIME_TO_GATHER : now,
                                   .ticked_at = now,
                                   .notice = RY__NOTICE__INIT,
                                   .noticed_at = -INFINITY,
                                   .placed_at = -INFINITY};
    cadence->notice.epoch = epoch;
}

void ry_cadence_tick(struct ry_cadence *cadence, struct ry_registry *registry, double now)
{
    if (now - cadence->ticked_at > LONGEST_TICK) {
        for (size_t i = 0; i < registry->count; i++)
            if (!registry->entries[i]->is_lost)
                registry->entries[i]->seen_at = fmax(now, registry->entries[i]->seen_at);
        if (cadence->ticked_at < cadence->gathered_at)
            cadence->gathered_at = now + TIME_TO_GATHER;
    }
    cadence->ticked_at = now;
    registry->has_gathered = now >= cadence->gathered_at;
    ry_registry_tick(registry, now);
}

const Ry__Notice *ry_cadence_take_notice(struct ry_cadence *cadence,
                                         const struct ry_registry *registry, double now)
{
    double pause = registry->count > RY_FEW_SERVICES ? NOTICE_PAUSE * (double)registry->count : 0;

    if (cadence->notice.version == registry->urgent_version || now - cadence->noticed_at < pause)
        return NULL;
    cadence->notice.version = registry->urgent_version;
    cadence->noticed_at = now;
    return &cadence->notice;
}

bool ry_cadence_owes_claims(const struct ry_cadence *cadence, const struct ry_registry *registry,
                            double now)
{
    double waited = now - cadence->placed_at;

    return now >= cadence->gathered_at && waited >= CLAIMS_PAUSE * (double)registry->count &&
           (cadence->placed_version != registry->version || waited > PLACEMENT_PERIOD);
}

Ry__GpuClaims *ry_cadence_take_claims(struct ry_cadence *cadence, struct ry_registry *registry,
                                      double now, const char **address, struct ry_arena *arena,
                                      struct ry_error *error)
{
    const struct ry_entry *placement = ry_view_first_up(registry, RY_PLACEMENT);
    Ry__GpuClaims view;

    cadence->placed_version = registry->version;
    cadence->placed_at = now;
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
