/* node_quotas.h: divides one node among the services on it. Pure functions. */
#ifndef RY_SCHEDULER_NODE_QUOTAS_H
#define RY_SCHEDULER_NODE_QUOTAS_H

#include "common/service/kinds.h"
#include "common/service/resource_request.h"

#include <stdint.h>

enum { RY_MOST_ON_A_NODE = 1024 };

/* A service as the scheduler knows it. */
struct ry_entry {
    Ry__Report *report; /* The last one. Owned, and has a node and a usage. */
    enum ry_kind kind;
    struct ry_resource_request ask; /* After overrides. */
    double seen_at;
    double joined_at;
    bool is_lost;
    bool is_replacement; /* It has taken the place of a lost one. */
    double demand;       /* CPUs. */
    double short_since;  /* Since when it has been short of CPU; 0 if it is not. */
    double share[RY_RESOURCE_COUNT];
    double cpu_limit;
    Ry__GpuGrant *grant; /* Owned; NULL for none. */
};

/* The entries of one node. Lost ones may be among them, and count for nothing. */
struct ry_node_entries {
    struct ry_entry **entries;
    size_t count;
};

/* What an operator stated, or else what was detected; the least, where its services disagree. */
double ry_node_capacity(struct ry_node_entries node, enum ry_resource resource);

/* The description whose GPUs an operator stated, which then hold for all; NULL if there is none. */
const Ry__Node *ry_node_stated_gpus(struct ry_node_entries node);

/* Whether this is the first mention, on the node, of that GPU of that entry. `stated` is the result
 * of ry_node_stated_gpus. */
bool ry_node_first_lists_gpu(struct ry_node_entries node, const Ry__Node *stated, size_t entry,
                             size_t gpu);

/* Whether the grants leave that much of that device. */
bool ry_node_has_room_for(struct ry_node_entries node, const Ry__GpuShare *wanted);

/* Whether the explicit asks can all be honoured. If not, `error` has the arithmetic. */
bool ry_node_fits(struct ry_node_entries node, struct ry_error *error);

/* Sets the CPU and memory shares and the CPU limits. Unless `must_change`, shares that would move
 * only a little are left. Returns whether any share changed. */
bool ry_node_divide(struct ry_node_entries node, bool must_change);

/* Folds a report's use into the entry's demand. */
void ry_entry_measure(struct ry_entry *entry, double elapsed, double now);

#endif
