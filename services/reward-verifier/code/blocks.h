/* blocks.h: finds the Python program in a response. */
#ifndef RY_VERIFIER_BLOCKS_H
#define RY_VERIFIER_BLOCKS_H

#include "common/arena.h"

/* What is known of the program that the tests need. */
struct ry_code_wish {
    bool needs_definition;
    struct ry_str name; /* Of that definition; empty if it is not known. */
    bool may_continue;  /* The prompt is code, so the response may be only a function's body. */
};

/* Returns NULL, or why there is none, as a static text. `code` borrows from the other two. */
const char *ry_find_code(struct ry_str response, struct ry_code_wish wish, struct ry_arena *arena,
                         struct ry_str *code);

/* The end of a prompt that a response might continue as code; empty if it defines nothing. */
struct ry_str ry_prompt_code(struct ry_str prompt);

#endif
