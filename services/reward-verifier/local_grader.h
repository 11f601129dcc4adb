/* local_grader.h: scores batches of rows in this process. */
#ifndef RY_VERIFIER_LOCAL_GRADER_H
#define RY_VERIFIER_LOCAL_GRADER_H

#include "common/rows/pipeline.h"
#include "reward-verifier/verifier.h"

/* Its config is a struct ry_verifier_config, whose members it borrows until the close. */
extern const struct ry_grader ry_local_grader;

/* Scores on the calling thread alone, and leaves out the rows that need one of `deferred_lanes`.
 * `lanes` gets a byte for every row: the lane that it needs, or RY_LANE_QUICK if it was scored. */
bool ry_local_grader_sort(void *state, const struct ry_batch *batch, unsigned deferred_lanes,
                          struct ry_scored_batch *scored, struct ry_buffer *lanes,
                          struct ry_error *error);

/* As the grader's `score`, but each row is an error, for having lost its leases. That may
 * have been an outage, so on_error=lowest gives it no reward. */
bool ry_local_grader_abandon(void *state, const struct ry_batch *batch,
                             struct ry_scored_batch *scored, struct ry_error *error);

/* As ry_verifier_uses_options, where rows name these scorers. True if one does not open, since its
 * rows' errors say more. */
bool ry_local_grader_uses_options(void *state, size_t first, char *const *row_scorers, size_t count,
                                  struct ry_error *error);

#endif
