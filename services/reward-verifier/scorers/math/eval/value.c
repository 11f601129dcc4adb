#include "reward-verifier/scorers/math/eval/value.h"

/* Far above any precision, and far below overflow. */
static const slong LARGEST_SPAN = 1 << 24;

void ry_value_init(struct ry_value *value)
{
    value->kind = RY_VALUE_EXACT;
    fmpq_init(value->exact);
    acb_init(value->ball);
}

void ry_value_clear(struct ry_value *value)
{
    fmpq_clear(value->exact);
    acb_clear(value->ball);
}

void ry_value_set(struct ry_value *value, const struct ry_value *other)
{
    value->kind = other->kind;
    if (other->kind == RY_VALUE_BALL)
        acb_set(value->ball, other->ball);
    else
        fmpq_set(value->exact, other->exact);
}

void ry_value_set_integer(struct ry_value *value, slong integer)
{
    value->kind = RY_VALUE_EXACT;
    fmpq_set_si(value->exact, integer, 1);
}

void ry_value_set_imprecise(struct ry_value *value)
{
    value->kind = RY_VALUE_BALL;
    acb_indeterminate(value->ball);
}

bool ry_value_get_small(const struct ry_value *value, slong limit, slong *integer)
{
    if (!ry_value_is_integer(value) || !fmpz_fits_si(fmpq_numref(value->exact)))
        return false;
    *integer = fmpz_get_si(fmpq_numref(value->exact));
    return *integer >= -limit && *integer <= limit;
}

slong ry_exact_bits(const fmpq_t exact)
{
    return (slong)(fmpz_bits(fmpq_numref(exact)) + fmpz_bits(fmpq_denref(exact)));
}

enum ry_sign ry_value_sign(const struct ry_value *value)
{
    if (value->kind == RY_VALUE_EXACT || value->kind == RY_VALUE_INFINITE)
        return (enum ry_sign)fmpq_sgn(value->exact);
    if (value->kind != RY_VALUE_BALL || !acb_is_real(value->ball))
        return RY_SIGN_UNCLEAR;
    if (arb_is_positive(acb_realref(value->ball)))
        return RY_SIGN_POSITIVE;
    return arb_is_negative(acb_realref(value->ball)) ? RY_SIGN_NEGATIVE : RY_SIGN_UNCLEAR;
}

bool ry_spend(struct ry_eval *eval, struct ry_value *value, int64_t work)
{
    if (work > *eval->work_left) {
        value->kind = RY_VALUE_UNKNOWN;
        return false;
    }
    *eval->work_left -= work;
    return true;
}

/* Multiplication takes about limbs^1.5. */
static int64_t multiplication_work(slong bits)
{
    ulong limbs = (ulong)bits / 64 + 1;

    return (int64_t)(limbs * n_sqrt(limbs));
}

int64_t ry_exact_work(slong bits, bool is_fraction)
{
    if (bits < 62)
        return is_fraction ? 10 : 2;
    return is_fraction ? 30 + bits / 4 + 2 * multiplication_work(bits)
                       : 10 + multiplication_work(bits) / 6;
}

int64_t ry_ball_work(const struct ry_eval *eval, enum ry_effort effort)
{
    int64_t limbs = eval->precision / 64 + 1;

    if (effort == RY_EFFORT_ARITHMETIC)
        return 15 + multiplication_work(eval->precision) / 2;
    return effort == RY_EFFORT_ELEMENTARY ? 120 + 2 * limbs * limbs : 1000 + 50 * limbs * limbs;
}

static void note_bits(struct ry_eval *eval, slong bits)
{
    eval->span = FLINT_MAX(eval->span, FLINT_MIN(bits, LARGEST_SPAN));
}

bool ry_value_prepare_ball(struct ry_eval *eval, struct ry_value *value, enum ry_effort effort)
{
    if (value->kind == RY_VALUE_INFINITE)
        value->kind = RY_VALUE_UNKNOWN;
    if (!ry_value_is_number(value) || !ry_spend(eval, value, ry_ball_work(eval, effort)))
        return false;
    if (value->kind == RY_VALUE_EXACT) {
        note_bits(eval, (slong)fmpq_height_bits(value->exact));
        acb_set_fmpq(value->ball, value->exact, eval->precision);
        value->kind = RY_VALUE_BALL;
    }
    return true;
}

bool ry_value_absorb_failure(struct ry_value *value, const struct ry_value *other)
{
    if (ry_value_is_number(value) && ry_value_is_number(other))
        return false;
    value->kind = value->kind == RY_VALUE_UNDEFINED || other->kind == RY_VALUE_UNDEFINED
                      ? RY_VALUE_UNDEFINED
                      : RY_VALUE_UNKNOWN;
    return true;
}

slong ry_agreement_bits(const struct ry_eval *eval)
{
    return 64 + eval->input_bits + 3 * eval->span;
}

void ry_snap_to_zero(const struct ry_eval *eval, acb_t ball)
{
    arb_ptr parts[] = {acb_realref(ball), acb_imagref(ball)};

    for (size_t i = 0; i < 2; i++)
        if (arb_is_finite(parts[i]) && arb_contains_zero(parts[i]) &&
            mag_cmp_2exp_si(arb_radref(parts[i]), -ry_agreement_bits(eval)) < 0)
            arb_zero(parts[i]);
}

static void note_magnitude(struct ry_eval *eval, const arb_t part)
{
    if (arb_contains_zero(part))
        return;
    const fmpz *exponent = ARF_EXPREF(arb_midref(part));

    note_bits(eval, fmpz_bits(exponent) > 30 ? LARGEST_SPAN : FLINT_ABS(fmpz_get_si(exponent)));
}

void ry_value_settle(struct ry_eval *eval, struct ry_value *value)
{
    if (value->kind != RY_VALUE_BALL || !acb_is_finite(value->ball))
        return;
    note_magnitude(eval, acb_realref(value->ball));
    note_magnitude(eval, acb_imagref(value->ball));
    ry_snap_to_zero(eval, value->ball);
    if (acb_is_zero(value->ball))
        ry_value_set_integer(value, 0);
    else if (eval->is_real_only && !arb_contains_zero(acb_imagref(value->ball)))
        value->kind = RY_VALUE_UNDEFINED;
}
