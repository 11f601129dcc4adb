/* chat_marks.h: the marks that the model families' chat templates put in a text, such as </think>
 * and <|im_end|>. Nothing here allocates. */
#ifndef RY_SCORING_CHAT_MARKS_H
#define RY_SCORING_CHAT_MARKS_H

#include "common/base/text.h"

enum { RY_LONGEST_MARK = 80 };

enum ry_mark_kind {
    RY_MARK_NONE,
    RY_MARK_THINK_START,
    RY_MARK_THINK_END,
    RY_MARK_TEXT_END,
    RY_MARK_TURN_END, /* Or the start of a turn that is not the assistant's. */
    RY_MARK_ASSISTANT,
    RY_MARK_BOX_START,
    RY_MARK_BOX_END,
    RY_MARK_OTHER, /* Padding, and any other special token. */
};

struct ry_mark {
    enum ry_mark_kind kind;
    int family; /* A thinking mark's, never 0. Only the same family's end closes a start. */
    size_t size;
};

/* A quick test for a loop. Most brackets are mathematics: "a < b", "x<5", "[0, 1]". */
static inline bool ry_may_start_mark(struct ry_str text, size_t at)
{
    unsigned char second = (unsigned char)ry_str_at(text, at + 1);

    return (second > '9' && second != '\\') || second == '/';
}

/* The mark that starts at `at`. It has the size 0 if there is none. */
struct ry_mark ry_mark_at(struct ry_str text, size_t at);

/* The family of the thinking that a rendered prompt leaves open at its end, or 0 if it leaves none:
 * a response to it starts as thinking. */
int ry_thinking_opened_by(struct ry_str prompt);

/* The tokens of which thinking marks are made, for an engine that prints only the special tokens
 * that it is asked for. Ends with NULL. */
extern const char *const ry_thinking_tokens[];

#endif
