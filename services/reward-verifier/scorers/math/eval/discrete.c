/* The functions of integers: rounding, divisibility and counting. */
#include "reward-verifier/scorers/math/eval/operations.h"

enum {
    LARGEST_EXACT_FACTORIAL = 20000,
    LONGEST_FALLING_PRODUCT = 64,
    ROUNDABLE_EXPONENT_BITS = 16
};

/* Arb rounds by shifting the ball's ends into integers, and aborts if either exponent is huge, as
 * it is for a very small midpoint or radius too. */
static bool is_roundable(const struct ry_eval *eval, const struct ry_value *value)
{
    arb_srcptr real = acb_realref(value->ball);

    return value->kind == RY_VALUE_BALL && !eval->needs_analytic && acb_is_real(value->ball) &&
           acb_is_finite(value->ball) && !ry_is_too_large_for_functions(eval, value->ball) &&
           fmpz_bits(ARF_EXPREF(arb_midref(real))) <= ROUNDABLE_EXPONENT_BITS &&
           fmpz_bits(MAG_EXPREF(arb_radref(real))) <= ROUNDABLE_EXPONENT_BITS;
}

void ry_snap_to_integer(struct ry_eval *eval, struct ry_value *value)
{
    if (!is_roundable(eval, value) ||
        mag_cmp_2exp_si(arb_radref(acb_realref(value->ball)), -ry_agreement_bits(eval)) >= 0 ||
        !arb_get_unique_fmpz(fmpq_numref(value->exact), acb_realref(value->ball)))
        return;
    fmpz_one(fmpq_denref(value->exact));
    value->kind = RY_VALUE_EXACT;
}

static void take_floor(struct ry_eval *eval, struct ry_value *value)
{
    fmpz *top = fmpq_numref(value->exact);

    ry_snap_to_integer(eval, value);
    if (value->kind == RY_VALUE_EXACT) {
        if (!ry_spend(eval, value, 3 * ry_exact_work(ry_exact_bits(value->exact), false)))
            return;
        fmpz_fdiv_q(top, top, fmpq_denref(value->exact));
    } else if (is_roundable(eval, value)) {
        arb_floor(acb_realref(value->ball), acb_realref(value->ball), eval->precision);
        if (arb_get_unique_fmpz(top, acb_realref(value->ball)))
            value->kind = RY_VALUE_EXACT;
    } else if (value->kind == RY_VALUE_BALL) {
        ry_value_set_imprecise(value);
    }
    fmpz_one(fmpq_denref(value->exact));
}

static bool is_negative_integer(const struct ry_value *value)
{
    return ry_value_is_integer(value) && fmpq_sgn(value->exact) < 0;
}

static void take_factorial(struct ry_eval *eval, struct ry_value *value)
{
    slong n;

    ry_snap_to_integer(eval, value);
    if (is_negative_integer(value)) {
        value->kind = RY_VALUE_UNDEFINED;
    } else if (ry_value_get_small(value, LARGEST_EXACT_FACTORIAL, &n)) {
        if (ry_spend(eval, value, 2 * ry_exact_work(n * (slong)FLINT_BIT_COUNT((ulong)n), false)))
            fmpz_fac_ui(fmpq_numref(value->exact), (ulong)n);
    } else if (ry_value_prepare_ball(eval, value, RY_EFFORT_SPECIAL)) {
        acb_add_ui(value->ball, value->ball, 1, eval->precision);
        if (ry_is_too_large_for_functions(eval, value->ball))
            acb_indeterminate(value->ball);
        else
            acb_gamma(value->ball, value->ball, eval->precision);
        ry_value_settle(eval, value);
    }
}

static void take_double_factorial(struct ry_eval *eval, struct ry_value *value)
{
    slong n;

    if (!ry_value_get_small(value, LARGEST_EXACT_FACTORIAL, &n) || n < -1) {
        bool is_merely_large = value->kind == RY_VALUE_BALL ||
                               (ry_value_is_integer(value) && !is_negative_integer(value));

        value->kind = is_merely_large ? RY_VALUE_UNKNOWN : RY_VALUE_UNDEFINED;
        return;
    }
    if (!ry_spend(eval, value, 10 + n + n * n / 256))
        return;
    ry_value_set_integer(value, 1);
    for (; n > 1; n -= 2)
        fmpz_mul_si(fmpq_numref(value->exact), fmpq_numref(value->exact), n);
}

void ry_apply_discrete(struct ry_eval *eval, enum ry_function function, struct ry_value *value)
{
    switch (function) {
    case RY_FUNCTION_FLOOR:
        take_floor(eval, value);
        break;
    case RY_FUNCTION_CEILING:
        ry_negate(value);
        take_floor(eval, value);
        ry_negate(value);
        break;
    case RY_FUNCTION_FACTORIAL:
        take_factorial(eval, value);
        break;
    case RY_FUNCTION_DOUBLE_FACTORIAL:
        take_double_factorial(eval, value);
        break;
    default:
        value->kind = RY_VALUE_UNKNOWN;
    }
}

static void take_remainder(struct ry_eval *eval, struct ry_value *value,
                           const struct ry_value *modulus)
{
    struct ry_value multiple;

    ry_value_init(&multiple);
    ry_value_set(&multiple, value);
    ry_divide(eval, &multiple, modulus);
    take_floor(eval, &multiple);
    ry_multiply_value(eval, &multiple, modulus);
    ry_subtract_value(eval, value, &multiple);
    ry_value_clear(&multiple);
}

/* n (n-1) ... (n-k+1), which is a polynomial in any n. */
static void take_falling_product(struct ry_eval *eval, struct ry_value *value, slong k)
{
    struct ry_value factor;

    ry_value_init(&factor);
    ry_value_set(&factor, value);
    ry_value_set_integer(value, 1);
    for (slong i = 0; i < k; i++) {
        ry_multiply_value(eval, value, &factor);
        ry_apply_integer(eval, ry_add, &factor, -1);
    }
    ry_value_clear(&factor);
}

static void divide_by_factorial(struct ry_eval *eval, struct ry_value *value,
                                const struct ry_value *n)
{
    struct ry_value divisor;

    ry_value_init(&divisor);
    ry_value_set(&divisor, n);
    take_factorial(eval, &divisor);
    ry_divide(eval, value, &divisor);
    ry_value_clear(&divisor);
}

static void count_choices(struct ry_eval *eval, bool is_ordered, struct ry_value *value,
                          const struct ry_value *chosen)
{
    struct ry_value rest;
    slong n;
    slong k;

    ry_value_init(&rest);
    ry_value_set(&rest, value);
    ry_subtract_value(eval, &rest, chosen);
    if (is_negative_integer(value) && eval->is_real_only) {
        value->kind = RY_VALUE_UNDEFINED; /* The symmetry in k and n-k fails there. */
    } else if (is_negative_integer(chosen) ||
               (is_negative_integer(&rest) && ry_value_is_integer(value) &&
                !is_negative_integer(value))) {
        ry_value_set_integer(value, 0);
    } else if (ry_value_get_small(chosen, LONGEST_FALLING_PRODUCT, &k)) {
        take_falling_product(eval, value, k);
        if (!is_ordered)
            divide_by_factorial(eval, value, chosen);
    } else if (!is_ordered && ry_value_get_small(&rest, LONGEST_FALLING_PRODUCT, &k) && k >= 0) {
        take_falling_product(eval, value, k);
        divide_by_factorial(eval, value, &rest);
    } else if (!is_ordered && ry_value_get_small(value, LARGEST_EXACT_FACTORIAL, &n) && n >= 0 &&
               ry_value_get_small(chosen, n, &k)) {
        if (ry_spend(eval, value, 10 * n))
            fmpz_bin_uiui(fmpq_numref(value->exact), (ulong)n, (ulong)k);
    } else {
        take_factorial(eval, value);
        divide_by_factorial(eval, value, &rest);
        if (!is_ordered)
            divide_by_factorial(eval, value, chosen);
    }
    ry_value_clear(&rest);
}

static void take_divisibility(struct ry_eval *eval, enum ry_function function,
                              struct ry_value *value, const struct ry_value *other)
{
    fmpz *integer = fmpq_numref(value->exact);

    if (value->kind != RY_VALUE_EXACT || other->kind != RY_VALUE_EXACT) {
        value->kind = RY_VALUE_UNKNOWN;
        return;
    }
    slong bits = ry_exact_bits(value->exact) + ry_exact_bits(other->exact);

    if (!ry_value_is_integer(value) || !ry_value_is_integer(other))
        value->kind = RY_VALUE_UNDEFINED;
    else if (ry_spend(eval, value, ry_exact_work(bits, true)))
        (function == RY_FUNCTION_GCD ? fmpz_gcd : fmpz_lcm)(integer, integer,
                                                            fmpq_numref(other->exact));
}

void ry_apply_discrete_pair(struct ry_eval *eval, enum ry_function function, struct ry_value *value,
                            const struct ry_value *other)
{
    switch (function) {
    case RY_FUNCTION_MOD:
    case RY_FUNCTION_CONGRUENCE:
        take_remainder(eval, value, other);
        break;
    case RY_FUNCTION_GCD:
    case RY_FUNCTION_LCM:
        take_divisibility(eval, function, value, other);
        break;
    case RY_FUNCTION_BINOMIAL:
    case RY_FUNCTION_PERMUTATIONS:
        count_choices(eval, function == RY_FUNCTION_PERMUTATIONS, value, other);
        break;
    default:
        value->kind = RY_VALUE_UNKNOWN;
    }
}
