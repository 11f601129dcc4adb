/* local_plan.h: a plan made in the caller's own process, with no service. */
#ifndef RY_PLACEMENT_LOCAL_PLAN_H
#define RY_PLACEMENT_LOCAL_PLAN_H

#include "placement/planning/planner.h"

#include <jansson.h>

/* Borrows `json`, a request. One that states no cluster is for this machine's GPUs. The plan lives
 * in `arena`. */
enum ry_code ry_plan_locally(json_t *json, Ry__Plan *plan, struct ry_arena *arena,
                             struct ry_error *error);

#endif
