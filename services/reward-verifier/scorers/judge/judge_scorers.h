/* judge_scorers.h: the scorers "judge", which asks a model, and "judged", which tries rules first.
 */
#ifndef RY_VERIFIER_JUDGE_JUDGE_SCORERS_H
#define RY_VERIFIER_JUDGE_JUDGE_SCORERS_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_judge_scorer;
extern const struct ry_scorer ry_judged_scorer;

#endif
