/* tail_words.h: whether the words after a value only say what it counts. */
#ifndef RY_VERIFIER_MATH_PARSE_TAIL_WORDS_H
#define RY_VERIFIER_MATH_PARSE_TAIL_WORDS_H

#include "reward-verifier/scorers/math/lex/token.h"

/* Whether the word may change or hedge the value before it. `is_first` is for the first word after
 * the value and its units, unless that is in brackets. The token must be in an array that ends with
 * RY_TOKEN_END. */
bool ry_word_changes_value(const struct ry_token *word, bool is_first);

#endif
