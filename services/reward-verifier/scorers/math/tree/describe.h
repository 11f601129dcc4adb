/* describe.h: a tree in plain notation, to show a person how an answer was read. */
#ifndef RY_VERIFIER_MATH_TREE_DESCRIBE_H
#define RY_VERIFIER_MATH_TREE_DESCRIBE_H

#include "common/base/buffer.h"
#include "reward-verifier/scorers/math/tree/node.h"

/* What sort of answer it is: "number", "equation", "matrix". */
const char *ry_describe_sort(const struct ry_node *node);

/* Every nested operation is put in parentheses, so the grouping is plain to see. */
void ry_describe(struct ry_buffer *out, const struct ry_node *node);

#endif
