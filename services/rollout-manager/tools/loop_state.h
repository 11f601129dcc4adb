/* loop_state.h: what the files of the built-in loop share. Only the loop's thread uses it, except
 * where a comment says otherwise. */
#ifndef RY_MANAGER_TOOLS_LOOP_STATE_H
#define RY_MANAGER_TOOLS_LOOP_STATE_H

#include "common/base/hash_table.h"
#include "rollout-manager/tools/catalog.h"
#include "rollout-manager/tools/loop.h"

struct ry_tool_loop {
    struct ry_tool_loop_config config;
    atomic_size_t episode_count, call_count, outage_count;

    pthread_mutex_t lock;
    struct ry_link ready;
    struct ry_mcp_client *client; /* From the thread's start on. */
    pthread_t thread;
    bool is_stopping;

    /* The thread's. */
    struct ry_loop_job *jobs;
    struct ry_link delayed; /* Tasks that run again at the next tick. */
    double warned_at;
};

struct ry_loop_task {
    struct ry_tool_loop *loop;
    void (*run)(struct ry_loop_task *task);
    struct ry_episode_call *call; /* The one that it waits for, if any. */
    struct ry_link ready;         /* Under the loop's lock. */
    struct ry_link delayed;
};

/* What the loop needs of a job's settings. */
struct ry_loop_terms {
    struct ry_tool_sources sources;
    double timeout;
    size_t most_output;
};

struct ry_loop_job {
    struct ry_tool_loop *loop;
    char id[RY_LONGEST_NAME + 1];
    UT_hash_handle hh;
    struct ry_loop_terms terms;
    struct ry_catalog *catalog; /* For new episodes; NULL until one needs it. */
    size_t starts;
    bool is_running;
    bool is_between_steps; /* As of the last renewal. */

    struct ry_buffer working_tools; /* The names of MCP tools that have once succeeded. */
    bool has_run_python;
    double python_possible_at; /* When it last seemed so. */
    size_t lacking_sessions;   /* Its episodes that wait for a place, as of the last tick. */

    struct ry_link leases;
    size_t lease_count;
    size_t wanted_leases; /* It grows while they are granted. */
    struct ry_loop_episode *episodes;
    struct ry_loop_task renewal;
    double renewed_at;
};

struct ry_loop_episode {
    struct ry_loop_task task;
    struct ry_loop_job *job;
    uint64_t number;
    UT_hash_handle hh;
    enum { RY_LOOP_LISTING, RY_LOOP_ASKING, RY_LOOP_CALLING, RY_LOOP_FINISHING } state;
    bool is_retry;
    bool gives_way;

    struct ry_catalog *catalog;
    struct ry_waiter waiter;
    struct ry_buffer row_tools; /* Empty if the row has none. */
    struct ry_buffer
        messages; /* A list that is still open. When RY_LOOP_FINISHING, the call's body. */

    struct ry_arena arena; /* Of the reply. */
    struct ry_chat_message reply;
    size_t answered_calls;
    const struct ry_tool *mcp_tool; /* Of the call that is being made, if a server has it. */
    struct ry_buffer hung_tools;    /* The names of those that have timed out. */

    /* Another thread may write these, until the task is ready. */
    struct ry_buffer result;
    bool met_outage;

    void *interpreter;
    size_t session_count;
    struct ry_mcp_session *sessions[]; /* For each of the job's sources, from its first call. */
};

/* loop_task.c. Any thread may begin a task, or wake one. */

void ry_loop_task_init(struct ry_loop_task *task, struct ry_tool_loop *loop,
                       void (*run)(struct ry_loop_task *));

void ry_loop_task_wake(void *opaque);

void ry_loop_task_drop_call(struct ry_loop_task *task);

void ry_loop_task_delay(struct ry_loop_task *task);

/* After all else that could wake it has been closed. */
void ry_loop_task_end(struct ry_loop_task *task);

/* NULL when out of memory, which a post accepts. */
struct ry_episode_call *ry_loop_task_new_call(struct ry_loop_task *task,
                                              enum ry_episode_call_kind kind,
                                              const struct ry_loop_job *job);

/* The task runs again: with the call answered, or without one, to make it anew. */
void ry_loop_task_post(struct ry_loop_task *task);

/* loop_episode.c. */

void ry_loop_episode_free(struct ry_loop_episode *episode);

/* In any state but RY_LOOP_FINISHING. Whatever it waited for no longer wakes it. */
void ry_loop_episode_give_way(struct ry_loop_episode *episode);

void ry_loop_job_drop_catalog(struct ry_loop_job *job);

struct ry_loop_episode *ry_loop_episode_find(const struct ry_loop_job *job, uint64_t number);

/* Without memory the episode is not renewed, and so costs an attempt. */
void ry_loop_episode_begin(struct ry_loop_job *job, const struct ry_episode_call *lease);

#endif
