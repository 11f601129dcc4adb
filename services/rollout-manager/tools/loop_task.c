/* Whatever waits in the built-in loop (a lease, a renewal, an episode) is a task, which any thread
 * may make ready, and which then runs until it has to wait again. */
#include "rollout-manager/tools/loop_state.h"

void ry_loop_task_init(struct ry_loop_task *task, struct ry_tool_loop *loop,
                       void (*run)(struct ry_loop_task *))
{
    *task = (struct ry_loop_task){loop, .run = run};
    ry_link_init(&task->ready);
    ry_link_init(&task->delayed);
}

void ry_loop_task_wake(void *opaque)
{
    struct ry_loop_task *task = opaque;
    struct ry_tool_loop *loop = task->loop;

    pthread_mutex_lock(&loop->lock);
    if (ry_link_is_alone(&loop->ready))
        ry_mcp_client_wake(loop->client);
    if (ry_link_is_alone(&task->ready))
        ry_list_append(&loop->ready, &task->ready);
    pthread_mutex_unlock(&loop->lock);
}

void ry_loop_task_drop_call(struct ry_loop_task *task)
{
    ry_episode_call_release(task->call);
    task->call = NULL;
}

void ry_loop_task_delay(struct ry_loop_task *task)
{
    ry_loop_task_drop_call(task);
    ry_list_append(&task->loop->delayed, &task->delayed);
}

void ry_loop_task_end(struct ry_loop_task *task)
{
    ry_loop_task_drop_call(task);
    ry_link_remove(&task->delayed);
    pthread_mutex_lock(&task->loop->lock);
    ry_link_remove(&task->ready);
    pthread_mutex_unlock(&task->loop->lock);
}

struct ry_episode_call *ry_loop_task_new_call(struct ry_loop_task *task,
                                              enum ry_episode_call_kind kind,
                                              const struct ry_loop_job *job)
{
    if ((task->call = ry_episode_call_new(kind, ry_loop_task_wake, task))) {
        memcpy(task->call->job, job->id, sizeof job->id);
        task->call->is_built_in = true;
    }
    return task->call;
}

void ry_loop_task_post(struct ry_loop_task *task)
{
    const struct ry_tool_loop_config *config = &task->loop->config;

    if (!task->call || task->call->body.failed || !config->post(config->jobs, task->call))
        ry_loop_task_delay(task);
}
