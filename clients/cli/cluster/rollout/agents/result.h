/* result.h: what a launcher tells the manager of an agent that has ended: the body of `finish`. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_RESULT_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_RESULT_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Replaces `body` with the agent's file, for the manager to judge, or with {} if there is none. */
bool ry_agent_result_read(const char *path, struct ry_buffer *body, struct ry_error *error);

/* Replaces `body` with an error. If it `is_retried`, that costs the sample only one attempt. */
void ry_agent_result_fail(struct ry_buffer *body, struct ry_str reason, bool is_retried);

#endif
