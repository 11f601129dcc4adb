/* summary.h: a job's kept samples in figures: verdicts, pass@k, lengths and each engine's share. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_SUMMARY_H
#define RY_MANAGER_ROLLOUTS_STORE_SUMMARY_H

#include "rollout-manager/rollouts/store/journal.h"

/* Each gives a new reference, or NULL. They read the index, not the shards, except for the first
 * error. The job's covers its pruned steps too, but then has no percentiles. */
json_t *ry_rollout_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           struct ry_error *error);
json_t *ry_step_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                        uint64_t step, struct ry_error *error);

/* With the weights of its means, by which the job's summary takes it in once it is pruned. */
json_t *ry_step_summary_to_keep(struct ry_journal *journal,
                                const struct ry_rollout_settings *settings, uint64_t step,
                                struct ry_error *error);

#endif
