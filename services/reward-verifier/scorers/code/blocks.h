/* blocks.h: finds the blocks of Python in a response. harness_assembly.py makes one program of
 * them. */
#ifndef RY_VERIFIER_CODE_BLOCKS_H
#define RY_VERIFIER_CODE_BLOCKS_H

#include "common/base/arena.h"

enum { RY_MOST_CODE_BLOCKS = 64 };

/* In order. Of a response that has more, the last ones. */
struct ry_code_blocks {
    struct ry_str texts[RY_MOST_CODE_BLOCKS];
    struct ry_str leads[RY_MOST_CODE_BLOCKS]; /* What stands between each and the one before. */
    size_t count;
};

/* False if there is none. The blocks borrow from `reply` and `arena`. Where the `prompt` defines
 * something, a block may be only a function's body. */
bool ry_find_code(struct ry_str reply, struct ry_str prompt, struct ry_arena *arena,
                  struct ry_code_blocks *blocks);

/* The end of a prompt that may be code; empty if it neither defines nor imports anything. */
struct ry_str ry_prompt_code(struct ry_str prompt);

#endif
