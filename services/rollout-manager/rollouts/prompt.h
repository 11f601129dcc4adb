/* prompt.h: a row of a user's file, in the one form in which jobs keep and use it. */
#ifndef RY_MANAGER_ROLLOUTS_PROMPT_H
#define RY_MANAGER_ROLLOUTS_PROMPT_H

#include "common/rows/batch.h"
#include "rollout-manager/rollouts/settings.h"

/* Zero is empty. It owns its buffers, which hold strict JSON on one line, except for `problem`
 * and `source`. */
struct ry_prompt {
    uint64_t number; /* Among the job's prompts, from 0. */
    struct ry_buffer id;
    struct ry_buffer content; /* A text, a list of messages, or a list of token ids. */
    struct ry_buffer
        grading; /* The inside of an object: any tools, the gold, and what else a scorer reads. */
    struct ry_buffer problem;   /* If it is not empty, the prompt's samples are errors. */
    struct ry_buffer source;    /* Its data_source, as plain text. */
    struct ry_buffer token_ids; /* The inside of a list; empty until an engine has given them. */
};

/* Refills `prompt` from the batch's record `index`. `arena` is scratch. */
void ry_prompt_read(struct ry_prompt *prompt, const struct ry_batch *batch, size_t index,
                    struct ry_arena *arena);

/* From a request's `columns`, which may be NULL, and from which the names borrow. */
bool ry_prompt_columns_read(json_t *columns, struct ry_column_names *names, struct ry_error *error);

bool ry_prompt_lacks_memory(const struct ry_prompt *prompt);

/* Chains what identifies the prompt. Not its line, so a file saved another way is the same. */
uint64_t ry_prompt_hash(uint64_t hash, const struct ry_prompt *prompt);

/* Appends the prompt as a list of messages. False, with nothing appended, for token ids and for a
 * text that is to be continued as it is. */
bool ry_prompt_write_messages(struct ry_buffer *out, const struct ry_prompt *prompt,
                              const struct ry_rollout_settings *settings);

/* Appends "prompt" and the members of `grading` to an open object. */
void ry_prompt_write_members(struct ry_buffer *out, const struct ry_prompt *prompt);

/* Appends all but the gold and how it is graded. `members` is an object of those above. */
void ry_prompt_write_for_agent(struct ry_buffer *out, const struct ry_prompt *prompt,
                               struct ry_str members, struct ry_str messages);

bool ry_prompt_has_gold(struct ry_str members);

/* A JSON list that borrows from the prompt; empty for none. */
struct ry_str ry_prompt_tools(const struct ry_prompt *prompt);

/* Whether a message has a part that is not text, such as an image. */
bool ry_prompt_has_media(const struct ry_prompt *prompt);

void ry_prompt_clear(struct ry_prompt *prompt);
void ry_prompt_free(struct ry_prompt *prompt);

#endif
