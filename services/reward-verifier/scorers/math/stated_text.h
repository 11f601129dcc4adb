/* stated_text.h: an answer that is the gold's own words, which need no reading as mathematics. */
#ifndef RY_VERIFIER_MATH_STATED_TEXT_H
#define RY_VERIFIER_MATH_STATED_TEXT_H

#include "common/rows/row.h"

/* Whether the text is one of the row's golds, but for white space, a last period, a \text around
 * the gold, and the case of words. */
bool ry_states_a_gold(const struct ry_row *row, struct ry_str stated);

#endif
