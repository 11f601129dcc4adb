/* Finite sums and products, term by term, and definite integrals by certified quadrature. */
#include "reward-verifier/scorers/math/eval/evaluate.h"

enum {
    LARGEST_INDEX = 1000000000,
    MOST_TERMS = 20000,
    LARGEST_QUADRATURE_PRECISION = 400,
    LARGEST_QUADRATURE_DEGREE = 64,
    MOST_QUADRATURE_POINTS = 3000,
    QUADRATURE_SETUP_WORK = 100000,
    QUADRATURE_POINT_WORK = 150,
};

/* a_k is one symbol to us, so a sum over k cannot know its terms. */
static bool is_indexed_by(const struct ry_node *node, struct ry_str index)
{
    size_t subscript = ry_str_find(node->text, 0, "_");

    for (size_t at = subscript; at < node->text.size; at++)
        if (ry_str_equal(ry_str_slice(node->text, at, at + index.size), index))
            return true;
    for (size_t i = 0; i < node->count; i++)
        if (is_indexed_by(node->items[i], index))
            return true;
    return false;
}

/* Leaves the reason in `value` if it fails. */
static bool get_bound(struct ry_eval *eval, const struct ry_node *node, slong *bound,
                      struct ry_value *value)
{
    ry_evaluate(eval, node, value);
    if (ry_value_get_small(value, LARGEST_INDEX, bound))
        return true;
    bool is_fraction = value->kind == RY_VALUE_EXACT && !ry_value_is_integer(value);

    value->kind =
        is_fraction || value->kind == RY_VALUE_UNDEFINED ? RY_VALUE_UNDEFINED : RY_VALUE_UNKNOWN;
    return false;
}

void ry_evaluate_series(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    bool is_sum = node->kind == RY_NODE_SERIES_SUM;
    struct ry_value index;
    struct ry_value term;
    struct ry_binding binding = {node->text, &index, eval->bindings};
    slong first;
    slong last;

    if (!get_bound(eval, node->items[1], &first, value) ||
        !get_bound(eval, node->items[2], &last, value) || !ry_spend(eval, value, node->size))
        return;
    if (last < first - 1 || last - first >= MOST_TERMS ||
        is_indexed_by(node->items[0], node->text)) {
        value->kind = last < first ? RY_VALUE_UNDEFINED : RY_VALUE_UNKNOWN;
        return;
    }
    ry_value_init(&index);
    ry_value_init(&term);
    ry_value_set_integer(value, !is_sum);
    eval->bindings = &binding;
    for (slong k = first; k <= last && ry_value_is_number(value); k++) {
        ry_value_set_integer(&index, k);
        ry_evaluate(eval, node->items[0], &term);
        (is_sum ? ry_add : ry_multiply_value)(eval, value, &term);
    }
    eval->bindings = binding.outer;
    ry_value_clear(&index);
    ry_value_clear(&term);
}

struct integrand {
    struct ry_eval eval;
    const struct ry_node *integral;
    bool has_failed;
};

static int evaluate_integrand(acb_ptr result, const acb_t point, void *context, slong order,
                              slong precision)
{
    struct integrand *integrand = context;
    struct ry_eval eval = integrand->eval;
    struct ry_value variable;
    struct ry_value value;
    struct ry_binding binding = {integrand->integral->text, &variable, eval.bindings};

    /* Once there is no hope, zero is what ends the quadrature soonest. */
    acb_zero(result);
    if (integrand->has_failed)
        return 0;
    ry_value_init(&variable);
    ry_value_init(&value);
    variable.kind = RY_VALUE_BALL;
    acb_set(variable.ball, point);
    eval.bindings = &binding;
    eval.precision = precision;
    eval.needs_analytic = order > 0;
    if (ry_spend(&eval, &value, QUADRATURE_POINT_WORK))
        ry_evaluate(&eval, integrand->integral->items[0], &value);
    if (ry_value_prepare_ball(&eval, &value, RY_EFFORT_ARITHMETIC))
        acb_set(result, value.ball);
    else
        acb_indeterminate(result);
    integrand->has_failed = value.kind == RY_VALUE_UNKNOWN;
    ry_value_clear(&variable);
    ry_value_clear(&value);
    return 0;
}

static void integrate(struct ry_eval *eval, const struct ry_node *node, const acb_t from,
                      const acb_t to, struct ry_value *value)
{
    struct integrand integrand = {*eval, node, false};
    acb_calc_integrate_opt_t options;
    mag_t tolerance;

    integrand.eval.is_real_only = false; /* Error bounds come from points off the real line. */
    acb_calc_integrate_opt_init(options);
    options->eval_limit = MOST_QUADRATURE_POINTS;
    options->deg_limit = LARGEST_QUADRATURE_DEGREE;
    mag_init(tolerance);
    mag_set_ui_2exp_si(tolerance, 1, -eval->precision);
    value->kind = RY_VALUE_BALL;
    acb_calc_integrate(value->ball, evaluate_integrand, &integrand, from, to, eval->precision,
                       tolerance, options, eval->precision);
    mag_clear(tolerance);
    if (integrand.has_failed)
        value->kind = RY_VALUE_UNKNOWN;
    ry_value_settle(eval, value);
}

void ry_evaluate_integral(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    struct ry_value from;
    struct ry_value to;

    value->kind = RY_VALUE_UNKNOWN;
    if (node->count != 3 || eval->needs_analytic ||
        eval->precision > LARGEST_QUADRATURE_PRECISION ||
        !ry_spend(eval, value, QUADRATURE_SETUP_WORK))
        return;
    ry_value_init(&from);
    ry_value_init(&to);
    ry_evaluate(eval, node->items[1], &from);
    ry_evaluate(eval, node->items[2], &to);
    if (ry_value_prepare_ball(eval, &from, RY_EFFORT_ARITHMETIC) &&
        ry_value_prepare_ball(eval, &to, RY_EFFORT_ARITHMETIC) &&
        !ry_is_too_large_for_functions(eval, from.ball) &&
        !ry_is_too_large_for_functions(eval, to.ball))
        integrate(eval, node, from.ball, to.ball, value);
    ry_value_clear(&from);
    ry_value_clear(&to);
}
