/* slime_normal.h: the second of slime's two clean-ups of a math answer, which prepares it for
 * SymPy.
 *
 * Each result borrows from the text or the arena. */
#ifndef RY_VERIFIER_PROFILES_SLIME_NORMAL_H
#define RY_VERIFIER_PROFILES_SLIME_NORMAL_H

#include "common/base/arena.h"

/* Plain text in small letters, without units, spaces and braces. */
struct ry_str ry_slime_normal(struct ry_str text, struct ry_arena *arena);

/* Without a \text{ at the start and a } at the end, even if that closes something else. */
struct ry_str ry_slime_unwrapped(struct ry_str text);

/* Without the commas that group digits in threes. */
struct ry_str ry_slime_ungrouped(struct ry_str text, struct ry_arena *arena);

/* Whether it is a number within 1e-7 of an integer. */
bool ry_slime_is_integer(struct ry_str text, struct ry_arena *arena);

#endif
