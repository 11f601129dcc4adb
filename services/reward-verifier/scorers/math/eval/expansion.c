#include "reward-verifier/scorers/math/eval/expansion.h"

enum { LARGEST_ORDER = 10000, LARGEST_PRECISION = 1024, WORK_PER_TERM = 40 };

typedef void series_function(acb_poly_t result, const acb_poly_t argument, slong terms,
                             slong precision);

void ry_expansion_init(struct ry_expansion *expansion)
{
    acb_poly_init(expansion->terms);
    expansion->order = 0;
    expansion->known = RY_EXPANSION_TERMS;
}

void ry_expansion_clear(struct ry_expansion *expansion)
{
    acb_poly_clear(expansion->terms);
}

static void copy(struct ry_expansion *to, const struct ry_expansion *from)
{
    acb_poly_set(to->terms, from->terms);
    to->order = from->order;
    to->known = from->known;
}

/* Ends every operation: pays for it, and moves leading zeros into the order. */
static bool normalise(struct ry_eval *eval, struct ry_expansion *series)
{
    struct ry_value term;
    slong zeros = 0;

    ry_value_init(&term);
    acb_poly_truncate(series->terms, series->known);
    for (; zeros < series->known; zeros++) {
        term.kind = RY_VALUE_BALL;
        acb_poly_get_coeff_acb(term.ball, series->terms, zeros);
        ry_value_settle(eval, &term);
        if (!ry_value_is_zero(&term))
            break;
    }
    acb_poly_shift_right(series->terms, series->terms, zeros);
    series->order += zeros;
    series->known -= zeros;
    bool is_valid = term.kind != RY_VALUE_UNDEFINED && FLINT_ABS(series->order) <= LARGEST_ORDER &&
                    ry_spend(eval, &term, WORK_PER_TERM * ry_ball_work(eval, RY_EFFORT_ARITHMETIC));

    ry_value_clear(&term);
    return is_valid;
}

static bool set_constant(struct ry_eval *eval, struct ry_value *value, struct ry_expansion *series)
{
    if (eval->precision > LARGEST_PRECISION ||
        !ry_value_prepare_ball(eval, value, RY_EFFORT_ARITHMETIC))
        return false;
    acb_poly_set_acb(series->terms, value->ball);
    series->order = 0;
    series->known = RY_EXPANSION_TERMS;
    return true;
}

bool ry_approach_target(struct ry_approach *approach, const struct ry_value *target, int side)
{
    struct ry_value start;

    ry_value_init(&start);
    ry_value_set(&start, target);
    if (target->kind == RY_VALUE_INFINITE)
        start.kind = RY_VALUE_EXACT;
    bool is_number = set_constant(approach->eval, &start, &approach->series);

    ry_value_clear(&start);
    if (target->kind == RY_VALUE_INFINITE)
        approach->series.order = -1;
    else
        acb_poly_set_coeff_si(approach->series.terms, 1, side);
    return is_number && normalise(approach->eval, &approach->series);
}

/* Writes the same series with a lower order, and so with leading zeros. */
static void lower_order(struct ry_expansion *series, slong order)
{
    slong shift = FLINT_MIN(series->order - order, RY_EXPANSION_TERMS);

    acb_poly_shift_left(series->terms, series->terms, shift);
    series->known = FLINT_MIN(series->known + shift, RY_EXPANSION_TERMS);
    series->order = order;
}

static bool combine(struct ry_eval *eval, enum ry_node_kind kind, struct ry_expansion *a,
                    struct ry_expansion *b)
{
    if (kind == RY_NODE_SUM) {
        slong order = FLINT_MIN(a->order, b->order);

        lower_order(a, order);
        lower_order(b, order);
    }
    a->known = FLINT_MIN(a->known, b->known);
    if (kind == RY_NODE_SUM) {
        acb_poly_add(a->terms, a->terms, b->terms, eval->precision);
    } else if (kind == RY_NODE_PRODUCT) {
        a->order += b->order;
        acb_poly_mullow(a->terms, a->terms, b->terms, a->known, eval->precision);
    } else {
        if (!b->known)
            return false;
        a->order -= b->order;
        acb_poly_div_series(a->terms, a->terms, b->terms, a->known, eval->precision);
    }
    return normalise(eval, a);
}

static bool is_moderate(const struct ry_eval *eval, const struct ry_expansion *series)
{
    return acb_poly_length(series->terms) == 0 ||
           !ry_is_too_large_for_functions(eval, series->terms->coeffs);
}

static bool apply(struct ry_eval *eval, series_function *function, struct ry_expansion *series)
{
    if (series->order < 0 ||
        (function == acb_poly_log_series && (series->order > 0 || !series->known)))
        return false;
    lower_order(series, 0);
    if (!series->known || !is_moderate(eval, series))
        return false;
    *eval->work_left -= FLINT_MIN(*eval->work_left, 4 * ry_ball_work(eval, RY_EFFORT_ELEMENTARY));
    function(series->terms, series->terms, series->known, eval->precision);
    return normalise(eval, series);
}

static bool raise_to_rational(struct ry_eval *eval, struct ry_expansion *series,
                              const fmpq_t exponent)
{
    if (ry_exact_bits(exponent) > 24 || !series->known)
        return false;
    slong order = series->order * fmpz_get_si(fmpq_numref(exponent));
    slong index = fmpz_get_si(fmpq_denref(exponent));
    bool is_odd_root = index % 2 && arb_is_negative(acb_realref(series->terms->coeffs));
    acb_t power;

    if (order % index)
        return false;
    acb_init(power);
    acb_set_fmpq(power, exponent, eval->precision);
    if (is_odd_root)
        acb_poly_neg(series->terms, series->terms);
    *eval->work_left -= FLINT_MIN(*eval->work_left, 8 * ry_ball_work(eval, RY_EFFORT_ELEMENTARY));
    acb_poly_pow_acb_series(series->terms, series->terms, power, series->known, eval->precision);
    if (is_odd_root && fmpz_is_odd(fmpq_numref(exponent)))
        acb_poly_neg(series->terms, series->terms);
    acb_clear(power);
    series->order = order / index;
    return normalise(eval, series);
}

static bool expand_power(const struct ry_approach *approach, const struct ry_node *node,
                         struct ry_expansion *result)
{
    struct ry_eval *eval = approach->eval;
    bool is_root = node->kind == RY_NODE_ROOT;
    struct ry_expansion factor;
    struct ry_value exponent;
    bool is_found = ry_expand(approach, node->items[0], result);

    ry_value_init(&exponent);
    ry_expansion_init(&factor);
    exponent.kind = RY_VALUE_UNKNOWN;
    if (!ry_node_mentions(node->items[1], approach->variable))
        ry_evaluate(eval, node->items[1], &exponent);
    if (is_root)
        ry_apply_integer(eval, ry_raise, &exponent, -1);
    if (exponent.kind == RY_VALUE_EXACT)
        is_found = is_found && raise_to_rational(eval, result, exponent.exact);
    else
        is_found = is_found && ry_expand(approach, node->items[1], &factor) &&
                   apply(eval, acb_poly_log_series, result) &&
                   combine(eval, is_root ? RY_NODE_QUOTIENT : RY_NODE_PRODUCT, result, &factor) &&
                   apply(eval, acb_poly_exp_series, result);
    ry_expansion_clear(&factor);
    ry_value_clear(&exponent);
    return is_found;
}

static void one_series(acb_poly_t result, const acb_poly_t argument, slong terms, slong precision)
{
    (void)argument, (void)terms, (void)precision;
    acb_poly_one(result);
}

/* The series of sin and cos in FLINT 3.1 keep only 53 bits, so these come from sinh and cosh. */
static void rotated_series(acb_poly_t result, const acb_poly_t argument, slong terms,
                           slong precision, bool is_sine)
{
    bool is_real = true;

    acb_poly_set(result, argument);
    for (slong i = 0; i < result->length; i++) {
        is_real &= acb_is_real(result->coeffs + i);
        acb_mul_onei(result->coeffs + i, result->coeffs + i);
    }
    (is_sine ? acb_poly_sinh_series : acb_poly_cosh_series)(result, result, terms, precision);
    for (slong i = 0; i < result->length; i++) {
        if (is_sine)
            acb_div_onei(result->coeffs + i, result->coeffs + i);
        if (is_real)
            arb_zero(acb_imagref(result->coeffs + i));
    }
}

static void sine_series(acb_poly_t result, const acb_poly_t argument, slong terms, slong precision)
{
    rotated_series(result, argument, terms, precision, true);
}

static void cosine_series(acb_poly_t result, const acb_poly_t argument, slong terms,
                          slong precision)
{
    rotated_series(result, argument, terms, precision, false);
}

static void arcsine_series(acb_poly_t result, const acb_poly_t argument, slong terms,
                           slong precision)
{
    acb_poly_t cosine;

    acb_poly_init(cosine);
    acb_poly_mullow(cosine, argument, argument, terms, precision);
    acb_poly_neg(cosine, cosine);
    acb_poly_add_si(cosine, cosine, 1, precision);
    acb_poly_sqrt_series(cosine, cosine, terms, precision);
    acb_poly_div_series(result, argument, cosine, terms, precision);
    acb_poly_atan_series(result, result, terms, precision);
    acb_poly_clear(cosine);
}

static bool expand_function(const struct ry_approach *approach, const struct ry_node *node,
                            struct ry_expansion *result)
{
    static series_function *const quotients[RY_FUNCTION_COUNT][2] = {
        [RY_FUNCTION_SIN] = {sine_series, one_series},
        [RY_FUNCTION_COS] = {cosine_series, one_series},
        [RY_FUNCTION_TAN] = {sine_series, cosine_series},
        [RY_FUNCTION_COT] = {cosine_series, sine_series},
        [RY_FUNCTION_SEC] = {one_series, cosine_series},
        [RY_FUNCTION_CSC] = {one_series, sine_series},
        [RY_FUNCTION_ASIN] = {arcsine_series, one_series},
        [RY_FUNCTION_ATAN] = {acb_poly_atan_series, one_series},
        [RY_FUNCTION_SINH] = {acb_poly_sinh_series, one_series},
        [RY_FUNCTION_COSH] = {acb_poly_cosh_series, one_series},
        [RY_FUNCTION_TANH] = {acb_poly_sinh_series, acb_poly_cosh_series},
        [RY_FUNCTION_EXP] = {acb_poly_exp_series, one_series},
        [RY_FUNCTION_LN] = {acb_poly_log_series, one_series},
    };
    series_function *const *quotient = quotients[node->detail];
    struct ry_expansion bottom;

    if (!ry_expand(approach, node->items[0], result))
        return false;
    if (node->detail == RY_FUNCTION_ABS && result->known && acb_is_real(result->terms->coeffs)) {
        if (arb_is_negative(acb_realref(result->terms->coeffs)))
            acb_poly_neg(result->terms, result->terms);
        return !acb_contains_zero(result->terms->coeffs);
    }
    if (!quotient[0])
        return false;
    ry_expansion_init(&bottom);
    copy(&bottom, result);
    bool is_found = apply(approach->eval, quotient[0], result) &&
                    apply(approach->eval, quotient[1], &bottom) &&
                    combine(approach->eval, RY_NODE_QUOTIENT, result, &bottom);

    ry_expansion_clear(&bottom);
    return is_found;
}

static bool expand_arithmetic(const struct ry_approach *approach, const struct ry_node *node,
                              struct ry_expansion *result)
{
    struct ry_expansion operand;
    bool is_found = ry_expand(approach, node->items[0], result);

    ry_expansion_init(&operand);
    for (size_t i = 1; is_found && i < node->count; i++)
        is_found = ry_expand(approach, node->items[i], &operand) &&
                   combine(approach->eval, node->kind, result, &operand);
    ry_expansion_clear(&operand);
    if (node->kind == RY_NODE_NEGATION)
        acb_poly_neg(result->terms, result->terms);
    return is_found;
}

bool ry_expand(const struct ry_approach *approach, const struct ry_node *node,
               struct ry_expansion *result)
{
    struct ry_value constant;

    if (*approach->eval->work_left < node->size)
        return false;
    *approach->eval->work_left -= node->size;
    if (!ry_node_mentions(node, approach->variable)) {
        ry_value_init(&constant);
        ry_evaluate(approach->eval, node, &constant);
        bool is_number = set_constant(approach->eval, &constant, result);

        ry_value_clear(&constant);
        return is_number && normalise(approach->eval, result);
    }
    switch (node->kind) {
    case RY_NODE_SYMBOL:
        copy(result, &approach->series);
        return true;
    case RY_NODE_SUM:
    case RY_NODE_NEGATION:
    case RY_NODE_PRODUCT:
    case RY_NODE_QUOTIENT:
        return expand_arithmetic(approach, node, result);
    case RY_NODE_POWER:
    case RY_NODE_ROOT:
        return expand_power(approach, node, result);
    case RY_NODE_FUNCTION:
        return expand_function(approach, node, result);
    default:
        return false;
    }
}
