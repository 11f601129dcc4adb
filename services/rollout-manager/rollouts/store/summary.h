/* summary.h: a job's kept samples in figures: verdicts, pass@k, lengths and each engine's share. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_SUMMARY_H
#define RY_MANAGER_ROLLOUTS_STORE_SUMMARY_H

#include "rollout-manager/rollouts/store/journal.h"

/* A new reference, or NULL. It reads the index, not the shards, except for the first error. */
json_t *ry_rollout_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           struct ry_error *error);

#endif
