/* reading.h: one side of a pair, lexed and, where it can be, parsed. */
#ifndef RY_VERIFIER_MATH_READING_H
#define RY_VERIFIER_MATH_READING_H

#include "reward-verifier/scorers/math/parse/parse.h"

enum { RY_MAX_ANSWER_SIZE = 32 * 1024 };

/* Borrows from its text and from the arena that it was read with. */
struct ry_reading {
    struct ry_str text;
    unsigned flags; /* enum ry_reading_flag */
    struct ry_tokens tokens;
    const struct ry_node *tree; /* NULL if it is only text. */
    struct ry_parse_failure failure;
};

/* A text above RY_MAX_ANSWER_SIZE has no tokens, and fails as past a limit. */
struct ry_reading ry_read_math(struct ry_str text, unsigned flags, struct ry_arena *arena);

#endif
