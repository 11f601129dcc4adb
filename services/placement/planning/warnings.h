/* warnings.h: what is allowed in a plan, but likely to surprise. */
#ifndef RY_PLACEMENT_PLANNING_WARNINGS_H
#define RY_PLACEMENT_PLANNING_WARNINGS_H

#include "common/rpc/message.h"
#include "placement/planning/split.h"

/* For a plan that is otherwise complete. The text is in `arena`. */
void ry_add_warnings(const struct ry_rules *rules, const struct ry_pool *pool,
                     const struct ry_search *search, Ry__Plan *plan, struct ry_arena *arena);

void ry_plan_warn(Ry__Plan *plan, struct ry_arena *arena, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
