/* end_tokens.h: marks such as <|im_end|>, which some trainers leave in a response. */
#ifndef RY_VERIFIER_END_TOKENS_H
#define RY_VERIFIER_END_TOKENS_H

#include "common/text.h"

/* The size of the one at `at`, or 0. */
size_t ry_special_token_size(struct ry_str text, size_t at);

/* Also trims white space from both ends. */
struct ry_str ry_without_end_tokens(struct ry_str text);

#endif
