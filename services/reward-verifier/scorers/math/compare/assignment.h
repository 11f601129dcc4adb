/* assignment.h: a chain of equalities as what it names and what it comes to. */
#ifndef RY_VERIFIER_MATH_COMPARE_ASSIGNMENT_H
#define RY_VERIFIER_MATH_COMPARE_ASSIGNMENT_H

#include "reward-verifier/scorers/math/tree/node.h"

struct ry_assignment {
    const struct ry_node *name; /* x, f(x), "area" or (x, y); NULL for none. */
    const struct ry_node *value;
};

/* Whether the node is a relation whose links are all = or ≈. */
bool ry_is_equality(const struct ry_node *node);

/* The side that a chain means: its last, or the exact number before "≈ decimal". */
const struct ry_node *ry_chain_result(const struct ry_node *chain);

/* `x = 5`, `5 = x`, `S = 3·4 = 12` and `3·4 = 12` have a value, and so has
 * `√(1+x) ≈ 1 + x/2`. A general equation has none, and
 * anything that is no relation is its own. */
struct ry_assignment ry_assignment_of(const struct ry_node *node);

/* (x, y) = (1, 2) as the list x = 1, y = 2. NULL for anything else. */
const struct ry_node *ry_split_assignment(struct ry_arena *arena, const struct ry_node *node);

#endif
