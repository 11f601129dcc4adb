/* strip_prompt.h: for trainers that send prompt and response as one text. */
#ifndef RY_VERIFIER_CORE_STRIP_PROMPT_H
#define RY_VERIFIER_CORE_STRIP_PROMPT_H

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/rows/row.h"

/* Narrows the row's response to what follows its prompt, less any end tokens. Fails where the
 * prompt's end cannot be found, as an example in it could be taken for the answer. */
bool ry_strip_prompt(struct ry_row *row, struct ry_arena *arena, struct ry_error *error);

#endif
