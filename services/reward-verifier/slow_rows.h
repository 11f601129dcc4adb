/* slow_rows.h: the rest of a batch, from its first costly row on. The facilities' thread pools
 * score the costly ones side by side, and the results are then taken in order. */
#ifndef RY_VERIFIER_SLOW_ROWS_H
#define RY_VERIFIER_SLOW_ROWS_H

#include "common/rows/scored.h"
#include "reward-verifier/verifier.h"

/* Adds the results of the rows from `first` on, and waits for them. It scores the quick ones with
 * `verifier`, which has this config. */
bool ry_slow_rows_score(const struct ry_verifier_config *config, struct ry_verifier *verifier,
                        const struct ry_batch *batch, size_t first, struct ry_scored_batch *scored,
                        struct ry_error *error);

#endif
