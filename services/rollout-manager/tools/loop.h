/* loop.h: the built-in loop, which is the agent of every job with `tools`. It asks the model for a
 * reply, runs the calls in it, and goes on until a reply has none. Safe from any thread. */
#ifndef RY_MANAGER_TOOLS_LOOP_H
#define RY_MANAGER_TOOLS_LOOP_H

#include "common/os/governor.h"
#include "rollout-manager/episodes/call.h"
#include "rollout-manager/rollouts/settings.h"
#include "rollout-manager/tools/interpreter_source.h"
#include "rollout-manager/tools/settings.h"

/* The pointers are borrowed until the free. */
struct ry_tool_loop_config {
    const struct ry_tool_settings *settings; /* NULL if there are no servers. */
    struct ry_interpreter_source interpreters;
    const struct ry_log *log;
    struct ry_governor *governor; /* May be NULL. */

    /* As ry_rollouts_post. */
    bool (*post)(void *jobs, struct ry_episode_call *call);
    void *jobs;
};

struct ry_tool_loop;

/* Its thread starts with its first job. NULL on failure. */
struct ry_tool_loop *ry_tool_loop_new(const struct ry_tool_loop_config *config,
                                      struct ry_error *error);

/* For a job that is being submitted. It fails if the job's tools are known to be unusable; a server
 * that is down is not. It may wait some seconds for the servers' lists. */
bool ry_tool_loop_check(struct ry_tool_loop *loop, const struct ry_rollout_settings *settings,
                        struct ry_error *error);

/* At each start of a job, before that can answer a lease. It waits for nothing. */
bool ry_tool_loop_add(struct ry_tool_loop *loop, const char *job,
                      const struct ry_rollout_settings *settings, struct ry_error *error);

void ry_tool_loop_write_metrics(struct ry_tool_loop *loop, struct ry_buffer *out);

/* It leaves its episodes unfinished. Accepts NULL. */
void ry_tool_loop_free(struct ry_tool_loop *loop);

#endif
