/* clauses.h: the punctuation and the values in the text after an answer. Results borrow from it. */
#ifndef RY_VERIFIER_MATH_EXTRACT_CLAUSES_H
#define RY_VERIFIER_MATH_EXTRACT_CLAUSES_H

#include "common/base/text.h"

/* Whether a sentence, or the text, ends at `at`. */
bool ry_is_stop(struct ry_str text, size_t at);

/* Whether anything that parts two clauses is at `at`; and whether it is one outside ASCII. */
bool ry_is_comma(struct ry_str text, size_t at);
bool ry_is_dash(struct ry_str text, size_t at);

/* The next byte that may be a stop or a comma, or the end of the text. */
size_t ry_next_punctuation(struct ry_str text, size_t at);

/* Steps over space, the ends of formulas, emphasis, fonts and closing tags. */
size_t ry_after_decoration(struct ry_str text, size_t at);

/* Where what follows a value starts, past its unit. */
size_t ry_after_unit(struct ry_str text, size_t at);

/* Whether the word at `at` is an option's letter: "B." and "A is", but not "A cat" or "I". */
bool ry_is_label_at(struct ry_str text, size_t at, struct ry_str word);

/* The letter, if the text starts as "(option B)" or ", which is choice B" does; else empty. */
struct ry_str ry_option_named_by(struct ry_str text);

/* The value or option that starts at `at`; empty if none does. */
struct ry_str ry_value_at(struct ry_str text, size_t at);

/* Where the answer ends, if it is written again at `at`; else 0. */
size_t ry_end_of_repeat(struct ry_str text, size_t at, struct ry_str answer);

/* Whether the values before these two texts are in different units, as in "2 hours, or 120
 * minutes", so that neither is an alternative to the other. */
bool ry_counts_another_unit(struct ry_str after_one, struct ry_str after_other);

#endif
