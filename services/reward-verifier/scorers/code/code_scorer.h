/* code_scorer.h: the scorers that run a response's program against the gold's tests. */
#ifndef RY_VERIFIER_CODE_CODE_SCORER_H
#define RY_VERIFIER_CODE_CODE_SCORER_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_code_scorer;
extern const struct ry_scorer ry_verl_code_scorer;

#endif
