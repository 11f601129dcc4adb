#include "scheduler/registry.h"

#include "common/net/credential.h"
#include "common/rpc/message.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_ADDRESS = 280, MOST_POOLS = 16, MOST_GPUS = 1024 };

static const double EXPIRY = 3;
static const double TIME_LISTED_AS_LOST = 60;

static const char *node_name(const struct ry_entry *entry)
{
    return entry->report->node->name;
}

bool ry_registry_next_node(struct ry_registry *registry, struct ry_node_entries *node)
{
    node->entries = node->entries ? node->entries + node->count : registry->entries;
    node->count = 0;
    while (node->entries + node->count < registry->entries + registry->count &&
           strcmp(node_name(node->entries[node->count]), node_name(node->entries[0])) == 0)
        node->count++;
    return node->count > 0;
}

static bool is_named(const struct ry_entry *entry, const char *service)
{
    return strcmp(entry->report->id, service) == 0 || strcmp(entry->report->kind, service) == 0;
}

bool ry_entry_awaits_gpus(const struct ry_entry *entry)
{
    double held = 0;

    for (size_t i = 0; entry->grant && i < entry->grant->n_devices; i++)
        held += entry->grant->devices[i]->share;
    return !entry->is_lost && fabs(held - fmax(0, entry->ask.of[RY_GPUS])) > 0.0005;
}

static void drop_grant(struct ry_entry *entry)
{
    ry_message_free(entry->grant);
    entry->grant = NULL;
}

static void free_entry(struct ry_entry *entry)
{
    ry_message_free(entry->report);
    drop_grant(entry);
    free(entry);
}

static void forget(struct ry_registry *registry, struct ry_entry *entry)
{
    ry_member_index_remove(registry, entry);
    free_entry(entry);
}

static void note_change(struct ry_registry *registry, bool may_concern_all)
{
    registry->version++;
    if (may_concern_all || registry->count <= RY_FEW_SERVICES)
        registry->urgent_version = registry->version;
}

/* Whether others are told its address. */
static bool is_called(const struct ry_entry *entry)
{
    return entry->kind == RY_MANAGER || entry->kind == RY_PLACEMENT;
}

/* An override for the id, then one for the kind, then the service's own flags. */
static void settle_ask(const struct ry_registry *registry, struct ry_entry *entry)
{
    const Ry__Report *report = entry->report;
    struct ry_resource_request automatic = {{RY_AUTOMATIC, RY_AUTOMATIC, RY_AUTOMATIC}};
    struct ry_error checked_before;
    struct ry_resource_request ask;

    ry_resource_request_from_message(report->ask, &ask, &checked_before);
    ask = ry_resource_request_overlay(ry_resource_request_overlay(automatic, ask),
                                      ry_overrides_get(&registry->overrides, report->kind));
    ask = ry_resource_request_overlay(ask, ry_overrides_get(&registry->overrides, report->id));
    if (entry->grant && ask.of[RY_GPUS] != entry->ask.of[RY_GPUS] && *entry->grant->refusal)
        entry->grant->refusal[0] = '\0';
    entry->ask = ask;
}

static bool divide_all(struct ry_registry *registry, bool must_change)
{
    bool has_changed = false;

    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);)
        has_changed |= ry_node_divide(node, must_change);
    return has_changed;
}

/* Only once they are known to fit, as a refused change must cost nobody a device. */
static void enforce_asks(struct ry_registry *registry)
{
    for (size_t i = 0; i < registry->count; i++)
        if (registry->entries[i]->ask.of[RY_GPUS] <= 0)
            drop_grant(registry->entries[i]);
    divide_all(registry, true);
    note_change(registry, true);
}

static bool is_amount(double number)
{
    return number >= 0 && number < 0x1p60;
}

static bool are_pools_small(const Ry__Usage *usage)
{
    for (size_t i = 0; i < usage->n_pools; i++)
        if (!ry_is_plain_name(usage->pools[i]->name) || !is_amount(usage->pools[i]->failure_rate) ||
            strlen(usage->pools[i]->last_failure) >= sizeof(struct ry_error) ||
            strlen(usage->pools[i]->trouble) >= sizeof(struct ry_error))
            return false;
    return usage->n_pools <= MOST_POOLS;
}

static bool is_disk_small(const Ry__DiskUsage *disk)
{
    return !disk || (strlen(disk->directory) < sizeof(struct ry_error) &&
                     strlen(disk->trouble) < sizeof(struct ry_error));
}

static bool check_report(const Ry__Report *report, struct ry_error *error)
{
    const Ry__Node *node = report->node;
    const Ry__Usage *usage = report->usage;
    struct ry_resource_request ask;

    if (!ry_is_plain_name(report->id) ||
        ry_names_another_kind(report->id, ry_kind_named(report->kind)))
        return ry_fail(error, "the report has no valid id");
    if (ry_kind_named(report->kind) == RY_KIND_COUNT)
        return ry_fail(error, "\"%.64s\" is no kind of service", report->kind);
    if (!node || !ry_is_plain_name(node->name) || !is_amount(node->cpus) || node->cpus == 0 ||
        !is_amount((double)node->memory_bytes) || node->n_gpus > MOST_GPUS ||
        report->n_held > MOST_GPUS)
        return ry_fail(error, "the report has no valid node");
    if (!usage || !is_amount(usage->cpus) || !is_amount(usage->throttled) ||
        !are_pools_small(usage) || !is_disk_small(usage->disk) ||
        !is_amount(report->own_cpu_limit) || !is_amount(report->own_memory_limit))
        return ry_fail(error, "the report has no valid usage");
    if (!ry_is_plain_name(report->version) ||
        (*report->address && !ry_is_visible_word(report->address, LONGEST_ADDRESS)))
        return ry_fail(error, "the report has no valid version or address");
    if (*report->host_name && !ry_is_plain_name(report->host_name))
        return ry_fail(error, "the report has no valid host name");
    return ry_resource_request_from_message(report->ask, &ask, error);
}

/* So that a restarted scheduler leaves devices where they are. A service that comes later, or comes
 * back, may name devices that are another's by now, and must wait for placement's word. */
static void adopt_held(const struct ry_registry *registry, struct ry_node_entries node,
                       struct ry_entry *entry)
{
    Ry__GpuGrant grant = RY__GPU_GRANT__INIT;

    grant.devices = entry->report->held;
    grant.n_devices = entry->report->n_held;
    if (registry->has_sent_claims || entry->ask.of[RY_GPUS] <= 0)
        return;
    for (size_t i = 0; i < grant.n_devices; i++)
        if (!ry_node_has_room_for(node, grant.devices[i]))
            return;
    entry->grant = ry_message_copy(&grant.base);
}

/* Each newcomer stands in for one service of its kind that fell silent before it came. None that is
 * free came after `latest`, which spares most searches when many are lost at once. */
static bool find_replacement(struct ry_registry *registry, const struct ry_entry *lost,
                             double *latest)
{
    if (lost->seen_at >= *latest)
        return false;
    struct ry_kind_entries peers = ry_member_index_kind(registry, lost->kind);

    *latest = -INFINITY;
    for (size_t i = 0; i < peers.count; i++) {
        struct ry_entry *entry = peers.entries[i];

        if (entry->is_lost || entry->is_replacement)
            continue;
        if (entry->joined_at > lost->seen_at) {
            *latest = INFINITY;
            return entry->is_replacement = true;
        }
        *latest = fmax(*latest, entry->joined_at);
    }
    return false;
}

static bool is_overridden(const struct ry_registry *registry, const Ry__Report *report)
{
    return !ry_resource_request_is_empty(ry_overrides_get(&registry->overrides, report->id)) ||
           !ry_resource_request_is_empty(ry_overrides_get(&registry->overrides, report->kind));
}

static enum ry_code admit(struct ry_registry *registry, const Ry__Report *report, double now,
                          bool is_returning, struct ry_error *error)
{
    if (registry->count == RY_MAX_SERVICES ||
        ry_member_index_node(registry, report->node->name).count == RY_MOST_ON_A_NODE)
        return ry_refuse(error, RY_RESOURCE_EXHAUSTED, "there can be %d services, and %d on a node",
                         RY_MAX_SERVICES, RY_MOST_ON_A_NODE);
    struct ry_entry *entry = ry_allocate(sizeof *entry, error);
    struct ry_error excess;

    if (!entry)
        return RY_INTERNAL;
    *entry = (struct ry_entry){ry_message_copy(&report->base), ry_kind_named(report->kind),
                               .seen_at = now, .joined_at = now, .is_replacement = is_returning};
    if (!entry->report) {
        free_entry(entry);
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    }
    settle_ask(registry, entry);
    ry_entry_measure(entry, 0, now);
    ry_member_index_add(registry, entry);
    struct ry_node_entries node = ry_member_index_node(registry, report->node->name);

    if (!ry_node_fits(node, &excess)) {
        forget(registry, entry);

        /* A refusal would cost it its GPUs, and whoever states the node's size may yet report. */
        if (report->n_held && !registry->has_gathered)
            return ry_refuse(error, RY_UNAVAILABLE, "it has only just started");
        return ry_refuse(error, RY_FAILED_PRECONDITION, "%s%s", excess.message,
                         is_overridden(registry, report)
                             ? ". An override applies: see `rollyard quota`, or "
                               "quota-overrides.json in the data directory"
                             : "");
    }
    RY_LOG(registry->log, RY_INFO, "registered", ry_log_text("id", report->id),
           ry_log_text("kind", report->kind), ry_log_text("node", report->node->name));
    adopt_held(registry, node, entry);
    ry_node_divide(node, true);
    note_change(registry, is_called(entry));
    return RY_OK;
}

/* Without the memory, the old address stands for one more beat. */
static bool take_address(struct ry_entry *entry, const Ry__Report *report)
{
    Ry__Report moved = *entry->report;

    moved.address = report->address;
    Ry__Report *copy =
        strcmp(entry->report->address, report->address) != 0 ? ry_message_copy(&moved.base) : NULL;

    if (!copy)
        return false;
    ry_message_free(entry->report);
    entry->report = copy;
    return true;
}

/* Only these may change in a service's life, so the rest was checked when it was admitted. */
static void refresh(struct ry_registry *registry, struct ry_entry *entry, const Ry__Report *report,
                    double now)
{
    Ry__Usage *usage = ry_message_copy(&report->usage->base);

    /* Without the memory, the last figures stand for one more beat. */
    if (usage) {
        ry_message_free(entry->report->usage);
        entry->report->usage = usage;
    }
    if (take_address(entry, report) || entry->report->is_draining != report->is_draining)
        note_change(registry, is_called(entry));
    entry->report->is_draining = report->is_draining;
    ry_entry_measure(entry, now - entry->seen_at, now);
    entry->seen_at = now;
}

enum ry_code ry_registry_report(struct ry_registry *registry, const Ry__Report *report, double now,
                                const struct ry_entry **entry, struct ry_error *error)
{
    if (!check_report(report, error))
        return RY_INVALID_ARGUMENT;
    struct ry_entry *known = ry_member_index_find(registry, report->id);

    if (known && !known->is_lost) {
        if (known->report->incarnation != report->incarnation)
            return ry_refuse(error, RY_ALREADY_EXISTS,
                             "another service that is alive has the id %s", report->id);
        refresh(registry, known, report, now);
        *entry = known;
        return RY_OK;
    }
    bool is_returning = known != NULL;

    if (known)
        forget(registry, known);
    enum ry_code code = admit(registry, report, now, is_returning, error);
    struct ry_refusal *refusal = &registry->last_refusal;

    if (code == RY_UNAVAILABLE)
        return code;
    if (code) {
        *refusal = (struct ry_refusal){.why = *error, .at = now};
        snprintf(refusal->id, sizeof refusal->id, "%s", report->id);
        return code;
    }
    if (strcmp(refusal->id, report->id) == 0)
        refusal->id[0] = '\0';
    *entry = ry_member_index_find(registry, report->id);
    return RY_OK;
}

void ry_registry_leave(struct ry_registry *registry, const Ry__Report *report)
{
    struct ry_entry *entry = ry_member_index_find(registry, report->id);

    if (!entry || entry->report->incarnation != report->incarnation)
        return;
    RY_LOG(registry->log, RY_INFO, "left", ry_log_text("id", report->id));
    ry_member_index_remove(registry, entry);
    ry_node_divide(ry_member_index_node(registry, node_name(entry)), true);
    note_change(registry, is_called(entry));
    free_entry(entry);
}

static void lose(struct ry_registry *registry, struct ry_entry *entry)
{
    Ry__Usage *usage = entry->report->usage;

    RY_LOG(registry->log, RY_WARNING, "lost", ry_log_text("id", entry->report->id));
    entry->is_lost = true;
    entry->short_since = 0;
    usage->cpus = usage->throttled = 0;
    usage->backlog = usage->memory_bytes = 0;
    drop_grant(entry);
    ry_node_divide(ry_member_index_node(registry, node_name(entry)), true);
    note_change(registry, is_called(entry));
}

void ry_registry_tick(struct ry_registry *registry, double now)
{
    double latest[RY_KIND_COUNT] = {INFINITY, INFINITY, INFINITY, INFINITY};

    for (size_t i = registry->count; i-- > 0;) {
        struct ry_entry *entry = registry->entries[i];

        if (now - entry->seen_at > EXPIRY && !entry->is_lost)
            lose(registry, entry);
        if (entry->is_lost && (now - entry->seen_at > TIME_LISTED_AS_LOST ||
                               find_replacement(registry, entry, &latest[entry->kind]))) {
            forget(registry, entry);
            note_change(registry, false);
        }
    }
    if (divide_all(registry, false))
        note_change(registry, false);
}

/* So that a quota for a kind holds for every replica, whatever each was given before. */
static void clear_replicas(struct ry_registry *registry, const char *kind,
                           struct ry_resource_request ask)
{
    for (size_t i = 0; i < registry->count; i++) {
        const Ry__Report *report = registry->entries[i]->report;
        struct ry_resource_request own = ry_overrides_get(&registry->overrides, report->id);
        struct ry_error cannot_fail;

        if (strcmp(report->kind, kind) != 0)
            continue;
        for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++)
            if (ask.of[resource] != RY_UNSTATED || ry_resource_request_is_empty(ask))
                own.of[resource] = RY_UNSTATED;
        ry_overrides_put(&registry->overrides, report->id, own, &cannot_fail);
    }
}

static bool has_any(struct ry_node_entries node, const char *service)
{
    for (size_t i = 0; i < node.count; i++)
        if (is_named(node.entries[i], service))
            return true;
    return false;
}

enum ry_code ry_registry_override(struct ry_registry *registry, const char *service,
                                  struct ry_resource_request ask, struct ry_error *error)
{
    struct ry_resource_request old = ry_overrides_get(&registry->overrides, service);

    if (ry_kind_named(service) == RY_KIND_COUNT && !ry_member_index_find(registry, service) &&
        ry_resource_request_is_empty(old))
        return ry_refuse(
            error, RY_ABSENT,
            "no service has the id \"%.128s\", and the kinds are scheduler, placement, "
            "rollout-manager and reward-verifier",
            service);
    clear_replicas(registry, service, ask);
    if (!ry_overrides_put(
            &registry->overrides, service,
            ry_resource_request_is_empty(ask) ? ask : ry_resource_request_overlay(old, ask), error))
        return RY_FAILED_PRECONDITION;
    for (size_t i = 0; i < registry->count; i++)
        settle_ask(registry, registry->entries[i]);
    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);)
        if (has_any(node, service) && !ry_node_fits(node, error))
            return RY_FAILED_PRECONDITION;
    enforce_asks(registry);
    return RY_OK;
}

void ry_registry_restore(struct ry_registry *registry, const struct ry_overrides *snapshot)
{
    registry->overrides = *snapshot;
    for (size_t i = 0; i < registry->count; i++)
        settle_ask(registry, registry->entries[i]);
    enforce_asks(registry);
}

static bool is_same_grant(const Ry__GpuGrant *a, const Ry__GpuGrant *b)
{
    bool is_same = a && a->n_devices == b->n_devices && strcmp(a->refusal, b->refusal) == 0;

    for (size_t i = 0; is_same && i < a->n_devices; i++)
        is_same = strcmp(a->devices[i]->id, b->devices[i]->id) == 0 &&
                  a->devices[i]->share == b->devices[i]->share;
    return is_same;
}

void ry_registry_grant(struct ry_registry *registry, const Ry__GpuClaims *claims,
                       const Ry__GpuGrants *grants)
{
    for (size_t i = 0; i < ry_min(grants->n_grants, claims->n_claims); i++) {
        const Ry__GpuGrant *grant = grants->grants[i];
        struct ry_entry *entry = ry_member_index_find(registry, grant->owner);

        if (!entry || entry->is_lost || entry->ask.of[RY_GPUS] != claims->claims[i]->gpus ||
            is_same_grant(entry->grant, grant))
            continue;
        drop_grant(entry);
        entry->grant = ry_message_copy(&grant->base);
        note_change(registry, false);
    }
}

enum ry_code ry_registry_check_gpus(const struct ry_registry *registry, const char *service,
                                    struct ry_error *error)
{
    for (size_t i = 0; i < registry->count; i++) {
        const struct ry_entry *entry = registry->entries[i];

        if (is_named(entry, service) && ry_entry_awaits_gpus(entry))
            return ry_refuse(error, RY_FAILED_PRECONDITION, "%s",
                             entry->grant && *entry->grant->refusal ? entry->grant->refusal
                                                                    : "placement granted no GPUs");
    }
    return RY_OK;
}

void ry_registry_free(struct ry_registry *registry)
{
    while (registry->count)
        free_entry(registry->entries[--registry->count]);
}
