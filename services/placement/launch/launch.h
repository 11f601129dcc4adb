/* launch.h: a plan as a picture, or in the form that a trainer or an engine takes. */
#ifndef RY_PLACEMENT_LAUNCH_LAUNCH_H
#define RY_PLACEMENT_LAUNCH_LAUNCH_H

#include "common/base/arena.h"
#include "common/base/code.h"
#include "proto/plan.pb-c.h"

/* Sets `plan->launch`, and may add warnings, in `arena`. What the plan points to is left alone, so
 * it may be a shallow copy. Either name may be NULL or empty; without `emit` nothing is done.
 *
 * RY_FAILED_PRECONDITION if that launcher cannot express the plan. */
enum ry_code ry_launch_emit(Ry__Plan *plan, const char *emit, const char *only_node,
                            struct ry_arena *arena, struct ry_error *error);

/* Whether a plan from outside the planner is safe to emit, and to read GPUs and ports from. */
bool ry_plan_is_sound(const Ry__Plan *plan);

#endif
