/* local_scoring.h: scores a job's samples with the verifier library: quick rows on the thread that
 * adds them, and costly ones on the facilities' thread pools. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_LOCAL_SCORING_H
#define RY_CLI_CLUSTER_ROLLOUT_LOCAL_SCORING_H

#include "reward-verifier/core/facilities.h"
#include "rollout-manager/rollouts/score_source.h"

/* Borrows the facilities. Rows that have begun go on after the close, until those stop. */
struct ry_scoring_source ry_local_scoring(struct ry_facilities *facilities);

#endif
