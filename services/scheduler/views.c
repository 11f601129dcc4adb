#include "scheduler/views.h"

#include "common/rpc/message.h"

/* A burst that meets a limit is no starvation. */
static const double SHORTEST_STARVATION = 1;

static const double TIME_A_REFUSAL_IS_TOLD = 10;

static bool is_up(const struct ry_entry *entry)
{
    return !entry->is_lost && !entry->report->is_draining;
}

const struct ry_entry *ry_view_first_up(const struct ry_registry *registry, enum ry_kind kind)
{
    struct ry_kind_entries all = ry_member_index_kind(registry, kind);

    for (size_t i = 0; i < all.count; i++)
        if (is_up(all.entries[i]))
            return all.entries[i];
    return NULL;
}

static Ry__Ask *view_ask(struct ry_resource_request ask, struct ry_arena *arena)
{
    Ry__Ask *message = ry_arena_alloc(arena, sizeof *message);

    if (message)
        *message = ry_resource_request_message(ask);
    return message;
}

static Ry__Quota *view_quota(const struct ry_entry *entry, struct ry_arena *arena)
{
    Ry__Quota *quota = ry_message_new(&ry__quota__descriptor, arena);

    if (!quota)
        return NULL;
    quota->cpus = entry->share[RY_CPUS];
    quota->cpu_limit = entry->cpu_limit;
    quota->memory_bytes = (uint64_t)entry->share[RY_MEMORY];
    quota->devices = entry->grant ? entry->grant->devices : NULL;
    quota->n_devices = entry->grant ? entry->grant->n_devices : 0;
    return quota;
}

void ry_view_assignment(const struct ry_registry *registry, const struct ry_entry *entry,
                        Ry__Assignment *assignment, struct ry_arena *arena)
{
    const struct ry_entry *placement =
        entry->kind == RY_MANAGER ? ry_view_first_up(registry, RY_PLACEMENT) : NULL;
    struct ry_kind_entries managers = ry_member_index_kind(registry, RY_MANAGER);

    ry__assignment__init(assignment);
    if (placement)
        assignment->placement = placement->report->address;
    assignment->quota = view_quota(entry, arena);
    assignment->ask = view_ask(entry->ask, arena);
    assignment->awaits_gpus = ry_entry_awaits_gpus(entry);
    assignment->beats_slowly =
        entry->kind == RY_VERIFIER && registry->count > RY_FEW_SERVICES && !assignment->awaits_gpus;
    if (entry->grant)
        assignment->gpu_refusal = entry->grant->refusal;

    /* A draining manager still needs its verifiers. */
    for (size_t i = 0; entry->kind == RY_VERIFIER && i < managers.count; i++) {
        const struct ry_entry *other = managers.entries[i];

        if (!other->is_lost && *other->report->address)
            ry_message_add_text(other->report->address, &assignment->managers,
                                &assignment->n_managers, arena);
    }
}

static void view_nodes(struct ry_registry *registry, Ry__Node ***nodes, size_t *count,
                       struct ry_arena *arena)
{
    for (struct ry_node_entries entries = {0}; ry_registry_next_node(registry, &entries);) {
        const Ry__Node *stated = ry_node_stated_gpus(entries);
        double cpus = ry_node_capacity(entries, RY_CPUS);
        Ry__Node *node =
            cpus > 0 ? ry_message_add(&ry__node__descriptor, nodes, count, arena) : NULL;

        if (!node)
            continue;
        node->name = entries.entries[0]->report->node->name;
        node->cpus = cpus;
        node->memory_bytes = (uint64_t)ry_node_capacity(entries, RY_MEMORY);
        for (size_t i = 0; i < entries.count; i++) {
            const Ry__Node *listed = entries.entries[i]->report->node;

            if (*listed->address && !entries.entries[i]->is_lost)
                node->address = listed->address;
            for (size_t k = 0; k < listed->n_gpus; k++) {
                Ry__Gpu *gpu =
                    ry_node_first_lists_gpu(entries, stated, i, k)
                        ? ry_message_add(&ry__gpu__descriptor, &node->gpus, &node->n_gpus, arena)
                        : NULL;

                if (gpu)
                    *gpu = *listed->gpus[k];
            }
        }
    }
}

static bool is_starved(const struct ry_entry *entry, double now)
{
    return entry->short_since > 0 && now - entry->short_since >= SHORTEST_STARVATION;
}

static const char *explain_starvation(const struct ry_entry *entry, struct ry_arena *arena)
{
    const Ry__Report *report = entry->report;
    const char *remedy =
        ry_is_explicit(entry->ask.of[RY_CPUS])
            ? ry_arena_format(arena, "Lift its cap: rollyard quota %s --num-cpus auto", report->id)
            : ry_arena_format(arena,
                              "Node %s has no more to lend: add a node, or lower a quota there",
                              report->node->name);

    return ry_arena_format(
        arena,
        "%s is starved: it is held to %s, and its work waits for that %.0f%% of the time. %s",
        report->id, ry_amount_words(RY_CPUS, entry->cpu_limit).text, 100 * report->usage->throttled,
        remedy);
}

static const char *trouble_of(const struct ry_entry *entry, double now, struct ry_arena *arena)
{
    const Ry__Report *report = entry->report;

    if (entry->is_lost)
        return ry_arena_format(arena, "%s is lost: it has been silent for %.0f s", report->id,
                               now - entry->seen_at);
    if (report->usage->unreached_managers)
        return ry_arena_format(arena,
                               "%s cannot reach a manager, whose address is in its log: check the "
                               "manager's --listen and --advertise",
                               report->id);
    for (size_t i = 0; i < report->usage->n_pools; i++)
        if (*report->usage->pools[i]->trouble)
            return ry_arena_format(arena, "%s: %s", report->id, report->usage->pools[i]->trouble);
    if (entry->grant && *entry->grant->refusal)
        return entry->grant->refusal;
    if (ry_entry_awaits_gpus(entry))
        return ry_arena_format(arena, "%s waits for the placement service to grant it %s",
                               report->id, ry_amount_words(RY_GPUS, entry->ask.of[RY_GPUS]).text);
    return is_starved(entry, now) ? explain_starvation(entry, arena) : NULL;
}

static void add_member(const struct ry_entry *entry, double now, Ry__Cluster *cluster,
                       struct ry_arena *arena)
{
    Ry__Member *member =
        ry_message_add(&ry__member__descriptor, &cluster->members, &cluster->n_members, arena);
    const char *trouble = trouble_of(entry, now, arena);
    const Ry__Report *report = entry->report;

    if (!member)
        return;
    member->id = report->id;
    member->kind = report->kind;
    member->host_name = report->host_name;
    member->node = report->node->name;
    member->state = ry_message_text(entry->is_lost        ? "lost"
                                    : report->is_draining ? "draining"
                                                          : "up");
    member->version = report->version;
    member->address = report->address;
    member->ask = view_ask(entry->ask, arena);
    member->quota = view_quota(entry, arena);
    member->usage = report->usage;
    member->is_starved = is_starved(entry, now);
    if (trouble)
        ry_message_add_text(trouble, &cluster->reasons, &cluster->n_reasons, arena);
    if (!entry->is_lost && report->usage->disk && *report->usage->disk->trouble)
        ry_message_add_text(
            ry_arena_format(arena, "%s: %s", report->id, report->usage->disk->trouble),
            &cluster->reasons, &cluster->n_reasons, arena);
}

static void add_general_reasons(struct ry_registry *registry, double now, Ry__Cluster *cluster,
                                struct ry_arena *arena)
{
    const struct ry_refusal *refusal = &registry->last_refusal;
    char ***reasons = &cluster->reasons;
    size_t *count = &cluster->n_reasons;

    if (ry_view_first_up(registry, RY_MANAGER) && !ry_view_first_up(registry, RY_VERIFIER))
        ry_message_add_text("no reward-verifier is up", reasons, count, arena);
    if (*refusal->id && now - refusal->at < TIME_A_REFUSAL_IS_TOLD)
        ry_message_add_text(
            ry_arena_format(arena, "%s was refused: %s", refusal->id, refusal->why.message),
            reasons, count, arena);
    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);) {
        struct ry_error excess;

        if (!ry_node_fits(node, &excess))
            ry_message_add_text(ry_arena_format(arena, "%s", excess.message), reasons, count,
                                arena);
    }
}

void ry_view_cluster(struct ry_registry *registry, double now, Ry__Cluster *cluster,
                     struct ry_arena *arena)
{
    ry__cluster__init(cluster);
    add_general_reasons(registry, now, cluster, arena);
    for (size_t i = 0; i < registry->count; i++)
        add_member(registry->entries[i], now, cluster, arena);
    view_nodes(registry, &cluster->nodes, &cluster->n_nodes, arena);
    for (size_t i = 0; i < registry->overrides.count; i++) {
        Ry__Override *override = ry_message_add(&ry__override__descriptor, &cluster->overrides,
                                                &cluster->n_overrides, arena);

        if (!override)
            return;
        override->service = registry->overrides.items[i].service;
        override->ask = view_ask(registry->overrides.items[i].ask, arena);
    }
}

static void add_claim(struct ry_node_entries node, const struct ry_entry *entry,
                      Ry__GpuClaims *claims, struct ry_arena *arena)
{
    Ry__GpuClaim *claim =
        ry_message_add(&ry__gpu_claim__descriptor, &claims->claims, &claims->n_claims, arena);
    const Ry__Node *stated = ry_node_stated_gpus(node);
    const Ry__Node *seen = stated ? stated : entry->report->node;

    if (!claim)
        return;
    claim->owner = entry->report->id;
    claim->node = seen->name;
    claim->gpus = entry->ask.of[RY_GPUS];
    claim->visible = seen->gpus;
    claim->n_visible = seen->n_gpus;
    claim->held = entry->grant ? entry->grant->devices : NULL;
    claim->n_held = entry->grant ? entry->grant->n_devices : 0;
    claim->former = entry->report->held;
    claim->n_former = entry->grant ? 0 : entry->report->n_held;
}

void ry_view_gpu_claims(struct ry_registry *registry, Ry__GpuClaims *claims, struct ry_arena *arena)
{
    ry__gpu_claims__init(claims);
    view_nodes(registry, &claims->nodes, &claims->n_nodes, arena);
    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);)
        for (size_t i = 0; i < node.count; i++)
            if (!node.entries[i]->is_lost && node.entries[i]->ask.of[RY_GPUS] > 0)
                add_claim(node, node.entries[i], claims, arena);
}
