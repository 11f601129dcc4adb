/* order.h: how two scalars stand to each other at one point, with the precision raised until that
 * is certain or they agree far beyond the size of their inputs. */
#ifndef RY_VERIFIER_MATH_COMPARE_ORDER_H
#define RY_VERIFIER_MATH_COMPARE_ORDER_H

#include "reward-verifier/scorers/math/compare/comparison.h"
#include "reward-verifier/scorers/math/compare/points.h"

enum ry_order {
    RY_ORDER_LESS,
    RY_ORDER_SAME,
    RY_ORDER_GREATER,
    RY_ORDER_APART, /* Unequal, and not both real. */
    RY_ORDER_FIRST_UNDEFINED,
    RY_ORDER_SECOND_UNDEFINED,
    RY_ORDER_BOTH_UNDEFINED,
    RY_ORDER_UNKNOWN,
};

/* `point` is NULL for constants. `is_exact`, where not NULL, is set if both were rational. */
enum ry_order ry_order_at(struct ry_comparison *comparison, const struct ry_point *point,
                          const struct ry_node *a, const struct ry_node *b, bool *is_exact);

/* Whether `a` is rational; then its value is put in `value`, where that is not NULL. */
bool ry_rational_value(struct ry_comparison *comparison, const struct ry_node *a, fmpq *value);

static inline bool ry_order_is_unequal(enum ry_order order)
{
    return order <= RY_ORDER_APART && order != RY_ORDER_SAME;
}

#endif
