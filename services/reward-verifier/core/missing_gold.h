/* missing_gold.h: what a spreadsheet or a program writes where it has no value. */
#ifndef RY_VERIFIER_CORE_MISSING_GOLD_H
#define RY_VERIFIER_CORE_MISSING_GOLD_H

#include "common/base/text.h"

#define RY_MISSING_GOLD "the gold answer is empty or NaN, or a mark such as n/a or #VALUE!"

/* True for blank text too. False for a word that some question has as its answer: None, null, NA
 * (sodium), Nan, undefined. */
bool ry_gold_is_missing(struct ry_str gold);

/* Whether none of a row's acceptable answers is there. */
bool ry_golds_are_missing(const struct ry_str *golds, size_t count);

#endif
