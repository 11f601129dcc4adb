/* math_cleanup.h: the clean-up of an answer that came with the MATH data set. */
#ifndef RY_VERIFIER_PROFILES_MATH_CLEANUP_H
#define RY_VERIFIER_PROFILES_MATH_CLEANUP_H

#include "common/base/arena.h"

/* Borrows from the text or the arena. NULL data where the original raises an exception.
 * `percent_sign` is removed before \% is: the copies of the original spell it differently. */
struct ry_str ry_math_cleanup(struct ry_str text, const char *percent_sign, struct ry_arena *arena);

#endif
