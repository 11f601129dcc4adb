/* topology.h: a node's links, from the table that `nvidia-smi topo -m` prints. */
#ifndef RY_PLACEMENT_PLANNING_TOPOLOGY_H
#define RY_PLACEMENT_PLANNING_TOPOLOGY_H

#include "common/base/error.h"
#include "common/service/gpus.h"

/* `text` is that output, or just its rows of GPUs, where "-" is an unknown link. The links are in
 * `arena`. */
bool ry_topology_read(struct ry_str text, Ry__Node *node, struct ry_arena *arena,
                      struct ry_error *error);

#endif
