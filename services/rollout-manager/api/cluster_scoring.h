/* cluster_scoring.h: has a job's samples scored by the verifiers that pull from this manager. */
#ifndef RY_MANAGER_API_CLUSTER_SCORING_H
#define RY_MANAGER_API_CLUSTER_SCORING_H

#include "common/scoring/score_routes.h"
#include "rollout-manager/rollouts/score_source.h"

/* Borrows the score routes, which must be open. */
struct ry_scoring_source ry_cluster_scoring(struct ry_score_routes *score_routes);

#endif
