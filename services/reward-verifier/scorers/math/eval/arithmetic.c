#include "reward-verifier/scorers/math/eval/operations.h"

enum { LARGEST_EXACT_ROOT = 1000 };

typedef void exact_operation(fmpq_t result, const fmpq_t a, const fmpq_t b);
typedef void ball_operation(acb_t result, const acb_t a, const acb_t b, slong precision);

void ry_negate(struct ry_value *value)
{
    if (value->kind == RY_VALUE_BALL)
        acb_neg(value->ball, value->ball);
    else
        fmpq_neg(value->exact, value->exact);
}

static void combine_balls(struct ry_eval *eval, struct ry_value *value,
                          const struct ry_value *other, ball_operation *operation,
                          enum ry_effort effort)
{
    struct ry_value operand;

    ry_value_init(&operand);
    ry_value_set(&operand, other);
    if (!ry_value_prepare_ball(eval, &operand, RY_EFFORT_ARITHMETIC))
        value->kind = RY_VALUE_UNKNOWN;
    else if (ry_value_prepare_ball(eval, value, effort))
        operation(value->ball, value->ball, operand.ball, eval->precision);
    ry_value_settle(eval, value);
    ry_value_clear(&operand);
}

static void combine(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other,
                    exact_operation *exact, ball_operation *ball)
{
    if (ry_value_absorb_failure(value, other))
        return;
    if (value->kind == RY_VALUE_EXACT && other->kind == RY_VALUE_EXACT) {
        slong bits = ry_exact_bits(value->exact) + ry_exact_bits(other->exact);
        bool is_fraction =
            exact == fmpq_div || !ry_value_is_integer(value) || !ry_value_is_integer(other);
        bool only_adds = !is_fraction && exact != fmpq_mul;

        if (only_adds || bits <= RY_MAX_EXACT_BITS) {
            if (ry_spend(eval, value,
                         only_adds ? 2 + bits / 512 : ry_exact_work(bits, is_fraction)))
                exact(value->exact, value->exact, other->exact);
            return;
        }
    }
    combine_balls(eval, value, other, ball, RY_EFFORT_ARITHMETIC);
}

void ry_add(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other)
{
    combine(eval, value, other, fmpq_add, acb_add);
}

void ry_subtract_value(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other)
{
    combine(eval, value, other, fmpq_sub, acb_sub);
}

void ry_multiply_value(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other)
{
    combine(eval, value, other, fmpq_mul, acb_mul);
}

void ry_divide(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other)
{
    if (ry_value_is_zero(other))
        value->kind = RY_VALUE_UNDEFINED;
    else
        combine(eval, value, other, fmpq_div, acb_div);
}

void ry_apply_integer(struct ry_eval *eval, ry_operation *operation, struct ry_value *value,
                      slong integer)
{
    struct ry_value operand;

    ry_value_init(&operand);
    ry_value_set_integer(&operand, integer);
    operation(eval, value, &operand);
    ry_value_clear(&operand);
}

enum ry_sign ry_compare_values(struct ry_eval *eval, const struct ry_value *a,
                               const struct ry_value *b)
{
    struct ry_value difference;

    if (a->kind > RY_VALUE_INFINITE || b->kind > RY_VALUE_INFINITE)
        return RY_SIGN_UNCLEAR;
    if (a->kind == RY_VALUE_INFINITE || b->kind == RY_VALUE_INFINITE) {
        int gap = (a->kind == RY_VALUE_INFINITE ? fmpq_sgn(a->exact) : 0) -
                  (b->kind == RY_VALUE_INFINITE ? fmpq_sgn(b->exact) : 0);

        return (enum ry_sign)((gap > 0) - (gap < 0));
    }
    ry_value_init(&difference);
    ry_value_set(&difference, a);
    ry_subtract_value(eval, &difference, b);
    enum ry_sign sign = ry_value_sign(&difference);

    ry_value_clear(&difference);
    return sign;
}

bool ry_is_too_large_for_functions(const struct ry_eval *eval, const acb_t ball)
{
    mag_t size;

    mag_init(size);
    acb_get_mag(size, ball);
    bool is_too_large = mag_cmp_2exp_si(size, eval->precision / 2) > 0;

    mag_clear(size);
    return is_too_large;
}

static bool take_exact_root(fmpz_t integer, slong index)
{
    fmpz_t root;
    fmpz_t power;

    fmpz_init(root);
    fmpz_init(power);
    fmpz_root(root, integer, index);
    fmpz_pow_ui(power, root, (ulong)index);
    bool is_exact = fmpz_equal(power, integer);

    fmpz_swap(integer, root);
    fmpz_clear(root);
    fmpz_clear(power);
    return is_exact;
}

/* For a positive base. False, with nothing changed, if the power is irrational or too large. */
static bool raise_exactly(struct ry_eval *eval, struct ry_value *value, const fmpq_t exponent)
{
    if (fmpz_bits(fmpq_numref(exponent)) > 30 ||
        fmpz_cmp_si(fmpq_denref(exponent), LARGEST_EXACT_ROOT) > 0)
        return false;
    slong power = fmpz_get_si(fmpq_numref(exponent));
    slong index = fmpz_get_si(fmpq_denref(exponent));
    slong base_bits = ry_exact_bits(value->exact) - 1;
    slong bits = base_bits * FLINT_ABS(power) / index;
    fmpq_t base;

    if (bits > RY_MAX_EXACT_BITS)
        return false;
    if (!ry_spend(eval, value,
                  ry_exact_work(bits, false) + (index > 1) * 4 * ry_exact_work(base_bits, false)))
        return true;
    fmpq_init(base);
    fmpq_set(base, value->exact);
    bool is_rational = index == 1 || (take_exact_root(fmpq_numref(base), index) &&
                                      take_exact_root(fmpq_denref(base), index));

    if (is_rational)
        fmpq_pow_si(value->exact, base, power);
    fmpq_clear(base);
    return is_rational;
}

/* A ball holds any power of two exactly, however large. */
static bool raise_power_of_two(struct ry_eval *eval, struct ry_value *value,
                               const struct ry_value *exponent)
{
    const fmpz *top = fmpq_numref(value->exact);
    const fmpz *bottom = fmpq_denref(value->exact);
    fmpz_t shift;

    if (!ry_value_is_integer(exponent) || fmpz_val2(top) + 1 != fmpz_bits(top) ||
        fmpz_val2(bottom) + 1 != fmpz_bits(bottom))
        return false;
    fmpz_init(shift);
    fmpz_mul_si(shift, fmpq_numref(exponent->exact),
                (slong)fmpz_bits(top) - (slong)fmpz_bits(bottom));
    value->kind = RY_VALUE_BALL;
    acb_one(value->ball);
    acb_mul_2exp_fmpz(value->ball, value->ball, shift);
    fmpz_clear(shift);
    ry_value_settle(eval, value);
    return true;
}

static void power_on_one_branch(acb_t result, const acb_t base, const acb_t exponent,
                                slong precision)
{
    acb_pow_analytic(result, base, exponent, 1, precision);
}

static void raise_ball(struct ry_eval *eval, struct ry_value *value,
                       const struct ry_value *exponent)
{
    slong small;
    bool is_too_large =
        exponent->kind == RY_VALUE_BALL
            ? ry_is_too_large_for_functions(eval, exponent->ball)
            : (slong)fmpz_bits(fmpq_numref(exponent->exact)) >
                  (slong)fmpz_bits(fmpq_denref(exponent->exact)) + eval->precision / 2;
    bool is_cheap = ry_value_get_small(exponent, 16, &small);

    if (is_too_large) {
        ry_value_set_imprecise(value);
        return;
    }
    if (exponent->kind == RY_VALUE_EXACT && fmpz_is_one(fmpq_numref(exponent->exact)) &&
        fmpz_equal_si(fmpq_denref(exponent->exact), 2))
        is_cheap = true; /* Arb takes a square root. */
    /* Anything else may take a logarithm and then an exponential. */
    if (is_cheap || ry_spend(eval, value, ry_ball_work(eval, RY_EFFORT_ELEMENTARY)))
        combine_balls(eval, value, exponent, eval->needs_analytic ? power_on_one_branch : acb_pow,
                      is_cheap ? RY_EFFORT_ARITHMETIC : RY_EFFORT_ELEMENTARY);
}

static void raise_zero(struct ry_value *value, const struct ry_value *exponent)
{
    enum ry_sign sign = ry_value_sign(exponent);

    if (sign == RY_SIGN_ZERO)
        ry_value_set_integer(value, 1);
    else if (sign != RY_SIGN_POSITIVE)
        value->kind = sign == RY_SIGN_NEGATIVE ? RY_VALUE_UNDEFINED : RY_VALUE_UNKNOWN;
}

void ry_raise(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other)
{
    if (ry_value_absorb_failure(value, other))
        return;
    enum ry_sign sign = ry_value_sign(value);
    bool is_rational_power = other->kind == RY_VALUE_EXACT;

    if (sign == RY_SIGN_ZERO) {
        raise_zero(value, other);
    } else if (sign == RY_SIGN_NEGATIVE && is_rational_power &&
               fmpz_is_odd(fmpq_denref(other->exact))) {
        ry_negate(value);
        ry_raise(eval, value, other);
        if (fmpz_is_odd(fmpq_numref(other->exact)))
            ry_negate(value);
    } else if (sign == RY_SIGN_NEGATIVE && is_rational_power && eval->is_real_only) {
        value->kind = RY_VALUE_UNDEFINED;
    } else if (value->kind != RY_VALUE_EXACT || sign == RY_SIGN_NEGATIVE ||
               !(fmpq_is_one(value->exact) ||
                 (is_rational_power && raise_exactly(eval, value, other->exact)) ||
                 raise_power_of_two(eval, value, other))) {
        raise_ball(eval, value, other);
    }
}
