/* The elementary functions. */
#include "reward-verifier/scorers/math/eval/operations.h"

typedef void ball_function(acb_t result, const acb_t argument, slong precision);

enum shape { PLAIN, OF_RECIPROCAL };

/* Quotients are left to ry_divide, which knows a pole when it meets one. */
static const struct elementary {
    ball_function *top;
    ball_function *bottom;
    enum shape shape;
} elementary[RY_FUNCTION_LN + 1] = {
    [RY_FUNCTION_SIN] = {acb_sin, NULL, PLAIN},
    [RY_FUNCTION_COS] = {acb_cos, NULL, PLAIN},
    [RY_FUNCTION_TAN] = {acb_sin, acb_cos, PLAIN},
    [RY_FUNCTION_COT] = {acb_cos, acb_sin, PLAIN},
    [RY_FUNCTION_SEC] = {NULL, acb_cos, PLAIN},
    [RY_FUNCTION_CSC] = {NULL, acb_sin, PLAIN},
    [RY_FUNCTION_ASIN] = {acb_asin, NULL, PLAIN},
    [RY_FUNCTION_ACOS] = {acb_acos, NULL, PLAIN},
    [RY_FUNCTION_ATAN] = {acb_atan, NULL, PLAIN},
    [RY_FUNCTION_ACOT] = {acb_atan, NULL, OF_RECIPROCAL},
    [RY_FUNCTION_ASEC] = {acb_acos, NULL, OF_RECIPROCAL},
    [RY_FUNCTION_ACSC] = {acb_asin, NULL, OF_RECIPROCAL},
    [RY_FUNCTION_SINH] = {acb_sinh, NULL, PLAIN},
    [RY_FUNCTION_COSH] = {acb_cosh, NULL, PLAIN},
    [RY_FUNCTION_TANH] = {acb_sinh, acb_cosh, PLAIN},
    [RY_FUNCTION_COTH] = {acb_cosh, acb_sinh, PLAIN},
    [RY_FUNCTION_SECH] = {NULL, acb_cosh, PLAIN},
    [RY_FUNCTION_CSCH] = {NULL, acb_sinh, PLAIN},
    [RY_FUNCTION_ASINH] = {acb_asinh, NULL, PLAIN},
    [RY_FUNCTION_ACOSH] = {acb_acosh, NULL, PLAIN},
    [RY_FUNCTION_ATANH] = {acb_atanh, NULL, PLAIN},
    [RY_FUNCTION_EXP] = {acb_exp, NULL, PLAIN},
    [RY_FUNCTION_LN] = {acb_log, NULL, PLAIN},
};

static bool is_inside_unit_circle(const acb_t ball)
{
    mag_t size;

    mag_init(size);
    acb_get_mag(size, ball);
    bool is_inside = mag_cmp_2exp_si(size, 0) < 0;

    mag_clear(size);
    return is_inside;
}

static bool may_touch_branch_cut(ball_function *function, const acb_t ball)
{
    if (function == acb_log)
        return arb_contains_zero(acb_imagref(ball)) && !arb_is_positive(acb_realref(ball));
    if (function == acb_atan || function == acb_asinh)
        return arb_contains_zero(acb_realref(ball)) && !is_inside_unit_circle(ball);
    if (function == acb_asin || function == acb_acos || function == acb_atanh)
        return arb_contains_zero(acb_imagref(ball)) && !is_inside_unit_circle(ball);
    return function == acb_acosh;
}

static void apply_ball(struct ry_eval *eval, ball_function *function, struct ry_value *value)
{
    if (!function) {
        ry_value_set_integer(value, 1);
        return;
    }
    if (!ry_value_prepare_ball(eval, value, RY_EFFORT_ELEMENTARY))
        return;
    if ((function != acb_log && ry_is_too_large_for_functions(eval, value->ball)) ||
        (eval->needs_analytic && may_touch_branch_cut(function, value->ball)))
        acb_indeterminate(value->ball);
    else if (acb_is_real(value->ball) ||
             ry_spend(eval, value, 3 * ry_ball_work(eval, RY_EFFORT_ELEMENTARY)))
        function(value->ball, value->ball, eval->precision);
    ry_value_settle(eval, value);
}

static void take_reciprocal(struct ry_eval *eval, struct ry_value *value)
{
    ry_apply_integer(eval, ry_raise, value, -1);
}

static void apply_elementary(struct ry_eval *eval, enum ry_function function,
                             struct ry_value *value)
{
    const struct elementary *form = &elementary[function];
    struct ry_value bottom;
    slong unit;

    if (form->shape == OF_RECIPROCAL)
        take_reciprocal(eval, value);
    /* These have branch points at 1 and -1, which a ball around them would straddle. */
    if (form->top == acb_asin || form->top == acb_acos || form->top == acb_acosh)
        ry_snap_to_integer(eval, value);
    if ((function == RY_FUNCTION_LN && ry_value_is_zero(value)) ||
        (function == RY_FUNCTION_ATANH && ry_value_get_small(value, 1, &unit) && unit)) {
        value->kind = RY_VALUE_UNDEFINED;
        return;
    }
    ry_value_init(&bottom);
    ry_value_set(&bottom, value);
    apply_ball(eval, form->top, value);
    if (form->bottom) {
        apply_ball(eval, form->bottom, &bottom);
        ry_divide(eval, value, &bottom);
    }
    ry_value_clear(&bottom);
}

static void take_logarithm(struct ry_eval *eval, struct ry_value *value,
                           const struct ry_value *base)
{
    struct ry_value divisor;

    ry_value_init(&divisor);
    ry_value_set(&divisor, base);
    apply_elementary(eval, RY_FUNCTION_LN, value);
    apply_elementary(eval, RY_FUNCTION_LN, &divisor);
    ry_divide(eval, value, &divisor);
    ry_snap_to_integer(eval, value);
    ry_value_clear(&divisor);
}

/* The parts of a complex number, none of which is analytic. */
static void take_part(struct ry_eval *eval, enum ry_function function, struct ry_value *value)
{
    if (!ry_value_prepare_ball(eval, value, RY_EFFORT_ARITHMETIC))
        return;
    if (function == RY_FUNCTION_ABS && eval->needs_analytic) {
        acb_real_abs(value->ball, value->ball, 1, eval->precision);
    } else if (eval->needs_analytic) {
        acb_indeterminate(value->ball);
    } else if (function == RY_FUNCTION_CONJUGATE) {
        acb_conj(value->ball, value->ball);
    } else {
        if (function == RY_FUNCTION_ABS)
            acb_abs(acb_realref(value->ball), value->ball, eval->precision);
        else if (function == RY_FUNCTION_IMAGINARY_PART)
            arb_set(acb_realref(value->ball), acb_imagref(value->ball));
        arb_zero(acb_imagref(value->ball));
    }
    ry_value_settle(eval, value);
}

static void take_gamma(struct ry_eval *eval, struct ry_value *value)
{
    ry_apply_integer(eval, ry_add, value, -1);
    ry_apply_discrete(eval, RY_FUNCTION_FACTORIAL, value);
}

void ry_apply(struct ry_eval *eval, enum ry_function function, struct ry_value *value)
{
    enum ry_sign sign = ry_value_sign(value);

    if (value->kind == RY_VALUE_INFINITE)
        value->kind = RY_VALUE_UNKNOWN;
    if (!ry_value_is_number(value))
        return;
    if (function == RY_FUNCTION_NORM)
        function = RY_FUNCTION_ABS;
    if (function == RY_FUNCTION_LOG)
        function = eval->conventions.log_is_natural ? RY_FUNCTION_LN : RY_FUNCTION_LG;

    if (function <= RY_FUNCTION_LN)
        apply_elementary(eval, function, value);
    else if (function == RY_FUNCTION_LG)
        ry_apply_integer(eval, take_logarithm, value, 10);
    else if (function == RY_FUNCTION_ABS && value->kind == RY_VALUE_EXACT)
        fmpq_abs(value->exact, value->exact);
    else if (function == RY_FUNCTION_SIGN && sign != RY_SIGN_UNCLEAR)
        ry_value_set_integer(value, sign);
    else if (function == RY_FUNCTION_SIGN)
        ry_value_set_imprecise(value);
    else if (function <= RY_FUNCTION_CONJUGATE)
        take_part(eval, function, value);
    else if (function == RY_FUNCTION_GAMMA)
        take_gamma(eval, value);
    else
        ry_apply_discrete(eval, function, value);
}

void ry_apply_pair(struct ry_eval *eval, enum ry_function function, struct ry_value *value,
                   const struct ry_value *other)
{
    if (ry_value_absorb_failure(value, other))
        return;
    if (function == RY_FUNCTION_LOG) {
        take_logarithm(eval, value, other);
    } else if (function == RY_FUNCTION_MIN || function == RY_FUNCTION_MAX) {
        enum ry_sign order = ry_compare_values(eval, value, other);

        if (order == RY_SIGN_UNCLEAR)
            ry_value_set_imprecise(value);
        else if ((order == RY_SIGN_POSITIVE) == (function == RY_FUNCTION_MIN))
            ry_value_set(value, other);
    } else {
        ry_apply_discrete_pair(eval, function, value, other);
    }
}
