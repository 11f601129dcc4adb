/* rivals.h: whether a value that "or" sets beside an answer is a second answer. */
#ifndef RY_VERIFIER_MATH_EXTRACT_RIVALS_H
#define RY_VERIFIER_MATH_EXTRACT_RIVALS_H

#include "common/base/arena.h"

/* A value, and the text from its end on. */
struct ry_offer {
    struct ry_str value;
    struct ry_str after;
};

/* False where "or" means "that is": in "2x = 24, or x = 12" and "1/4, or 25 percent". False too for
 * a root that the words after the pair, `rest`, turn down. Values that are simply equal collapse
 * later, when they are compared. */
bool ry_is_rival(struct ry_offer other, struct ry_offer answer, struct ry_str rest,
                 struct ry_arena *arena);

#endif
