/* orders.h: how calls change targets. After a failure the targets must be thrown away. `now` is the
 * wall clock in microseconds. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_ORDERS_H
#define RY_MANAGER_INFERENCE_WEIGHTS_ORDERS_H

#include "rollout-manager/inference/weights/targets.h"

enum ry_code ry_targets_apply(struct ry_targets *targets, struct ry_engine_order *order,
                              uint64_t now, struct ry_error *error);

/* Before an engine joins the pool. A trainer may state the version first and name its engines
 * afterwards. So a statement for the whole pool covers the engine if no sample was begun under it,
 * and it either found no engine or the engine comes `with_job`. */
bool ry_targets_admit(struct ry_targets *targets, const char *url, bool with_job,
                      struct ry_error *error);

/* Engines that have joined a job's list take on its latest statement since `created`, unless they
 * have a later one. */
bool ry_targets_extend(struct ry_targets *targets, struct ry_engine_scope scope, uint64_t created,
                       uint64_t now, struct ry_error *error);

#endif
