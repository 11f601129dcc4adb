/* process.h: one agent: a shell command in a process group of its own, which dies with this
 * process. Nothing here waits for the agent, except the close, which kills it first. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_PROCESS_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_PROCESS_H

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/os/lifeline.h"

enum {
    RY_AGENT_PROCESS_FILES = 4,
    RY_AGENT_TAIL_BYTES = 352, /* A job keeps only the start of a longer reason. */
};

struct ry_agent_process {
    bool has_exited; /* The shell has. */
    int exit_status; /* -1 after a signal. */
    int signal;

    /* Private. */
    pid_t pid;
    int epoll;
    int pidfd;
    int errors; /* Its standard error. */
    struct ry_lifeline lifeline;
    char tail[RY_AGENT_TAIL_BYTES];
    size_t tail_size;
};

/* `input` is all of its standard input, and its standard output is discarded. Whenever an update is
 * due, `epoll` has an event whose pointer is `process`. After a failure there is nothing to close.
 */
bool ry_agent_process_start(struct ry_agent_process *process, const char *command,
                            char *const *environment, struct ry_str input, int epoll,
                            struct ry_error *error);

void ry_agent_process_update(struct ry_agent_process *process);

/* Sends SIGTERM to the group. */
void ry_agent_process_terminate(const struct ry_agent_process *process);

/* Whether the shell has exited, and so has whatever shared its standard error. */
bool ry_agent_process_is_gone(const struct ry_agent_process *process);

/* Appends how it exited, and the end of its standard error. */
void ry_agent_process_explain(const struct ry_agent_process *process, struct ry_buffer *out);

/* Kills the group. Harmless when repeated. */
void ry_agent_process_close(struct ry_agent_process *process);

#endif
