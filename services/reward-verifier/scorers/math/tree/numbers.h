/* numbers.h: the forms in which a number is written. */
#ifndef RY_VERIFIER_MATH_TREE_NUMBERS_H
#define RY_VERIFIER_MATH_TREE_NUMBERS_H

#include "reward-verifier/scorers/math/tree/node.h"

/* The value inside any unit, percent sign or degree mark. */
const struct ry_node *ry_without_marks(const struct ry_node *node);

/* Whether the node is 10^n for an integer n; then `exponent` is set. */
bool ry_is_power_of_ten(const struct ry_node *node, int *exponent);

/* 3.2 × 10^4, 3.2e4 or 2.4 million, without a sign. */
bool ry_is_scientific(const struct ry_node *node);

/* An integer, a decimal, a fraction of integers, a mixed number or scientific notation, with any
 * sign. */
bool ry_is_plain_real(const struct ry_node *node);

/* Those, a + bi, and a ratio of them, with any marks. */
bool ry_is_plain_number(const struct ry_node *node);

/* The digits of an integer, decimal or scientific number with any sign and marks, and the power of
 * ten that they are multiplied by. NULL for anything else. */
const struct ry_node *ry_decimal_digits(const struct ry_node *node, int *exponent);

#endif
