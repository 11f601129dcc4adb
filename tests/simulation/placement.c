/* The ledger, in place of services/placement/service.c. Reservations outlive it as stored text. */
#include "common/rpc/message.h"
#include "placement/store.h"
#include "tests/simulation/world.h"

static struct ry_ledger *current_ledger(const struct world *world, struct process *self)
{
    const Ry__Reservation *expired;

    while ((expired = ry_ledger_first_expired(self->state, world->now)))
        ry_ledger_remove(self->state, expired->name);
    return self->state;
}

void serve_claims(struct world *world, struct process *self, const struct event *event)
{
    struct ry_error error;
    Ry__GpuGrants grants;
    enum ry_code code =
        ry_ledger_grant(current_ledger(world, self), event->body, &grants, &world->arena, &error);

    world->tallies[OVERTAKEN_CLAIMS] += code == RY_UNAVAILABLE;

    /* They borrow only from the claims, which last as long. */
    reply(world, event, code,
          code ? NULL : memcpy(make(world, sizeof grants), &grants, sizeof grants));
}

static const char *name_of_run(struct world *world, size_t run)
{
    return ry_arena_format(&world->arena, "run%zu", run);
}

void serve_reserve(struct world *world, struct process *self, const struct event *event)
{
    struct ry_ledger *ledger = current_ledger(world, self);
    Ry__ReservationRequest request = *(const Ry__ReservationRequest *)event->body;
    struct ry_buffer file = {0};
    struct ry_error error;
    Ry__Reservation draft;

    request.name = ry_message_text(name_of_run(world, event->number));
    if (ry_ledger_draft(ledger, &request, world->now, &draft, &world->arena, &error)) {
        trace(world, "%s is refused: %s", request.name, error.message);
        return;
    }
    if ((int64_t)draft.n_devices != request.plan->nodes)
        violate(world, "%s holds GPUs on the wrong number of nodes", request.name);
    trace(world, "%s is reserved for %s", request.name, request.lease);
    world->tallies[RESERVATIONS]++;
    ry_store_format(&draft, &file);
    world->runs[event->number] = (struct run){draft.expires_at, copy_of(world, &draft.base),
                                              ry_arena_take(&world->arena, &file)};
    ry_ledger_put(ledger, ry_message_copy(&draft.base));
    check_ports(world);
}

void serve_release(struct world *world, struct process *self, const struct event *event)
{
    world->runs[event->number] = (struct run){0};
    ry_ledger_remove(current_ledger(world, self), name_of_run(world, event->number));
}

void start_placement(struct world *world, struct process *self)
{
    self->state = make(world, sizeof(struct ry_ledger));
    for (const struct run *run = world->runs; run < world->runs + RUNS; run++) {
        struct ry_error error;

        if (!run->reservation)
            continue;
        const Ry__Reservation *stored = ry_store_parse(run->file, &world->arena, &error);

        if (!stored)
            violate(world, "a stored reservation cannot be read: %s", error.message);
        ry_ledger_put(self->state, ry_message_copy(&stored->base));
    }
}

void end_placement(struct process *self)
{
    ry_ledger_free(self->state);
}
