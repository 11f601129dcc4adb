/* like_terms.h: which terms or factors of a tree could be combined. */
#ifndef RY_VERIFIER_MATH_TREE_LIKE_TERMS_H
#define RY_VERIFIER_MATH_TREE_LIKE_TERMS_H

#include "reward-verifier/scorers/math/tree/node.h"

enum { RY_MOST_SHAPES = 256 };

/* A shape is a hash that is equal for items that could be combined. Zero is the empty set. */
struct ry_shapes {
    uint64_t items[RY_MOST_SHAPES];
    size_t count;
    bool has_repeat; /* Or more were added than fit. */
};

bool ry_shapes_have(const struct ry_shapes *shapes, uint64_t shape);
void ry_shapes_add(struct ry_shapes *shapes, uint64_t shape);

/* Of a term without its coefficient; 0 for a plain number. */
uint64_t ry_term_shape(const struct ry_node *term);

bool ry_has_like_terms(const struct ry_node *sum);

/* Whether like terms in a variable stand on both sides of an equation. */
bool ry_has_like_terms_across(const struct ry_node *equation);

bool ry_is_square_root_of_integer(const struct ry_node *node, int *radicand);

/* As the square root of 8 has. */
bool ry_has_square_factor(const struct ry_node *root);

#endif
