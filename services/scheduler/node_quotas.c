#include "scheduler/node_quotas.h"

#include "common/base/buffer.h"
#include "scheduler/fairness.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_NAMED = 6 };

/* The two kinds on the data path count for more, and equally: neither is any use without the other.
 */
static const double weights[RY_KIND_COUNT] = {
    [RY_SCHEDULER] = 1, [RY_PLACEMENT] = 1, [RY_MANAGER] = 8, [RY_VERIFIER] = 8};

/* An automatic service may always use this much, even where explicit quotas take the whole node. */
static const double LEAST_CPUS = 0.05;

static const double DEMAND_HALF_LIFE = 2;
static const double NOTABLE_THROTTLING = 0.1;

/* Hysteresis: a share moves only if it would change by both of these. */
static const double LEAST_MOVE_CPUS = 0.05;
static const double LEAST_MOVE_RATIO = 0.15;

static const double ROUNDING = 1e-9;

const Ry__Node *ry_node_stated_gpus(struct ry_node_entries node)
{
    const Ry__Node *least = NULL;

    for (size_t i = 0; i < node.count; i++) {
        const Ry__Report *report = node.entries[i]->report;

        if (!node.entries[i]->is_lost && report->states_node_gpus &&
            (!least || report->node->n_gpus < least->n_gpus))
            least = report->node;
    }
    return least;
}

bool ry_node_first_lists_gpu(struct ry_node_entries node, const Ry__Node *stated, size_t entry,
                             size_t gpu)
{
    const char *id = node.entries[entry]->report->node->gpus[gpu]->id;

    if (stated)
        return stated == node.entries[entry]->report->node;
    for (size_t i = 0; i <= entry; i++) {
        const Ry__Node *listed = node.entries[i]->report->node;

        for (size_t k = 0; !node.entries[i]->is_lost && k < listed->n_gpus; k++)
            if (strcmp(listed->gpus[k]->id, id) == 0)
                return i == entry && k == gpu;
    }
    return false;
}

bool ry_node_has_room_for(struct ry_node_entries node, const Ry__GpuShare *wanted)
{
    double used = wanted->share;

    for (size_t i = 0; i < node.count; i++) {
        const Ry__GpuGrant *grant = node.entries[i]->grant;

        for (size_t k = 0; grant && k < grant->n_devices; k++)
            used += strcmp(grant->devices[k]->id, wanted->id) == 0 ? grant->devices[k]->share : 0;
    }
    return used <= 1 + ROUNDING;
}

static double count_gpus(struct ry_node_entries node)
{
    const Ry__Node *stated = ry_node_stated_gpus(node);
    size_t count = 0;

    for (size_t i = 0; i < node.count; i++)
        for (size_t k = 0; k < node.entries[i]->report->node->n_gpus; k++)
            count += ry_node_first_lists_gpu(node, stated, i, k);
    return (double)count;
}

static bool states_capacity(const Ry__Report *report, enum ry_resource resource)
{
    return resource == RY_CPUS ? report->states_node_cpus : report->states_node_memory;
}

double ry_node_capacity(struct ry_node_entries node, enum ry_resource resource)
{
    double least[2] = {INFINITY, INFINITY}; /* Detected, and stated. */

    if (resource == RY_GPUS)
        return count_gpus(node);
    for (size_t i = 0; i < node.count; i++) {
        const Ry__Report *report = node.entries[i]->report;
        double *known = &least[states_capacity(report, resource)];

        if (!node.entries[i]->is_lost)
            *known = fmin(*known, resource == RY_CPUS ? report->node->cpus
                                                      : (double)report->node->memory_bytes);
    }
    return isfinite(least[1]) ? least[1] : isfinite(least[0]) ? least[0] : 0;
}

static double own_limit(const struct ry_entry *entry, enum ry_resource resource)
{
    double limit = resource == RY_CPUS     ? entry->report->own_cpu_limit
                   : resource == RY_MEMORY ? entry->report->own_memory_limit
                                           : 0;

    return limit > 0 ? limit : INFINITY;
}

static double explicit_ask(const struct ry_entry *entry, enum ry_resource resource)
{
    return entry->is_lost ? 0 : fmax(0, entry->ask.of[resource]);
}

static double explicit_total(struct ry_node_entries node, enum ry_resource resource)
{
    double total = 0;

    for (size_t i = 0; i < node.count; i++)
        total += explicit_ask(node.entries[i], resource);
    return total;
}

static bool explain_excess(struct ry_node_entries node, enum ry_resource resource,
                           struct ry_error *error)
{
    struct ry_buffer sum = {0};
    size_t named = 0;

    for (size_t i = 0; i < node.count; i++) {
        double amount = explicit_ask(node.entries[i], resource);

        if (amount == 0 || named++ >= MOST_NAMED)
            continue;
        ry_buffer_format(&sum, "%s", named > 1 ? " + " : "");
        if (resource == RY_MEMORY)
            ry_buffer_format(&sum, "%s", ry_size_words(amount).text);
        else
            ry_buffer_format(&sum, "%g", amount);
        ry_buffer_format(&sum, " (%.40s)", node.entries[i]->report->id);
    }
    if (named > MOST_NAMED)
        ry_buffer_format(&sum, " + %zu more", named - MOST_NAMED);
    ry_fail(error, "node %.40s has %s, but explicit quotas would take %s: %.*s",
            node.entries[0]->report->node->name,
            ry_amount_words(resource, ry_node_capacity(node, resource)).text,
            ry_amount_words(resource, explicit_total(node, resource)).text,
            RY_STR_ARG(ry_buffer_text(&sum)));
    ry_buffer_free(&sum);
    return false;
}

bool ry_node_fits(struct ry_node_entries node, struct ry_error *error)
{
    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++) {
        double total = explicit_total(node, resource);

        if (total > 0 && total > ry_node_capacity(node, resource) + ROUNDING)
            return explain_excess(node, resource, error);
        for (size_t i = 0; i < node.count; i++) {
            const struct ry_entry *entry = node.entries[i];

            if (explicit_ask(entry, resource) > own_limit(entry, resource) + ROUNDING)
                return ry_fail(
                    error, "%s asks for %s, but its cgroup or CPU affinity allows only %s",
                    entry->report->id, ry_amount_words(resource, entry->ask.of[resource]).text,
                    ry_amount_words(resource, own_limit(entry, resource)).text);
        }
    }
    return true;
}

static bool is_automatic(const struct ry_entry *entry, enum ry_resource resource)
{
    return !entry->is_lost && !ry_is_explicit(entry->ask.of[resource]);
}

/* Leaves each entry's share in its claim. */
static void plan_shares(struct ry_node_entries node, enum ry_resource resource,
                        struct ry_claim *claims)
{
    double capacity = ry_node_capacity(node, resource);
    double taken = explicit_total(node, resource);
    double steps = resource == RY_CPUS ? 1000 : 1;

    /* A node shrinks when the service that stated its size leaves. */
    double scale = taken > capacity + ROUNDING ? capacity / taken : 1;

    for (size_t i = 0; i < node.count; i++) {
        const struct ry_entry *entry = node.entries[i];

        claims[i] = (struct ry_claim){
            weights[entry->kind], resource == RY_CPUS ? fmax(LEAST_CPUS, entry->demand) : 0,
            is_automatic(entry, resource) ? own_limit(entry, resource) : 0, 0};
    }
    ry_share_fairly(capacity - taken, claims, node.count);
    for (size_t i = 0; i < node.count; i++) {
        double share = claims[i].share + explicit_ask(node.entries[i], resource) * scale;

        claims[i].share = floor(share * steps + 1e-6) / steps;
    }
}

static bool moves_notably(struct ry_node_entries node, const struct ry_claim *claims)
{
    for (size_t i = 0; i < node.count; i++) {
        double old = node.entries[i]->share[RY_CPUS];

        if (fabs(claims[i].share - old) > fmax(LEAST_MOVE_CPUS, LEAST_MOVE_RATIO * old))
            return true;
    }
    return false;
}

static double share_in_use(const struct ry_entry *entry)
{
    return fmin(entry->share[RY_CPUS], entry->report->usage->cpus);
}

/* An automatic service may borrow whatever the others are not using of their shares. */
static void set_cpu_limits(struct ry_node_entries node)
{
    double idle = ry_node_capacity(node, RY_CPUS);

    for (size_t i = 0; i < node.count; i++)
        idle -= share_in_use(node.entries[i]);
    for (size_t i = 0; i < node.count; i++) {
        struct ry_entry *entry = node.entries[i];
        double borrowing =
            fmin(own_limit(entry, RY_CPUS), fmax(LEAST_CPUS, idle + share_in_use(entry)));

        entry->cpu_limit =
            fmax(entry->share[RY_CPUS], is_automatic(entry, RY_CPUS) ? borrowing : 0.001);
        if (entry->is_lost)
            entry->cpu_limit = 0;
    }
}

bool ry_node_divide(struct ry_node_entries node, bool must_change)
{
    struct ry_claim claims[RY_MOST_ON_A_NODE];
    bool has_changed = false;

    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++) {
        if (resource == RY_GPUS)
            continue;
        plan_shares(node, resource, claims);
        if (resource == RY_CPUS && !must_change && !moves_notably(node, claims))
            continue;
        for (size_t i = 0; i < node.count; i++) {
            has_changed |= node.entries[i]->share[resource] != claims[i].share;
            node.entries[i]->share[resource] = claims[i].share;
        }
    }
    set_cpu_limits(node);
    return has_changed;
}

/* Use shows demand only while it is met, so one that is behind is taken to want twice as much.
 * Demand rises at once and falls slowly, because work comes in bursts. */
void ry_entry_measure(struct ry_entry *entry, double elapsed, double now)
{
    const Ry__Usage *usage = entry->report->usage;
    bool is_throttled = usage->throttled > NOTABLE_THROTTLING;
    double wanted = is_throttled || usage->backlog ? 2 * usage->cpus + 0.25 : 1.25 * usage->cpus;

    entry->demand = fmax(wanted, entry->demand * exp2(-elapsed / DEMAND_HALF_LIFE));
    if (!is_throttled)
        entry->short_since = 0;
    else if (entry->short_since == 0)
        entry->short_since = now;
}
