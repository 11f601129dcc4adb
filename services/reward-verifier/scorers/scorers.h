/* scorers.h: our own scorers, for the registry and for each other. docs/scorers.md describes each,
 * and profiles/profiles.h has those of other trainers. */
#ifndef RY_VERIFIER_SCORERS_SCORERS_H
#define RY_VERIFIER_SCORERS_SCORERS_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_math_scorer;
extern const struct ry_scorer ry_math_lenient_scorer;

/* These run a response's program against the gold's tests. */
extern const struct ry_scorer ry_code_scorer;
extern const struct ry_scorer ry_verl_code_scorer;

/* Behind POST /run_code; see common/scoring/trainer_urls/code_run.h. */
extern const struct ry_scorer ry_run_code_scorer;

/* The first asks a model, and the second tries rules before that. */
extern const struct ry_scorer ry_judge_scorer;
extern const struct ry_scorer ry_judged_scorer;

/* These call other scorers. */
extern const struct ry_scorer ry_routed_scorer;
extern const struct ry_scorer ry_verl_scorer;
extern const struct ry_scorer ry_old_verl_scorer;
extern const struct ry_scorer ry_weighted_scorer;

/* It runs the operator's Python reward functions, each as a scorer. */
extern const struct ry_facility_type ry_functions_facility;

#endif
