/* graded_text.h: the part of a response that is graded, as its chat marks delimit it. */
#ifndef RY_VERIFIER_CORE_GRADED_TEXT_H
#define RY_VERIFIER_CORE_GRADED_TEXT_H

#include "common/base/arena.h"
#include "common/rows/row.h"
#include "common/scoring/chat_marks.h"

/* The assistant's last turn, from the end of its thinking to its end token. White space at its
 * start is kept, since that may be a program's indent. */
struct ry_graded_text {
    struct ry_str text;
    struct ry_str with_boxes; /* The same with the tokens that GLM puts around its answer. */
    size_t start, end;        /* In the response. Both are 0 if the assistant says nothing. */
    size_t first_question;    /* In `with_boxes`, as questions.h finds them; or RY_NOT_FOUND. */
    const char *problem;      /* Static. Unless it is NULL, the thinking never closes: no text. */
};

/* Reads the row's response and prompt. `require_think_end` is the general option: the response
 * starts as thinking, whatever the prompt shows. The reply borrows from `row` and `arena`. */
struct ry_graded_text ry_find_graded_text(const struct ry_row *row, bool require_think_end,
                                          struct ry_arena *arena);

/* Whether the row's prompt_ending, or else its prompt, ends by opening the thinking. */
bool ry_prompt_opens_thinking(const struct ry_row *row, struct ry_arena *arena);

/* The size of the mark that opens the thinking at `at`, the start of a response; or 0. */
size_t ry_thinking_start_size(struct ry_str response, size_t at);

/* Also trims white space from both ends. */
struct ry_str ry_without_end_tokens(struct ry_str text);

#endif
