#include "reward-verifier/scorers/math/compare/order.h"

#include "reward-verifier/scorers/math/eval/evaluate.h"

enum {
    FIRST_PRECISION = 192,
    LAST_PRECISION = 8192,
    LAST_PRECISION_AT_POINT = 1024, /* A point that needs more is skipped; there are others. */
    GUARD_BITS = 64,
    BITS_PER_DIGIT = 4,
    SETUP_WORK = 20,
};

struct bound_point {
    struct ry_value values[RY_MAX_VARIABLES];
    struct ry_binding bindings[RY_MAX_VARIABLES];
    size_t count;
};

static const struct ry_binding *bind(struct bound_point *bound, const struct ry_point *point)
{
    const struct ry_binding *innermost = NULL;

    bound->count = point ? point->points->variable_count : 0;
    for (size_t i = 0; i < bound->count; i++) {
        ry_value_init(&bound->values[i]);
        fmpq_set_si(bound->values[i].exact, point->values[i].top, (ulong)point->values[i].bottom);
        bound->bindings[i] =
            (struct ry_binding){point->points->variables[i], &bound->values[i], innermost};
        innermost = &bound->bindings[i];
    }
    return innermost;
}

static enum ry_order order_of_exact(struct ry_eval *eval, struct ry_value *a,
                                    const struct ry_value *b)
{
    if (fmpq_equal(a->exact, b->exact))
        return RY_ORDER_SAME;
    if (!ry_spend(eval, a, ry_exact_work(ry_exact_bits(a->exact) + ry_exact_bits(b->exact), false)))
        return RY_ORDER_APART;
    return fmpq_cmp(a->exact, b->exact) < 0 ? RY_ORDER_LESS : RY_ORDER_GREATER;
}

/* Leaves a ball in `a` if it is unknown only for want of precision. */
static enum ry_order order_of(struct ry_eval *eval, struct ry_value *a, const struct ry_value *b)
{
    if (a->kind == RY_VALUE_UNDEFINED)
        return b->kind == RY_VALUE_UNDEFINED ? RY_ORDER_BOTH_UNDEFINED : RY_ORDER_FIRST_UNDEFINED;
    if (b->kind == RY_VALUE_UNDEFINED)
        return RY_ORDER_SECOND_UNDEFINED;
    if (a->kind == RY_VALUE_EXACT && b->kind == RY_VALUE_EXACT)
        return order_of_exact(eval, a, b);
    enum ry_sign sign;

    if (a->kind == RY_VALUE_INFINITE || b->kind == RY_VALUE_INFINITE) {
        sign = ry_compare_values(eval, a, b);
        a->kind = RY_VALUE_UNKNOWN;
    } else {
        /* Only the two sides have to be real, and they have been checked. */
        eval->is_real_only = false;
        ry_subtract_value(eval, a, b);
        sign = ry_value_sign(a);
    }
    if (sign != RY_SIGN_UNCLEAR)
        return (enum ry_order)(RY_ORDER_SAME + sign);
    return a->kind == RY_VALUE_BALL && acb_is_finite(a->ball) && !acb_contains_zero(a->ball)
               ? RY_ORDER_APART
               : RY_ORDER_UNKNOWN;
}

enum ry_order ry_order_at(struct ry_comparison *comparison, const struct ry_point *point,
                          const struct ry_node *a, const struct ry_node *b, bool *is_exact)
{
    struct bound_point bound;
    struct ry_value first;
    struct ry_value second;
    enum ry_order order = RY_ORDER_UNKNOWN;

    if (!a || !b)
        return order;
    struct ry_eval eval = {
        .work_left = comparison->work_left,
        .precision = FIRST_PRECISION,
        .conventions = comparison->conventions,
        .bindings = bind(&bound, point),
    };

    /* Many digits can be chosen to come close to a constant, but not to a value at an unknown
     * point. */
    if (!bound.count)
        eval.input_bits = BITS_PER_DIGIT * ((slong)a->digits + b->digits);
    slong last_precision = bound.count ? LAST_PRECISION_AT_POINT : LAST_PRECISION;

    ry_value_init(&first);
    ry_value_init(&second);
    while (ry_charge(comparison, SETUP_WORK + 10 * (int64_t)bound.count)) {
        eval.is_real_only = bound.count && !((a->traits | b->traits) & RY_HAS_I);
        ry_evaluate(&eval, a, &first);
        ry_evaluate(&eval, b, &second);
        if (is_exact)
            *is_exact = first.kind == RY_VALUE_EXACT && second.kind == RY_VALUE_EXACT;
        order = order_of(&eval, &first, &second);
        if (order != RY_ORDER_UNKNOWN || first.kind != RY_VALUE_BALL ||
            eval.precision == last_precision)
            break;
        slong wanted = ry_agreement_bits(&eval) + eval.span + GUARD_BITS;

        /* Where agreement is out of reach, the two may still come apart on the way. */
        if (wanted <= eval.precision || wanted > last_precision)
            wanted = (wanted > last_precision ? 4 : 2) * eval.precision;
        eval.precision = FLINT_MIN(wanted, last_precision);
    }
    ry_value_clear(&first);
    ry_value_clear(&second);
    for (size_t i = 0; i < bound.count; i++)
        ry_value_clear(&bound.values[i]);
    return order;
}

bool ry_rational_value(struct ry_comparison *comparison, const struct ry_node *a, fmpq *value)
{
    struct ry_eval eval = {.work_left = comparison->work_left,
                           .precision = 2 * (slong)FIRST_PRECISION};
    struct ry_value result;

    ry_value_init(&result);
    ry_evaluate(&eval, a, &result);
    ry_snap_to_integer(&eval, &result);
    bool is_rational = result.kind == RY_VALUE_EXACT;

    if (is_rational && value)
        fmpq_set(value, result.exact);
    ry_value_clear(&result);
    return is_rational;
}
