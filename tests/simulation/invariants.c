/* What must hold of nodes and GPUs at every step, and of quotas once the faults have ended. */
#include "tests/simulation/world.h"

#include <math.h>

enum { WHOLE = 1000, FIRST_PORT = 29500, PORTS = 128 };

/* What is taken of one node. */
struct load {
    double cpus;
    double memory;
    struct devices devices;
};

static struct devices devices_in(Ry__GpuShare *const *shares, size_t count)
{
    struct devices devices = {0};

    for (size_t i = 0; i < count; i++)
        devices.of[*shares[i]->id - '0'] += (int)(shares[i]->share * WHOLE + 0.5);
    return devices;
}

static struct devices granted_to(const struct ry_entry *entry)
{
    return entry->grant ? devices_in(entry->grant->devices, entry->grant->n_devices)
                        : (struct devices){0};
}

static struct devices held_by(const Ry__Assignment *assignment)
{
    return devices_in(assignment->quota->devices, assignment->quota->n_devices);
}

static bool are_same(struct devices a, struct devices b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static void add_load(const struct world *world, size_t node, struct load *total, struct load more,
                     const char *witness)
{
    total->cpus += more.cpus;
    total->memory += more.memory;
    if (total->cpus > world->nodes[node]->cpus + 1e-6 ||
        total->memory > (double)world->nodes[node]->memory_bytes)
        violate(world, "node %zu is overcommitted, %s", node, witness);
    for (size_t gpu = 0; gpu < GPUS; gpu++)
        if ((total->devices.of[gpu] += more.devices.of[gpu]) > WHOLE)
            violate(world, "GPU %zu of node %zu is overcommitted, %s", gpu, node, witness);
}

static void check_registry(const struct world *world, struct ry_registry *registry)
{
    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);) {
        size_t index = (size_t)(*node.entries[0]->report->node->name - '0');
        struct load total = {0};

        for (size_t i = 0; i < node.count; i++) {
            const struct ry_entry *entry = node.entries[i];
            double cap = entry->ask.of[RY_CPUS];

            add_load(
                world, index, &total,
                (struct load){entry->share[RY_CPUS], entry->share[RY_MEMORY], granted_to(entry)},
                "in the scheduler's books");
            if (!entry->is_lost &&
                (entry->cpu_limit <= 0 || (ry_is_explicit(cap) && entry->cpu_limit > cap)))
                violate(world, "%s has a limit of %g CPUs", entry->report->id, entry->cpu_limit);
        }
        if (total.cpus > ry_node_capacity(node, RY_CPUS) + 1e-6)
            violate(world, "node %zu is given more CPUs than were stated", index);
    }
}

/* One that is out of touch goes on under its last quota, so only those that have heard the same
 * news must agree. */
static void check_beliefs(const struct world *world, const struct process *process)
{
    const Ry__Notice *as_of = process->assignment->as_of;
    struct load total = {0};

    for (size_t i = 0; i < world->process_count; i++) {
        const Ry__Assignment *other = world->processes[i].assignment;

        if (other && world->processes[i].node == process->node &&
            other->as_of->epoch == as_of->epoch && other->as_of->version == as_of->version)
            add_load(world, process->node, &total,
                     (struct load){other->quota->cpus, (double)other->quota->memory_bytes,
                                   held_by(other)},
                     "as its services believe");
    }
}

static void add_reservations(const struct world *world, struct load *loads)
{
    for (const struct run *run = world->runs; run < world->runs + RUNS; run++) {
        for (size_t i = 0; world->now < run->expires_at && i < run->reservation->n_devices; i++) {
            const Ry__NodeGpus *held = run->reservation->devices[i];
            size_t node = (size_t)(*held->node - '0');
            struct load load = {0};

            for (size_t k = 0; k < held->n_gpus; k++)
                load.devices.of[*held->gpus[k] - '0'] += WHOLE;
            add_load(world, node, &loads[node], load, "by reservations");
        }
    }
}

static const struct ry_entry *entry_of(const struct world *world, const struct process *process)
{
    const struct ry_registry *registry = registry_of(world);
    const struct ry_entry *entry =
        registry && process->is_running ? ry_member_index_find(registry, process->report.id) : NULL;

    return entry && !entry->is_lost && entry->report->incarnation == process->report.incarnation
               ? entry
               : NULL;
}

/* What placement has granted stays its owner's, until that is lost or asks for something else. */
static void check_confirmed(const struct world *world, struct process *process, struct load *loads)
{
    struct confirmed *confirmed = &process->confirmed;
    const struct ry_entry *entry = entry_of(world, process);

    if (!entry || entry->joined_at != confirmed->joined_at ||
        entry->ask.of[RY_GPUS] != confirmed->gpus) {
        confirmed->is_set = false;
        return;
    }
    if (!are_same(granted_to(entry), confirmed->devices))
        violate(world, "%s was moved off its GPUs", process->report.id);
    add_load(world, process->node, &loads[process->node],
             (struct load){.devices = confirmed->devices}, "by grants and reservations");
}

void check_resources(struct world *world)
{
    struct load loads[MOST_NODES] = {0};

    if (registry_of(world))
        check_registry(world, registry_of(world));
    add_reservations(world, loads);
    for (struct process *at = world->processes; at < world->processes + world->process_count;
         at++) {
        if (at->assignment)
            check_beliefs(world, at);
        if (at->confirmed.is_set)
            check_confirmed(world, at, loads);
    }
}

void note_grants(struct world *world, const Ry__GpuGrants *grants)
{
    check_resources(world);
    for (struct process *at = world->processes; at < world->processes + world->process_count;
         at++) {
        const struct ry_entry *entry = entry_of(world, at);

        for (size_t i = 0; entry && !at->confirmed.is_set && i < grants->n_grants; i++) {
            if (strcmp(grants->grants[i]->owner, at->report.id) != 0 || ry_entry_awaits_gpus(entry))
                continue;
            at->confirmed = (struct confirmed){true, entry->joined_at, entry->ask.of[RY_GPUS],
                                               granted_to(entry)};
            trace(world, "%s has thousandths %d %d %d %d of the GPUs", at->report.id,
                  at->confirmed.devices.of[0], at->confirmed.devices.of[1],
                  at->confirmed.devices.of[2], at->confirmed.devices.of[3]);
            world->tallies[GRANTS]++;
        }
    }
}

void check_assignment(const struct world *world, const struct process *process,
                      const Ry__Assignment *next)
{
    if (process->must_keep_gpus && process->assignment &&
        !are_same(held_by(process->assignment), held_by(next)))
        violate(world, "a restart of the scheduler moved %s off its GPUs", process->report.id);
}

static void listen_on(const struct world *world, bool *is_taken, uint32_t port)
{
    if (port - FIRST_PORT >= PORTS || is_taken[port - FIRST_PORT])
        violate(world, "port %u is reserved twice, or out of range", port);
    is_taken[port - FIRST_PORT] = true;
}

void check_ports(const struct world *world)
{
    bool is_taken[MOST_NODES][PORTS] = {0};

    for (const struct run *run = world->runs; run < world->runs + RUNS; run++) {
        const Ry__Plan *plan = world->now < run->expires_at ? run->reservation->plan : NULL;

        for (size_t i = 0; plan && i < plan->n_workers; i++) {
            const Ry__Worker *worker = plan->workers[i];
            bool *on_node = is_taken[*plan->nodes[worker->node]->name - '0'];

            if (worker->server || i == 0)
                listen_on(world, on_node, worker->master_port);
            if (worker->server)
                listen_on(world, on_node, worker->server->port);
        }
    }
}

/* From what operators were told is saved, not from the registry. */
static struct ry_resource_request due_ask(const struct world *world, const struct process *process)
{
    struct ry_error ignored;
    struct ry_resource_request ask;

    ry_resource_request_from_message(process->report.ask, &ask, &ignored);
    ask = ry_resource_request_overlay(
        ask, ry_overrides_get(world->saved_overrides, process->report.kind));
    return ry_resource_request_overlay(
        ask, ry_overrides_get(world->saved_overrides, process->report.id));
}

static bool knows_managers(const struct world *world, const Ry__Assignment *assignment)
{
    size_t known = 0;

    for (size_t i = 0; i < world->manager_count; i++)
        for (size_t k = 0; k < assignment->n_managers; k++)
            known += strcmp(world->processes[FIRST_MANAGER + i].report.address,
                            assignment->managers[k]) == 0;
    return known == world->manager_count && known == assignment->n_managers;
}

static const char *fault_in_quota(const struct world *world, const struct process *process,
                                  const struct ry_entry *entry)
{
    const Ry__Quota *quota = process->assignment->quota;
    struct devices held = held_by(process->assignment);
    struct ry_resource_request ask = due_ask(world, process);
    int thousandths = 0;

    for (size_t gpu = 0; gpu < GPUS; gpu++)
        thousandths += held.of[gpu];
    if (quota->cpus != entry->share[RY_CPUS] || !are_same(held, granted_to(entry)) ||
        (double)quota->memory_bytes != entry->share[RY_MEMORY])
        return "has another quota than the scheduler thinks";
    if ((ry_is_explicit(ask.of[RY_CPUS]) && fabs(quota->cpus - ask.of[RY_CPUS]) > 1e-6) ||
        (ry_is_explicit(ask.of[RY_MEMORY]) && (double)quota->memory_bytes != ask.of[RY_MEMORY]) ||
        thousandths != lround(fmax(0, ask.of[RY_GPUS]) * WHOLE))
        return "does not have what was asked for it";
    if (process->kind == RY_VERIFIER && !knows_managers(world, process->assignment))
        return "has the wrong list of managers";
    if (process->kind == RY_MANAGER &&
        strcmp(process->assignment->placement, world->processes[PLACEMENT].report.address) != 0)
        return "has the wrong address for placement";
    return NULL;
}

const char *find_unsettled(struct world *world)
{
    struct load loads[MOST_NODES] = {0};
    const struct ry_entry *automatic[MOST_NODES] = {0};

    for (struct process *at = world->processes; at < world->processes + world->process_count;
         at++) {
        const struct ry_entry *entry = entry_of(world, at);
        const char *fault =
            entry && at->assignment ? fault_in_quota(world, at, entry) : "is not a member";

        if (fault)
            return ry_arena_format(&world->arena, "%s %s", at->report.id, fault);
        loads[at->node].cpus += entry->share[RY_CPUS];
        if (!ry_is_explicit(entry->ask.of[RY_CPUS]))
            automatic[at->node] = entry;
    }
    for (size_t node = 0; node < world->node_count; node++) {
        const char *name = world->nodes[node]->name;

        if (automatic[node] &&
            loads[node].cpus <
                ry_node_capacity(ry_member_index_node(registry_of(world), name), RY_CPUS) - 0.02)
            return ry_arena_format(&world->arena, "node %s has CPUs that nobody is given", name);
    }
    return NULL;
}
