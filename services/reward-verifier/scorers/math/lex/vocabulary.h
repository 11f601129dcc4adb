/* vocabulary.h: every command, symbol and name that the lexer knows. */
#ifndef RY_VERIFIER_MATH_LEX_VOCABULARY_H
#define RY_VERIFIER_MATH_LEX_VOCABULARY_H

#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/lex/token.h"

/* The row's kind is an enum ry_token_kind. A name such as "sin" also serves for "\sin". NULL for
 * what is unknown. */
const struct ry_lexicon_row *ry_vocabulary_find(struct ry_str spelling);

/* The row's kind is an enum ry_environment. */
const struct ry_lexicon_row *ry_environment_find(struct ry_str name);

#endif
