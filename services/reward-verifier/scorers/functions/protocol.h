/* protocol.h: the messages to and from reward_worker.py, which are JSON.
 *
 *     ["load", INDEX, FILE, FUNCTION]
 *     ["call", INDEX, data_source, solution_str, ground_truth, extra_info, prompt, tool_calls]
 *
 * The reply is {"score": NUMBER, "extras"?: OBJECT} or {"failure": TEXT}. */
#ifndef RY_VERIFIER_FUNCTIONS_PROTOCOL_H
#define RY_VERIFIER_FUNCTIONS_PROTOCOL_H

#include "common/rows/row.h"
#include "reward-verifier/scorers/functions/list.h"

enum { RY_LARGEST_FUNCTION_REPLY = 1024 * 1024 };

enum ry_function_call_outcome {
    RY_FUNCTION_CALL_RETURNED,
    RY_FUNCTION_CALL_RAISED,  /* Or returned what is no score. Its worker lives on. */
    RY_FUNCTION_CALL_CRASHED, /* Or took too much memory. */
    RY_FUNCTION_CALL_HUNG,
    RY_FUNCTION_CALL_NOT_MADE, /* There was no worker to make it. */
};

struct ry_function_call {
    enum ry_function_call_outcome outcome;
    double score;
    struct ry_str extras;
    const char *failure;
};

void ry_function_call_write_load(struct ry_buffer *out, size_t index,
                                 const struct ry_reward_function *function);
void ry_function_call_write(struct ry_buffer *out, size_t index, const struct ry_row *row);

/* The result's text lives in `arena`. What is no reply counts as a crash. */
struct ry_function_call ry_function_call_read(struct ry_str reply, struct ry_arena *arena);

#endif
