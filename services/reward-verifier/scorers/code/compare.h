/* compare.h: whether a program printed or returned what was expected. A tolerance is absolute, or
 * relative to an expected number above 1; it never applies between two whole numbers. */
#ifndef RY_VERIFIER_CODE_COMPARE_H
#define RY_VERIFIER_CODE_COMPARE_H

#include "common/json/json_scan.h"

/* Ignores the kind of line ending, and white space at the end of a line or of the text. With a
 * tolerance, lines are compared word by word. */
bool ry_same_output(struct ry_str output, struct ry_str expected, double tolerance);

/* By the rules of verl's prime_code. */
bool ry_same_output_for_verl(struct ry_str output, struct ry_str expected);

/* Both are JSON, and equal as the Python values that they stand for. */
bool ry_same_value(struct ry_str value, struct ry_str expected, double tolerance,
                   struct ry_arena *arena);

#endif
