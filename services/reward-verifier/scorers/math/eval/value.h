/* value.h: numbers in three tiers, and the work that may be spent on them.
 *
 * A rational is a pair of machine words until it outgrows them, then a pair of GMP integers
 * (FLINT's fmpq does both). Past RY_MAX_EXACT_BITS, or when irrational, a number is an Arb ball
 * that is certain to contain it. GMP aborts on a zero divisor or a huge result, so every operation
 * checks its operands first. */
#ifndef RY_VERIFIER_MATH_EVAL_VALUE_H
#define RY_VERIFIER_MATH_EVAL_VALUE_H

#include "common/base/text.h"
#include "reward-verifier/scorers/math/eval/arb.h"

enum { RY_MAX_EXACT_BITS = 1 << 18 };

enum ry_value_kind {
    RY_VALUE_EXACT,
    RY_VALUE_BALL,      /* Perhaps too wide to tell anything; more precision may help. */
    RY_VALUE_INFINITE,  /* Its sign is in `exact`. */
    RY_VALUE_UNKNOWN,   /* Beyond our means or the budget. */
    RY_VALUE_UNDEFINED, /* 1/0, or not real where only real values count. */
};

struct ry_value {
    enum ry_value_kind kind;
    fmpq_t exact;
    acb_t ball;
};

struct ry_binding {
    struct ry_str name;
    const struct ry_value *value;
    const struct ry_binding *outer;
};

/* How to read notation that has two meanings. */
struct ry_conventions {
    bool log_is_natural;
    bool ignores_percent;
    bool ignores_degrees;
};

/* One evaluation at one precision. */
struct ry_eval {
    int64_t *work_left; /* In units of about ten nanoseconds. Shared by the whole row. */
    slong precision;
    slong input_bits; /* The size of the numbers as written. */
    slong span;       /* The most bits seen so far in a number's magnitude or height. */
    bool is_real_only;
    bool needs_analytic; /* For quadrature: a ball across a branch cut must give no result. */
    struct ry_conventions conventions;
    const struct ry_binding *bindings;
};

enum ry_effort { RY_EFFORT_ARITHMETIC, RY_EFFORT_ELEMENTARY, RY_EFFORT_SPECIAL };

enum ry_sign { RY_SIGN_NEGATIVE = -1, RY_SIGN_ZERO, RY_SIGN_POSITIVE, RY_SIGN_UNCLEAR };

/* A new value is exactly zero. */
void ry_value_init(struct ry_value *value);
void ry_value_clear(struct ry_value *value);
void ry_value_set(struct ry_value *value, const struct ry_value *other);
void ry_value_set_integer(struct ry_value *value, slong integer);

/* A ball that says nothing, as a request for more precision. */
void ry_value_set_imprecise(struct ry_value *value);

static inline bool ry_value_is_number(const struct ry_value *value)
{
    return value->kind <= RY_VALUE_BALL;
}

static inline bool ry_value_is_integer(const struct ry_value *value)
{
    return value->kind == RY_VALUE_EXACT && fmpz_is_one(fmpq_denref(value->exact));
}

static inline bool ry_value_is_zero(const struct ry_value *value)
{
    return value->kind == RY_VALUE_EXACT && fmpq_is_zero(value->exact);
}

/* An exact integer from -limit to limit. */
bool ry_value_get_small(const struct ry_value *value, slong limit, slong *integer);

slong ry_exact_bits(const fmpq_t exact);

/* Unclear for a ball that contains zero or is not real, and for what is no number. */
enum ry_sign ry_value_sign(const struct ry_value *value);

/* Spends work. When too little is left, spends none, makes `value` unknown and returns false. */
bool ry_spend(struct ry_eval *eval, struct ry_value *value, int64_t work);

/* What GMP needs to multiply integers of this many bits in all, or to reduce such a fraction. */
int64_t ry_exact_work(slong bits, bool is_fraction);
int64_t ry_ball_work(const struct ry_eval *eval, enum ry_effort effort);

/* Makes a number a ball, and pays for one operation on it. False if it is no ball after that. */
bool ry_value_prepare_ball(struct ry_eval *eval, struct ry_value *value, enum ry_effort effort);

/* If either is no number, gives `value` the worse kind and returns true. */
bool ry_value_absorb_failure(struct ry_value *value, const struct ry_value *other);

/* Two numbers that agree to this many bits agree far beyond the size of their inputs. */
slong ry_agreement_bits(const struct ry_eval *eval);

/* Sets each part of the ball to zero if it agrees with zero to ry_agreement_bits. This is the one
 * step that is a judgement and not a proof. */
void ry_snap_to_zero(const struct ry_eval *eval, acb_t ball);

/* Ends every operation on a ball: snaps it, notes its magnitude, and applies `is_real_only`. */
void ry_value_settle(struct ry_eval *eval, struct ry_value *value);

#endif
