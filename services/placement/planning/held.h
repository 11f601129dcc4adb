/* held.h: the GPUs and ports that someone holds. */
#ifndef RY_PLACEMENT_PLANNING_HELD_H
#define RY_PLACEMENT_PLANNING_HELD_H

#include "placement/planning/string_map.h"
#include "proto/plan.pb-c.h"

/* Zero, with an arena in its index, is empty. Only `arena->failed` tells of a failure. */
struct ry_held {
    struct ry_string_map index;
};

void ry_held_add_gpu(struct ry_held *taken, const char *node, const char *id);

/* Every GPU and port of its workers. */
void ry_held_add_plan(struct ry_held *taken, const Ry__Plan *plan);

/* Both accept NULL, for nothing taken. `host` is a node's name or its address.
 *
 * Nothing says which index is which UUID, so where one kind is taken on a node, all of the other
 * are. */
bool ry_held_has_gpu(const struct ry_held *taken, const char *node, const char *id);
bool ry_held_has_port(const struct ry_held *taken, const char *host, unsigned port);

#endif
