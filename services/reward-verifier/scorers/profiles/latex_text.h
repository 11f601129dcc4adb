/* latex_text.h: LaTeX as the plain text that pylatexenc makes of it, for the commands of answers.
 *
 * Arguments get no parentheses, so \frac{a+b}{2} is a+b/2, and a root loses its index. */
#ifndef RY_VERIFIER_PROFILES_LATEX_TEXT_H
#define RY_VERIFIER_PROFILES_LATEX_TEXT_H

#include "common/base/arena.h"

/* In the arena. NULL data where an argument is missing, or groups are over 64 deep. */
struct ry_str ry_latex_text(struct ry_str latex, struct ry_arena *arena);

#endif
