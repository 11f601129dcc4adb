/* A service's life and its heartbeats, in place of common/service/member.c. */
#include "common/rpc/message.h"
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <math.h>

static void beat(struct world *world, struct process *self, const struct event *event);

static void plan_beat(struct world *world, struct process *self, double delay)
{
    after(world, self, fmax(delay, self->beat_at + RY_SHORTEST_BEAT - world->now),
          (struct event){STEP(beat), .number = ++self->next_beat});
}

static void apply(struct world *world, struct process *self, const Ry__Assignment *assignment)
{
    check_assignment(world, self, assignment);
    self->assignment = assignment;
    self->report.held = assignment->quota->devices;
    self->report.n_held = assignment->quota->n_devices;
    if (self->kind == RY_VERIFIER)
        assign_verifier(world, self);
}

static void take_beat_reply(struct world *world, struct process *self, const struct event *event)
{
    struct ry_error reason;

    switch (ry_membership_take(&self->membership, event->body, event->code, world->now, &reason)) {
    case RY_BEAT_ASSIGNED:
        apply(world, self, event->body);
        break;
    case RY_BEAT_UNANSWERED:
        break;
    case RY_BEAT_REFUSED:
        self->assignment = NULL;
        self->report.n_held = 0;
        break;
    case RY_BEAT_HOPELESS:
        leave(world, self, 1);
        return;
    }
    plan_beat(world, self, self->is_hurried ? 0 : ry_membership_pause(&self->membership));
}

static const Ry__Report *current_report(struct world *world, struct process *self)
{
    Ry__Report *report = make(world, sizeof *report);

    if (world->now < world->calm_at && one_in(world, 6))
        self->used_cpus = one_in(world, 2) ? 0 : between(world, 0, 4);
    *report = self->report;
    report->usage = make(world, sizeof(Ry__Usage));
    ry__usage__init(report->usage);
    if (self->assignment) {
        report->usage->cpus = fmin(self->used_cpus, self->assignment->quota->cpu_limit);
        report->usage->throttled = self->used_cpus > report->usage->cpus ? 0.5 : 0;
    }
    return report;
}

static void beat(struct world *world, struct process *self, const struct event *event)
{
    if (event->number != self->next_beat)
        return;
    self->beat_at = world->now;
    self->is_hurried = false;
    call(world, self, &world->processes[SCHEDULER], RY_BEAT_TIMEOUT,
         (struct event){STEP(serve_heartbeat), .body = current_report(world, self),
                        .number = BEAT_CALL, .on_reply = STEP(take_beat_reply)});
}

void hear_notice(struct world *world, struct process *self, const struct event *event)
{
    if (!ry_membership_is_behind(&self->membership, event->body))
        return;
    self->is_hurried = true;
    if (!self->calls[BEAT_CALL])
        plan_beat(world, self, 0);
}

void start_process(struct world *world, struct process *process)
{
    process->life++;
    process->is_running = true;
    process->paused_until = 0;
    process->membership = (struct ry_membership){0};
    process->report = process->flags;
    process->report.incarnation = ++world->sequence;
    if (!process->keeps_id)
        process->report.id =
            ry_message_text(ry_arena_format(&world->arena, "%s-%u", process->name, process->life));
    memset(process->calls, 0, sizeof process->calls);
    trace(world, "%s starts on node %zu", process->report.id, process->node);
    if (process->kind == RY_SCHEDULER)
        start_scheduler(world, process);
    else if (process->kind == RY_PLACEMENT)
        start_placement(world, process);
    else if (process->kind == RY_MANAGER)
        start_manager(world, process);
    else
        start_verifier(world, process);
    plan_beat(world, process, 0);
}

void end_process(struct world *world, struct process *process)
{
    if (process->kind == RY_SCHEDULER)
        end_scheduler(world, process);
    else if (process->kind == RY_PLACEMENT)
        end_placement(process);
    else if (process->kind == RY_MANAGER)
        end_manager(world, process);
    else
        end_verifier(world, process);
    process->state = NULL;
    process->assignment = NULL;
    process->is_running = process->must_keep_gpus = process->confirmed.is_set = false;
}

static void restart(struct world *world, struct process *none, const struct event *event)
{
    (void)none;
    start_process(world, &world->processes[event->number]);
}

void crash(struct world *world, struct process *process, double downtime)
{
    trace(world, "%s ends, for %.2f s", process->report.id, downtime);
    world->tallies[CRASHES]++;
    world->tallies[SCHEDULER_CRASHES] += process->kind == RY_SCHEDULER;
    if (process->membership.is_admitted || process->assignment)
        world->last_end_at = world->now;
    end_process(world, process);
    after(world, NULL, downtime,
          (struct event){STEP(restart), .number = (size_t)(process - world->processes)});
}

void leave(struct world *world, struct process *process, double downtime)
{
    send_to(world, process, &world->processes[SCHEDULER],
            (struct event){STEP(serve_leave), .body = current_report(world, process)});
    crash(world, process, downtime);
}

/* An address is the process's name, and once it has moved a colon and a number. */
void move(struct world *world, struct process *process)
{
    process->report.address = process->flags.address = ry_message_text(
        ry_arena_format(&world->arena, "%s:%" PRIu64, process->name, ++world->sequence));
    trace(world, "%s moves to %s", process->report.id, process->report.address);
    world->tallies[MOVES]++;
}

struct process *process_at(struct world *world, const char *address)
{
    struct ry_str name = {address, strcspn(address, ":")};

    for (size_t i = 0; i < world->process_count; i++)
        if (ry_str_equal(ry_str_of(world->processes[i].name), name))
            return &world->processes[i];
    violate(world, "nothing has the address \"%s\"", address);
}
