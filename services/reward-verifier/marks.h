/* marks.h: what a chat template leaves in a response, such as </think> and <|im_end|>. */
#ifndef RY_VERIFIER_MARKS_H
#define RY_VERIFIER_MARKS_H

#include "common/text.h"

/* The size of the special token at `at`, or 0. */
size_t ry_special_token_size(struct ry_str text, size_t at);

/* Also trims white space from both ends. */
struct ry_str ry_without_end_tokens(struct ry_str text);

/* What follows the last </think>; all of the text if there is none. */
struct ry_str ry_after_thinking(struct ry_str text);

#endif
