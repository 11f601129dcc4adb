/* surroundings.h: what stands just outside a box or a stated value, and may contradict a gold that
 * the value alone matches. Results borrow from the response, or from `arena`. */
#ifndef RY_VERIFIER_MATH_EXTRACT_SURROUNDINGS_H
#define RY_VERIFIER_MATH_EXTRACT_SURROUNDINGS_H

#include "reward-verifier/scorers/math/extract/extract.h"

/* The "million" of "\boxed{5} million"; or empty. */
struct ry_str ry_scale_after(const struct ry_extraction *answer);

/* The rest of the answer's clause, if that is nothing but a unit; or empty. Without `with_rate`,
 * "hours per week" gives "hours". */
struct ry_str ry_unit_after(const struct ry_extraction *answer, bool with_rate);

/* Whether a word next to the answer is the opposite of one in `gold`, and none is that word. */
bool ry_says_opposite(const struct ry_extraction *answer, struct ry_str gold);

/* "(C) 36" for both "\boxed{C} 36" and "(C) \boxed{36}"; or empty. */
struct ry_str ry_whole_option(const struct ry_extraction *answer, struct ry_arena *arena);

/* "20 + 30 = 42" for "20 + 30 = \boxed{42}", where the sides beside the box hold only numbers; or
 * empty. */
struct ry_str ry_whole_chain(const struct ry_extraction *answer, struct ry_arena *arena);

/* False if the working or the prompt speaks of bases, moduli, rounding or a defined operation. */
bool ry_links_are_exact(const struct ry_extraction *answer, struct ry_str prompt);

#endif
