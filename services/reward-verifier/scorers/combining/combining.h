/* combining.h: scorers that call other scorers. docs/scorers.md describes each. */
#ifndef RY_VERIFIER_COMBINING_COMBINING_H
#define RY_VERIFIER_COMBINING_COMBINING_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_routed_scorer;
extern const struct ry_scorer ry_verl_scorer;
extern const struct ry_scorer ry_old_verl_scorer;
extern const struct ry_scorer ry_weighted_scorer;

#endif
