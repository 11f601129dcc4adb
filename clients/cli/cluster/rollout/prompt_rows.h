/* prompt_rows.h: a user's files of prompts, as the rows that a manager is sent. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_PROMPT_ROWS_H
#define RY_CLI_CLUSTER_ROLLOUT_PROMPT_ROWS_H

#include "clients/cli/row_file.h"
#include "rollout-manager/rollouts/prompt.h"

#define RY_PROMPT_FLAGS_HELP                                                                       \
    "  --encoding NAME           of PROMPTS, if it is not UTF-8 and has no BOM\n"                  \
    "  --prompt-column NAME      likewise --gold-column, --id-column, --scorer-column and\n"       \
    "                            --options-column\n"

enum { RY_PROMPT_FLAG_COUNT = 7 };

/* Appends those flags and the operands to a table that ends with zeroes, and has the room. */
void ry_prompt_flags_add(struct ry_flag *flags, struct ry_row_file *prompts);

/* Zero but for the reader, which it then owns. */
struct ry_prompt_rows {
    struct ry_reader *reader;
    struct ry_buffer json; /* The current row, on one line; empty after the last. */
    struct ry_prompt prompt;
    struct ry_batch batch;
    size_t next;
    struct ry_arena arena;
};

/* A row that cannot be used has no prompt, and its cause in "unusable". */
bool ry_prompt_rows_next(struct ry_prompt_rows *rows, struct ry_error *error);

void ry_prompt_rows_close(struct ry_prompt_rows *rows);

#endif
