/* form.h: what a tree looks like, apart from the order of its terms. */
#ifndef RY_VERIFIER_MATH_TREE_FORM_H
#define RY_VERIFIER_MATH_TREE_FORM_H

#include "reward-verifier/scorers/math/tree/node.h"

/* The same for trees that differ only in the order or grouping of terms and factors, in their signs
 * for multiplication and division, or in which side of an equation comes first. */
uint64_t ry_form_hash(const struct ry_node *node);

#endif
