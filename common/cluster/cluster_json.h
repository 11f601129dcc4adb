/* cluster_json.h: the scheduler's messages as REST shows them. Each returns a new reference, or
 * NULL when out of memory. */
#ifndef RY_CLUSTER_CLUSTER_JSON_H
#define RY_CLUSTER_CLUSTER_JSON_H

#include "common/service/resource_request.h"

json_t *ry_members_json(Ry__Member *const *members, size_t count);
json_t *ry_nodes_json(Ry__Node *const *nodes, size_t count);
json_t *ry_overrides_json(Ry__Override *const *overrides, size_t count);

/* Placement reads this back as an inventory file. */
json_t *ry_inventory_json(const Ry__Inventory *inventory);

enum { RY_INVENTORY_VERSION = 1 };

/* The GPUs that a quota's devices add up to. */
double ry_quota_gpus(const Ry__Quota *quota);

#endif
