/* prompt_text.h: a row's prompt as one text. */
#ifndef RY_VERIFIER_CORE_PROMPT_TEXT_H
#define RY_VERIFIER_CORE_PROMPT_TEXT_H

#include "common/base/arena.h"

/* `json` is a string or chat messages; where there are several, each follows its role. Empty for
 * token ids. The text borrows from `json` or `arena`. */
struct ry_str ry_prompt_text(struct ry_str json, struct ry_arena *arena);

#endif
