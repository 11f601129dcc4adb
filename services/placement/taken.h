/* taken.h: the GPUs and ports that someone holds. */
#ifndef RY_PLACEMENT_TAKEN_H
#define RY_PLACEMENT_TAKEN_H

#include "placement/index.h"
#include "proto/plan.pb-c.h"

/* Zero, with an arena in its index, is empty. Only `arena->failed` tells of a failure. */
struct ry_taken {
    struct ry_index index;
};

void ry_taken_add_gpu(struct ry_taken *taken, const char *node, const char *id);

/* Every GPU and port of its workers. */
void ry_taken_add_plan(struct ry_taken *taken, const Ry__Plan *plan);

/* Both accept NULL, for nothing taken. `host` is a node's name or its address.
 *
 * Nothing says which index is which UUID, so where one kind is taken on a node, all of the other
 * are. */
bool ry_taken_has_gpu(const struct ry_taken *taken, const char *node, const char *id);
bool ry_taken_has_port(const struct ry_taken *taken, const char *host, unsigned port);

#endif
