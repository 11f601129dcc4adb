/* expansion.h: a tree as the first terms of a Laurent series in a small positive t. */
#ifndef RY_VERIFIER_MATH_EVAL_EXPANSION_H
#define RY_VERIFIER_MATH_EVAL_EXPANSION_H

#include "reward-verifier/scorers/math/eval/evaluate.h"

enum { RY_EXPANSION_TERMS = 10 };

/* t^order * (terms + O(t^known)). The first term is not zero, unless none is known. */
struct ry_expansion {
    acb_poly_t terms;
    slong order;
    slong known;
};

/* A variable, and the series that is put in its place. */
struct ry_approach {
    struct ry_eval *eval;
    struct ry_str variable;
    struct ry_expansion series;
};

void ry_expansion_init(struct ry_expansion *expansion);
void ry_expansion_clear(struct ry_expansion *expansion);

/* Sets the series to target + side * t, or to side / t at infinity. False if that is no number. */
bool ry_approach_target(struct ry_approach *approach, const struct ry_value *target, int side);

/* False where there is no such series, as for ln x at 0, or none that we can find. */
bool ry_expand(const struct ry_approach *approach, const struct ry_node *node,
               struct ry_expansion *result);

#endif
