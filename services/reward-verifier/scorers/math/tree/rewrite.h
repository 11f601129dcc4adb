/* rewrite.h: new trees from old. Each returns NULL as the constructors of node.h do. */
#ifndef RY_VERIFIER_MATH_TREE_REWRITE_H
#define RY_VERIFIER_MATH_TREE_REWRITE_H

#include "reward-verifier/scorers/math/tree/node.h"

typedef const struct ry_node *ry_rewriter(const struct ry_node *node, void *context);

/* `node` with each item replaced, in order; `node` itself if none changed. */
const struct ry_node *ry_map_items(struct ry_arena *arena, const struct ry_node *node,
                                   ry_rewriter *rewrite, void *context);

/* Replaces the free occurrences of a symbol. */
const struct ry_node *ry_substitute(struct ry_arena *arena, const struct ry_node *node,
                                    struct ry_str name, const struct ry_node *replacement);

/* Turns whatever holds a ± into the list of its values. Signs vary together where a ∓ says so, and
 * independently otherwise. */
const struct ry_node *ry_expand_signs(struct ry_arena *arena, const struct ry_node *node);

/* Carries out arithmetic on matrices and vectors, leaving matrices of scalar expressions. What has
 * no such meaning, like the product of two intervals, stays as it is. */
const struct ry_node *ry_expand_matrices(struct ry_arena *arena, const struct ry_node *node);

#endif
