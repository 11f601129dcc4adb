/* The registry and its cadence, in place of services/scheduler/service.c. */
#include "scheduler/timers.h"
#include "scheduler/views.h"
#include "tests/simulation/world.h"

#include <math.h>
#include <stdlib.h>

struct scheduler {
    struct ry_registry registry;
    struct ry_timers timers;
    const Ry__GpuClaims *claims; /* Those that placement has yet to answer. */
    const Ry__Override *change;  /* One that waits for placement. */
};

struct ry_registry *registry_of(const struct world *world)
{
    struct scheduler *scheduler = world->processes[SCHEDULER].state;

    return scheduler ? &scheduler->registry : NULL;
}

static void publish(struct world *world, struct process *self)
{
    struct scheduler *scheduler = self->state;
    const Ry__Notice *notice =
        ry_timers_take_notice(&scheduler->timers, &scheduler->registry, world->now);
    const void *copy = notice ? copy_of(world, &notice->base) : NULL;

    for (size_t i = 0; copy && i < world->process_count; i++)
        send_to(world, self, &world->processes[i], (struct event){STEP(hear_notice), .body = copy});
}

void serve_heartbeat(struct world *world, struct process *self, const struct event *event)
{
    struct scheduler *scheduler = self->state;
    const Ry__Report *report = event->body;
    const struct ry_entry *entry = ry_member_index_find(&scheduler->registry, report->id);
    struct ry_error error;

    world->tallies[RETURNS] +=
        entry && entry->is_lost && entry->report->incarnation == report->incarnation;
    enum ry_code code =
        ry_registry_report(&scheduler->registry, report, world->now, &entry, &error);
    Ry__Notice as_of = scheduler->timers.notice;
    Ry__Assignment assignment;

    if (code) {
        trace(world, "refused: %s", error.message);
        world->tallies[REFUSED_BEATS]++;
        reply(world, event, code, NULL);
    } else {
        ry_view_assignment(&scheduler->registry, entry, &assignment, &world->arena);
        as_of.version = scheduler->registry.version;
        assignment.as_of = &as_of;
        reply(world, event, RY_OK, copy_of(world, &assignment.base));
    }
    publish(world, self);
}

void serve_leave(struct world *world, struct process *self, const struct event *event)
{
    ry_registry_leave(registry_of(world), event->body);
    publish(world, self);
}

static void end_change(struct world *world, struct scheduler *scheduler, enum ry_code code)
{
    trace(world, "the quota is %s", code ? "refused" : "set");
    world->tallies[code ? QUOTAS_REFUSED : QUOTAS_SET]++;
    if (code)
        ry_registry_restore(&scheduler->registry, world->saved_overrides);
    else
        *world->saved_overrides = scheduler->registry.overrides;
    scheduler->change = NULL;
}

static void take_grants(struct world *world, struct process *self, const struct event *event)
{
    struct scheduler *scheduler = self->state;
    struct ry_error error;

    if (event->body) {
        ry_registry_grant(&scheduler->registry, scheduler->claims, event->body);
        note_grants(world, event->body);
    }
    scheduler->claims = NULL;
    if (scheduler->change)
        end_change(world, scheduler,
                   event->body ? ry_registry_check_gpus(&scheduler->registry,
                                                        scheduler->change->service, &error)
                               : RY_UNAVAILABLE);
    publish(world, self);
}

static void consult_placement(struct world *world, struct process *self, const struct event *event)
{
    struct scheduler *scheduler = self->state;
    const char *address = NULL;
    struct ry_error error;
    Ry__GpuClaims *claims = ry_timers_take_claims(&scheduler->timers, &scheduler->registry,
                                                  world->now, &address, &world->arena, &error);

    (void)event;
    if (!claims) {
        take_grants(world, self, &(struct event){.code = RY_UNAVAILABLE});
        return;
    }
    claims->sent_at = world->now;
    scheduler->claims = claims;
    call_at(world, self, address, RY_PLACEMENT_TIMEOUT,
            (struct event){STEP(serve_claims), .body = claims, .number = CLAIMS_CALL,
                           .on_reply = STEP(take_grants)});
}

void serve_set_quota(struct world *world, struct process *self, const struct event *event)
{
    struct scheduler *scheduler = self->state;
    const Ry__Override *change = event->body;
    struct ry_error error;
    struct ry_resource_request ask;

    if (scheduler->change || scheduler->claims) {
        after(world, self, 0.05, *event);
        return;
    }
    if (!ry_resource_request_from_message(change->ask, &ask, &error))
        violate(world, "%s", error.message);
    trace(world, "quota for %s: %g CPUs, %g GPUs, %g bytes", change->service, ask.of[RY_CPUS],
          ask.of[RY_GPUS], ask.of[RY_MEMORY]);
    for (size_t i = 0; i < world->process_count; i++)
        world->processes[i].must_keep_gpus = false;
    enum ry_code code = ry_registry_override(&scheduler->registry, change->service, ask, &error);

    if (!code && ask.of[RY_GPUS] > 0 &&
        ry_registry_check_gpus(&scheduler->registry, change->service, &error)) {
        scheduler->change = change;
        after(world, self, fmax(0, scheduler->timers.gathered_at - world->now),
              (struct event){.step = STEP(consult_placement)});
    } else {
        end_change(world, scheduler, code);
    }
    publish(world, self);
}

static void tick_scheduler(struct world *world, struct process *self, const struct event *event)
{
    struct scheduler *scheduler = self->state;

    ry_timers_tick(&scheduler->timers, &scheduler->registry, world->now);
    publish(world, self);
    if (!scheduler->change && !scheduler->claims &&
        ry_timers_owes_claims(&scheduler->timers, &scheduler->registry, world->now))
        consult_placement(world, self, event);
    after(world, self, RY_TICK_PERIOD, *event);
}

void start_scheduler(struct world *world, struct process *self)
{
    static const struct ry_log quiet = {"scheduler", RY_LEVEL_COUNT, false};
    struct scheduler *scheduler = self->state = calloc(1, sizeof *scheduler);

    if (!scheduler)
        violate(world, "out of memory");
    scheduler->registry.log = &quiet;
    scheduler->registry.overrides = *world->saved_overrides;
    ry_timers_init(&scheduler->timers, 1 + pick(world, UINT32_MAX), true, world->now);
    after(world, self, 0, (struct event){.step = STEP(tick_scheduler)});
}

void end_scheduler(struct world *world, struct process *self)
{
    bool is_settled = world->climate == HEAD_RESTARTS && !find_unsettled(world);

    for (size_t i = 0; i < world->process_count; i++) {
        world->processes[i].confirmed.is_set = false;
        world->processes[i].must_keep_gpus |= is_settled;
    }
    ry_registry_free(registry_of(world));
    free(self->state);
}
