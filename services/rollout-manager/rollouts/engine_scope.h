/* engine_scope.h: which engines rollout jobs name. A job is told of as {"job", "created"}, with
 * "engines" and "model" where it has them. Nothing here waits for a job's disk. */
#ifndef RY_MANAGER_ROLLOUTS_ENGINE_SCOPE_H
#define RY_MANAGER_ROLLOUTS_ENGINE_SCOPE_H

#include "rollout-manager/inference/weights/targets.h"
#include "rollout-manager/jobs/job_table.h"

/* Sets a new reference; or NULL, with RY_OK, if the job is unread and `watch` will be woken.
 * Without a watch an unread job is RY_ABSENT. */
enum ry_code ry_rollout_scope(struct ry_job_table *table, const char *id,
                              struct ry_job_watch *watch, json_t **job, struct ry_error *error);

/* A new reference to a list of the jobs with steps that are not cancelled, or NULL. */
json_t *ry_training_scopes(struct ry_job_table *table);

/* It borrows from `job`. */
struct ry_engine_scope ry_scope_of(const json_t *job);

#endif
