/* evaluate.h: the value of a scalar tree. Anything else is unknown. */
#ifndef RY_VERIFIER_MATH_EVAL_EVALUATE_H
#define RY_VERIFIER_MATH_EVAL_EVALUATE_H

#include "reward-verifier/scorers/math/eval/operations.h"

/* `value` must be initialised, and is overwritten. */
void ry_evaluate(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);

/* The parts of ry_evaluate, for the kinds of node that they name. */
void ry_evaluate_literal(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);
void ry_evaluate_cases(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);
void ry_evaluate_series(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);
void ry_evaluate_integral(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);
void ry_evaluate_limit(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value);
void ry_evaluate_derivative(struct ry_eval *eval, const struct ry_node *node,
                            struct ry_value *value);

#endif
