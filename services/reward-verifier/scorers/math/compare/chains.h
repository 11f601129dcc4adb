/* chains.h: whether the links of a chain of = and ≈ hold. */
#ifndef RY_VERIFIER_MATH_COMPARE_CHAINS_H
#define RY_VERIFIER_MATH_COMPARE_CHAINS_H

#include "reward-verifier/scorers/math/compare/comparison.h"

/* Whether any chain in the tree joins two sides that can be shown to differ. */
bool ry_has_false_link(struct ry_comparison *comparison, const struct ry_node *node);

/* Whether `decimal` has a point, and is the constant `exact` rounded, which is no decimal itself.
 */
bool ry_is_decimal_for(struct ry_comparison *comparison, const struct ry_node *exact,
                       const struct ry_node *decimal);

/* A chain that has both an exact side and an approximation, cut down to its name and the one of the
 * two that is not its result. NULL unless the two are close enough to be one answer. */
const struct ry_node *ry_other_side(struct ry_comparison *comparison, const struct ry_node *chain);

#endif
