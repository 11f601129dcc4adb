/* One seed's cluster, its faults and its operators. */
#include "common/rpc/message.h"
#include "common/service/gpus.h"
#include "tests/simulation/world.h"

#include <math.h>
#include <stdio.h>

enum { MOST_CAPPED = 10 };

static const double GIB = 0x1p30;
static const double STORM = 20;
static const double LONGEST_FAULT = 5;

/* Both from the end of the storm. The first lets its last fault and its last reservation end. */
static const double TIME_TO_SETTLE = 16;
static const double TIME_TO_FINISH = 120;

static const double TIME_TO_STAY_SETTLED = 1.5;

static Ry__Ask *new_ask(struct world *world, struct ry_resource_request ask)
{
    Ry__Ask *message = make(world, sizeof *message);

    *message = ry_resource_request_message(ask);
    return message;
}

static Ry__Node *new_node(struct world *world, size_t index)
{
    Ry__Node *node = ry_message_new(&ry__node__descriptor, &world->arena);

    node->name = ry_message_text(ry_arena_format(&world->arena, "%zu", index));
    node->cpus = (double)(4 + pick(world, 5));
    node->memory_bytes = (uint64_t)(8 * GIB);
    for (size_t i = 0; i < GPUS; i++)
        ry_node_add_gpu(node, ry_arena_format(&world->arena, "%zu", i), "", 0, &world->arena);
    return node;
}

/* The flags of all fit on any one node together. A node grows or shrinks as the verifiers that
 * state its size come and go. */
static void add_process(struct world *world, enum ry_kind kind, char letter)
{
    size_t index = world->process_count++;
    struct process *process = &world->processes[index];
    Ry__Report *flags = &process->flags;
    struct ry_resource_request ask = ry_resource_request_nothing();

    process->kind = kind;
    process->node = pick(world, world->node_count);
    process->keeps_id = one_in(world, 2);
    process->runs_code = index == FIRST_MANAGER + world->manager_count || one_in(world, 2);
    snprintf(process->name, sizeof process->name, "%c%hhu", letter, (unsigned char)index);
    if (index < MOST_CAPPED && one_in(world, 4))
        ask.of[RY_CPUS] = 0.25;
    if (index - FIRST_MANAGER < GPUS && !one_in(world, 3))
        ask.of[RY_GPUS] = one_in(world, 2) ? 0.5 : 1;
    ry__report__init(flags);
    flags->id = flags->address = process->name;
    flags->kind = ry_message_text(ry_kind_name(kind));
    flags->version = ry_message_text("1");
    flags->ask = new_ask(world, ask);
    flags->node =
        memcpy(make(world, sizeof(Ry__Node)), world->nodes[process->node], sizeof(Ry__Node));
    flags->states_node_cpus = kind == RY_VERIFIER && one_in(world, 4);
    if (flags->states_node_cpus ? one_in(world, 2) : world->detects_too_little)
        flags->node->cpus = 3;
}

static void build_cluster(struct world *world)
{
    world->node_count = 1 + pick(world, MOST_NODES);
    world->manager_count = one_in(world, 3) ? MOST_MANAGERS : 1;
    for (size_t i = 0; i < world->node_count; i++)
        world->nodes[i] = new_node(world, i);
    add_process(world, RY_SCHEDULER, 's');
    add_process(world, RY_PLACEMENT, 'p');
    for (size_t i = 0; i < world->manager_count; i++)
        add_process(world, RY_MANAGER, 'm');
    size_t verifiers = one_in(world, 20) ? MOST_VERIFIERS : 1 + pick(world, USUAL_VERIFIERS);

    for (size_t i = 0; i < verifiers; i++)
        add_process(world, RY_VERIFIER, 'v');
    world->tallies[CROWDS] += world->process_count > RY_FEW_SERVICES;
}

enum fault { CRASH, LEAVE, PAUSE, CUT_OFF, SPLIT, MOVE };

static const enum fault faults[] = {CRASH, CRASH, LEAVE, PAUSE, PAUSE, CUT_OFF, SPLIT, MOVE};

static void inject_fault(struct world *world, struct process *none, const struct event *event)
{
    bool is_any = world->climate == ALL_FAULTS;
    struct process *victim =
        &world->processes[pick(world, is_any ? world->process_count : FIRST_MANAGER)];
    double seconds = between(world, 0.01, one_in(world, 3) ? 1 : LONGEST_FAULT);
    enum fault fault = is_any ? faults[pick(world, RY_COUNT(faults))] : CRASH;

    if (world->now >= world->calm_at)
        return;
    after(world, none, between(world, 0, is_any ? 2 : 8), *event);
    if (!victim->is_running)
        return;
    switch (fault) {
    case CRASH:
        crash(world, victim, seconds);
        break;
    case LEAVE:
        leave(world, victim, seconds);
        break;
    case PAUSE:
        trace(world, "%s is paused for %.2f s", victim->report.id, seconds);
        world->tallies[PAUSES]++;
        victim->paused_until = world->now + seconds;
        break;
    case CUT_OFF:
        trace(world, "%s is cut off for %.2f s", victim->report.id, seconds);
        world->tallies[PARTITIONS]++;
        victim->cut_off_until = world->now + seconds;
        break;
    case SPLIT:
        trace(world, "node %zu is cut off for %.2f s", victim->node, seconds);
        world->tallies[PARTITIONS]++;
        world->split_until = world->now + seconds;
        world->split_node = victim->node;
        break;
    case MOVE:
        move(world, victim);
        break;
    }
}

static void set_quota(struct world *world, const char *service, struct ry_resource_request ask)
{
    Ry__Override *change = ry_message_new(&ry__override__descriptor, &world->arena);

    change->service = ry_message_text(ry_arena_format(&world->arena, "%s", service));
    change->ask = new_ask(world, ask);
    after(world, &world->processes[SCHEDULER], 0,
          (struct event){STEP(serve_set_quota), .body = change});
}

static void change_a_quota(struct world *world)
{
    static const double units[RY_RESOURCE_COUNT] = {
        [RY_CPUS] = 1.25, [RY_GPUS] = 0.5, [RY_MEMORY] = 0x1p30};
    const Ry__Report *target = &world->processes[pick(world, world->process_count)].report;
    struct ry_resource_request ask = ry_resource_request_nothing();

    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++) {
        size_t amount = pick(world, 5);

        if (one_in(world, 2))
            ask.of[resource] = amount ? (double)amount * units[resource] : RY_AUTOMATIC;
    }
    set_quota(world, one_in(world, 4) ? target->kind : target->id, ask);
}

static void reserve(struct world *world)
{
    Ry__ReservationRequest *request =
        ry_message_new(&ry__reservation_request__descriptor, &world->arena);
    Ry__PlanRequest *plan = ry_message_new(&ry__plan_request__descriptor, &world->arena);

    plan->has_nodes = plan->has_gpus_per_node = plan->has_batch_size = plan->has_repeat_times =
        true;
    plan->nodes = one_in(world, 4) ? 2 : 1;
    plan->gpus_per_node = one_in(world, 4) ? 3 : 2;
    plan->batch_size = 12;
    plan->repeat_times = 4;
    request->plan = plan;
    request->lease = ry_message_text(one_in(world, 2) ? "2s" : "6s");
    after(world, &world->processes[PLACEMENT], 0,
          (struct event){STEP(serve_reserve), .body = request, .number = pick(world, RUNS)});
}

static void operate(struct world *world, struct process *none, const struct event *event)
{
    if (world->now >= world->calm_at)
        return;
    if (one_in(world, world->climate == HEAD_RESTARTS ? 10 : 3))
        change_a_quota(world);
    else if (!one_in(world, 5))
        reserve(world);
    else
        after(world, &world->processes[PLACEMENT], 0,
              (struct event){STEP(serve_release), .number = pick(world, RUNS)});
    after(world, none, between(world, 0, 1), *event);
}

/* A quota that fitted while a service was away may not once it is back. */
static bool is_any_refused(const struct world *world)
{
    struct ry_registry *registry = registry_of(world);
    struct ry_error excess;

    for (size_t i = 0; registry && i < registry->count; i++) {
        const struct ry_entry *entry = registry->entries[i];

        if ((entry->grant && *entry->grant->refusal) ||
            !ry_node_fits(ry_member_index_node(registry, entry->report->node->name), &excess))
            return true;
    }
    return registry && *registry->last_refusal.id && world->now - registry->last_refusal.at < 2;
}

/* `number` counts the times that an operator has had to lift the overrides. */
static void watch(struct world *world, struct process *none, const struct event *event)
{
    const char *unsettled = find_unsettled(world);
    double waited = world->now - world->calm_at;
    struct event next = *event;

    world->settled_since = unsettled ? 0 : world->settled_since ? world->settled_since : world->now;
    if (unsettled && waited > LONGEST_FAULT && world->saved_overrides->count &&
        is_any_refused(world)) {
        for (size_t i = 0; i < world->saved_overrides->count; i++)
            set_quota(world, world->saved_overrides->items[i].service,
                      ry_resource_request_nothing());
        next.number++;
    }
    if (waited > TIME_TO_FINISH)
        violate(world, "the work is not finished, or %s", unsettled ? unsettled : "never will be");
    if (unsettled && is_all_scored(world) && waited > TIME_TO_SETTLE * (next.number ? 2 : 1) &&
        world->now - world->last_end_at > TIME_TO_SETTLE)
        violate(world, "quotas have not converged: %s", unsettled);
    world->is_over = !unsettled && world->now - world->settled_since >= TIME_TO_STAY_SETTLED &&
                     is_all_scored(world);
    after(world, none, 0.25, next);
}

uint64_t simulate(uint64_t seed, bool is_traced, uint64_t *tallies)
{
    static struct ry_overrides saved;
    struct world world = {seed, .is_traced = is_traced, .now = 1, .saved_overrides = &saved};

    saved.count = 0;
    world.tallies = tallies;
    world.calm_at = world.now + STORM;
    world.climate = (enum climate)ry_min(pick(&world, 8), ALL_FAULTS);
    if (world.climate == ALL_FAULTS && !one_in(&world, 4))
        world.error_share = between(&world, 0, 0.12);
    world.detects_too_little = one_in(&world, 4);
    world.code_is_slow = one_in(&world, 4);
    build_cluster(&world);
    plan_requests(&world);
    for (size_t i = 0; i < world.process_count; i++)
        start_process(&world, &world.processes[i]);
    if (world.climate != NO_FAULTS)
        after(&world, NULL, between(&world, 0, 4), (struct event){.step = STEP(inject_fault)});
    after(&world, NULL, 0, (struct event){.step = STEP(operate)});
    after(&world, NULL, STORM, (struct event){.step = STEP(watch)});
    while (!world.is_over) {
        take_next_step(&world);
        check_resources(&world);
    }
    for (size_t i = 0; i < world.process_count; i++)
        end_process(&world, &world.processes[i]);
    ry_arena_free(&world.arena);
    return world.digest;
}
