/* inventory.h: the nodes that there are to plan on. */
#ifndef RY_PLACEMENT_PLANNING_INVENTORY_H
#define RY_PLACEMENT_PLANNING_INVENTORY_H

#include "placement/planning/held.h"
#include "placement/planning/rules.h"
#include "proto/placement.pb-c.h"

/* Everything is borrowed. */
struct ry_inventory {
    Ry__Node **nodes;
    size_t count;
    const struct ry_held *taken; /* May be NULL. */
    bool is_described;           /* By numbers alone, so it can be imagined larger. */
};

/* Whether a request's numbers are a cluster of their own, and not a part of a real one. */
static inline bool ry_request_describes_cluster(const Ry__PlanRequest *request)
{
    return !request->inventory && (request->has_gpus_per_node || request->n_visible_devices);
}

/* That cluster, in `arena`. */
bool ry_inventory_describe(const struct ry_rules *rules, struct ry_inventory *inventory,
                           struct ry_arena *arena, struct ry_error *error);

/* An inventory file's nodes, in `arena`. `name` is for messages. */
bool ry_inventory_read(const char *name, struct ry_str text, struct ry_inventory *inventory,
                       struct ry_arena *arena, struct ry_error *error);

/* A node's links, from what `nvidia-smi topo -m` prints or just its rows of GPUs, where "-" is an
 * unknown link. The links are in `arena`. */
bool ry_topology_read(struct ry_str text, Ry__Node *node, struct ry_arena *arena,
                      struct ry_error *error);

/* Whether names and ids are valid and distinct, and within the limits. */
bool ry_inventory_check(const struct ry_inventory *inventory, struct ry_arena *arena,
                        struct ry_error *error);

#endif
