/* option_remarks.h: whether what follows an option's letter is its text, or takes it back.
 *
 * The tokens must have the letter before them, and end with RY_TOKEN_END at or after `count`. */
#ifndef RY_VERIFIER_MATH_PARSE_OPTION_REMARKS_H
#define RY_VERIFIER_MATH_PARSE_OPTION_REMARKS_H

#include "reward-verifier/scorers/math/lex/token.h"

/* "(A) is out" and "B. No wait, C", but not "(C) is not affected" or "(D) Wrong, Wrong". */
bool ry_turns_option_down(const struct ry_token *text, size_t count);

/* Whether a capital from A to J stands alone, as the C of "B, or else C" does. */
bool ry_has_lone_capital(const struct ry_token *text, size_t count);

#endif
