/* redo.h: forgetting samples, so that their groups are made and decided again from the same
 * prompts. These are writes, and no run may be open. Kept groups stay numbered without a gap, so
 * all from the first that loses a sample are undecided again; the counts tell where that is. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_REDO_H
#define RY_MANAGER_ROLLOUTS_STORE_REDO_H

#include "rollout-manager/rollouts/store/journal.h"

/* The samples whose records are damaged. It reads every shard. */
void ry_redo_damaged(struct ry_journal *journal);

enum ry_errors_to_redo { RY_UNDELIVERED_ERRORS, RY_ALL_ERRORS };

/* One that is due to an outage keeps its response, and is only scored again. */
void ry_redo_errors(struct ry_journal *journal, enum ry_errors_to_redo errors);

/* What a scorer or an engine has failed on from `step` on, but for kept groups. Responses are kept.
 */
void ry_redo_outage(struct ry_journal *journal, uint64_t step);

/* Every group with a token newer than `version`, which may be -1. */
void ry_redo_abandoned(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                       int64_t version);

/* The pruned steps from `step` on. */
void ry_redo_pruned(struct ry_journal *journal, uint64_t step);

/* The samples with a reward and a token older than `version`, in kept groups from `sequence` on.
 * The first only reads, and a run may be open. */
bool ry_has_stale_groups(struct ry_journal *journal, uint64_t sequence, int64_t version);
void ry_redo_stale(struct ry_journal *journal, uint64_t sequence, int64_t version);

#endif
