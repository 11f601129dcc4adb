/* operations.h: arithmetic and functions on values. Each replaces its first operand with the
 * result, exact wherever that is known to be rational and small enough. */
#ifndef RY_VERIFIER_MATH_EVAL_OPERATIONS_H
#define RY_VERIFIER_MATH_EVAL_OPERATIONS_H

#include "reward-verifier/scorers/math/eval/value.h"
#include "reward-verifier/scorers/math/tree/node.h"

typedef void ry_operation(struct ry_eval *eval, struct ry_value *value,
                          const struct ry_value *other);

void ry_negate(struct ry_value *value);
void ry_add(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other);
void ry_subtract_value(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other);
void ry_multiply_value(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other);
void ry_divide(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other);

/* A negative base has real odd roots; any other power of it takes the principal branch. */
void ry_raise(struct ry_eval *eval, struct ry_value *value, const struct ry_value *other);

void ry_apply_integer(struct ry_eval *eval, ry_operation *operation, struct ry_value *value,
                      slong integer);

/* The sign of a - b. */
enum ry_sign ry_compare_values(struct ry_eval *eval, const struct ry_value *a,
                               const struct ry_value *b);

/* A function of one argument. */
void ry_apply(struct ry_eval *eval, enum ry_function function, struct ry_value *value);

/* A function of two arguments, or one step of a function of many. */
void ry_apply_pair(struct ry_eval *eval, enum ry_function function, struct ry_value *value,
                   const struct ry_value *other);

/* Those of the two above that are about integers: from RY_FUNCTION_FLOOR on. */
void ry_apply_discrete(struct ry_eval *eval, enum ry_function function, struct ry_value *value);
void ry_apply_discrete_pair(struct ry_eval *eval, enum ry_function function, struct ry_value *value,
                            const struct ry_value *other);

/* Makes a ball exact if it agrees with an integer to ry_agreement_bits. */
void ry_snap_to_integer(struct ry_eval *eval, struct ry_value *value);

/* Whether the ball is so large that a function of it would take long and tell nothing. */
bool ry_is_too_large_for_functions(const struct ry_eval *eval, const acb_t ball);

#endif
