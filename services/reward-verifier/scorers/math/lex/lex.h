/* lex.h: an answer's text as tokens, without its fonts, spacing and math delimiters. */
#ifndef RY_VERIFIER_MATH_LEX_LEX_H
#define RY_VERIFIER_MATH_LEX_LEX_H

#include "common/base/arena.h"
#include "reward-verifier/scorers/math/lex/token.h"

struct ry_tokens {
    const struct ry_token *items; /* `count` of them, and then RY_TOKEN_END. */
    size_t count;
    unsigned other_readings; /* The reading flags that would give other tokens. */
};

/* Any text has tokens; what is not understood is RY_TOKEN_UNKNOWN. They borrow from `text` and
 * `arena`. `flags` are enum ry_reading_flag. Fails only when the arena does. */
bool ry_lex(struct ry_str text, unsigned flags, struct ry_arena *arena, struct ry_tokens *tokens);

/* One spelling for all texts that differ only in layout, or in the case of words. */
struct ry_str ry_normal_text(const struct ry_tokens *tokens, struct ry_arena *arena);

#endif
