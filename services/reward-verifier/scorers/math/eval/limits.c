/* Limits and derivatives, read off a series expansion. */
#include "reward-verifier/scorers/math/eval/expansion.h"

/* Expands the node's first item around the value of its second. */
static bool expand_near_target(struct ry_eval *eval, const struct ry_node *node, int side,
                               struct ry_expansion *result)
{
    struct ry_approach approach = {.eval = eval, .variable = node->text};
    struct ry_value target;

    ry_value_init(&target);
    ry_expansion_init(&approach.series);
    ry_evaluate(eval, node->items[1], &target);
    bool is_found = !eval->needs_analytic && ry_approach_target(&approach, &target, side) &&
                    ry_expand(&approach, node->items[0], result);

    ry_expansion_clear(&approach.series);
    ry_value_clear(&target);
    return is_found;
}

static void take_coefficient(struct ry_eval *eval, const struct ry_expansion *series, slong power,
                             struct ry_value *value)
{
    value->kind = power < series->order + series->known ? RY_VALUE_BALL : RY_VALUE_UNKNOWN;
    acb_zero(value->ball);
    if (power >= series->order)
        acb_poly_get_coeff_acb(value->ball, series->terms, power - series->order);
    ry_value_settle(eval, value);
}

static void one_sided_limit(struct ry_eval *eval, const struct ry_node *node, int side,
                            struct ry_value *value)
{
    struct ry_expansion series;

    ry_expansion_init(&series);
    value->kind = RY_VALUE_UNKNOWN;
    if (expand_near_target(eval, node, side, &series))
        take_coefficient(eval, &series, FLINT_MIN(series.order, 0), value);
    if (series.order < 0) {
        enum ry_sign sign = ry_value_sign(value);

        ry_value_set_integer(value, sign);
        value->kind = sign == RY_SIGN_UNCLEAR ? RY_VALUE_UNKNOWN : RY_VALUE_INFINITE;
    }
    ry_expansion_clear(&series);
}

void ry_evaluate_limit(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    struct ry_value from_below;

    one_sided_limit(eval, node, node->detail ? node->detail : 1, value);
    if (node->detail || value->kind == RY_VALUE_UNKNOWN)
        return;
    ry_value_init(&from_below);
    one_sided_limit(eval, node, -1, &from_below);
    enum ry_sign gap = ry_compare_values(eval, value, &from_below);

    if (from_below.kind == RY_VALUE_UNKNOWN)
        value->kind = RY_VALUE_UNKNOWN;
    else if (gap == RY_SIGN_UNCLEAR)
        ry_value_set_imprecise(value);
    else if (gap != RY_SIGN_ZERO)
        value->kind = RY_VALUE_UNDEFINED;
    ry_value_clear(&from_below);
}

void ry_evaluate_derivative(struct ry_eval *eval, const struct ry_node *node,
                            struct ry_value *value)
{
    struct ry_expansion series;

    ry_expansion_init(&series);
    value->kind = RY_VALUE_UNKNOWN;
    if (expand_near_target(eval, node, 1, &series) && series.order >= 0)
        take_coefficient(eval, &series, node->detail, value);
    for (slong factor = 2; factor <= node->detail; factor++)
        ry_apply_integer(eval, ry_multiply_value, value, factor);
    ry_expansion_clear(&series);
}
