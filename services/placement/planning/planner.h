/* planner.h: from a request to a plan. A pure function. */
#ifndef RY_PLACEMENT_PLANNING_PLANNER_H
#define RY_PLACEMENT_PLANNING_PLANNER_H

#include "common/base/code.h"
#include "placement/planning/inventory.h"

/* Plans on `stock`; or if that is NULL, on the cluster that the request describes or lists. The
 * plan is in `arena`, and borrows from the request and the stock. It has no `launch` text yet.
 *
 * RY_INVALID_ARGUMENT is a bad request, and RY_FAILED_PRECONDITION one that cannot be met. */
enum ry_code ry_plan(const Ry__PlanRequest *request, const struct ry_inventory *inventory,
                     Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error);

static inline bool ry_request_brings_cluster(const Ry__PlanRequest *request)
{
    return request->inventory || ry_request_describes_cluster(request);
}

#endif
