/* math_scorer.h: the scorers "math" and "math-lenient". */
#ifndef RY_VERIFIER_MATH_MATH_SCORER_H
#define RY_VERIFIER_MATH_MATH_SCORER_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_math_scorer;
extern const struct ry_scorer ry_math_lenient_scorer;

#endif
