/* training.h: what a job with steps does about its trainer, for this folder alone: it makes again
 * what a rollback or max_staleness has made void, and prunes what has been read. Each function
 * needs the job's `control` and its open journal, and does nothing for a job without a trainer.
 * After a failure the job has failed. */
#ifndef RY_MANAGER_ROLLOUTS_TRAINING_H
#define RY_MANAGER_ROLLOUTS_TRAINING_H

#include "rollout-manager/rollouts/rollout.h"

/* For a new job, to which no earlier rollback applies. */
void ry_training_begin(struct ry_rollout *rollout);

/* Catches up with the weights of the job's engines. It `goes_on` as for ry_trainer_follow. This may
 * replace the job's run. */
enum ry_code ry_training_follow(struct ry_rollout *rollout, bool goes_on, struct ry_error *error);

/* Before `reader` is given any group. This may replace the job's run. */
enum ry_code ry_training_prepare(struct ry_rollout *rollout, const struct ry_rollout_reader *reader,
                                 struct ry_error *error);

/* Takes in how far readers have come, and prunes. */
void ry_training_update(struct ry_rollout *rollout);

#endif
