/* list.h: the reward functions that --rewards names. */
#ifndef RY_VERIFIER_FUNCTIONS_LIST_H
#define RY_VERIFIER_FUNCTIONS_LIST_H

#include "common/base/arena.h"
#include "common/base/error.h"

enum { RY_MOST_FUNCTIONS = 64 };

struct ry_reward_function {
    const char *scorer;
    const char *file;
    const char *name;

    /* The index of the first function in the same folder. Those share workers; others do not, as
     * each folder may have its own utils.py. */
    size_t folder;
};

struct ry_function_list {
    struct ry_reward_function items[RY_MOST_FUNCTIONS];
    size_t count;
};

/* Reads [NAME=]FILE[:FUNCTION],... The text of the result lives in `arena`. */
bool ry_function_list_read(struct ry_function_list *list, struct ry_str text,
                           struct ry_arena *arena, struct ry_error *error);

#endif
