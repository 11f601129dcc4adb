/* parse.h: tokens to a tree. All of the answer must parse, or none of it counts. */
#ifndef RY_VERIFIER_MATH_PARSE_PARSE_H
#define RY_VERIFIER_MATH_PARSE_PARSE_H

#include "reward-verifier/scorers/math/lex/lex.h"
#include "reward-verifier/scorers/math/tree/node.h"

enum { RY_MAX_PARSED_TOKENS = 4096, RY_MAX_NESTING = 48 };

struct ry_parse_failure {
    const char *problem;
    size_t token;
    bool is_limit; /* It may be good mathematics, only too large. */
};

/* `flags` are enum ry_reading_flag. The tree borrows from the tokens' text and from `arena`. NULL
 * sets `failure`. */
const struct ry_node *ry_parse(const struct ry_tokens *tokens, unsigned flags,
                               struct ry_arena *arena, struct ry_parse_failure *failure);

#endif
