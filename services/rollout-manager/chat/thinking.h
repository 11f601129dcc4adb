/* thinking.h: where a model's thinking lies in a text. Nothing here allocates. */
#ifndef RY_MANAGER_CHAT_THINKING_H
#define RY_MANAGER_CHAT_THINKING_H

#include "common/base/text.h"

struct ry_thinking {
    bool is_found;
    bool is_closed;
    struct ry_str inside; /* Without the marks. */
    struct ry_str after;  /* All of the text if none is found. */
};

/* The thinking that `text` starts with, after any space. `opened` is the family that the prompt has
 * left open, or 0. */
struct ry_thinking ry_leading_thinking(struct ry_str text, int opened);

/* The family of the thinking that starts at `at`, or 0. */
int ry_thinking_family_at(struct ry_str text, size_t at);

#endif
