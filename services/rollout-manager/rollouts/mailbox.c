/* The calls of agents and launchers, on their way to a job's run. Between two runs they wait. */

#include "common/base/clock.h"
#include "rollout-manager/rollouts/rollout.h"

static bool is_any(void *unused, uint64_t number)
{
    (void)unused, (void)number;
    return true;
}

static bool is_none(void *unused, uint64_t number)
{
    return !is_any(unused, number);
}

static void turn_away(struct ry_episode_call *call)
{
    if (call->kind == RY_RENEW)
        ry_episode_call_renew(call, is_none, NULL);
    else
        ry_episode_call_refuse(call, call->kind == RY_LEASE ? RY_EPISODE_JOB_OVER : RY_EPISODE_GONE,
                               "the episode's job has ended");
}

/* The next run must still learn that the agent went without an answer. */
static void forget_request(struct ry_episode_call *call)
{
    ry_chat_request_free(&call->chat);
    call->chat = (struct ry_chat_request){0};
    ry_buffer_free(&call->body);
    ry_fail(&call->problem, "the agent did not wait for the job's next step");
}

/* A job with steps is done until its trainer asks for the next, and its partial episodes go on
 * then.
 */
static void sort(struct ry_rollout *rollout, struct ry_episode_call *call)
{
    const struct ry_job *job = &rollout->job;
    bool is_between_steps = job->state == RY_JOB_DONE && rollout->settings.groups;

    if (job->state == RY_JOB_RUNNING)
        return;
    call->is_between_steps = is_between_steps;
    if (!is_between_steps || (call->kind != RY_LEASE && !rollout->settings.keeps_partial))
        turn_away(call);
    else if (call->kind == RY_RENEW)
        ry_episode_call_renew(call, is_any, NULL);
    else if (call->kind == RY_LEASE &&
             (ry_now() >= call->deadline || ry_episode_call_is_abandoned(call)))
        ry_episode_call_refuse(call, RY_EPISODE_NONE_DUE, "");
    else if (call->kind == RY_TURN && ry_episode_call_is_abandoned(call))
        forget_request(call);
}

void ry_rollout_sort_calls(struct ry_rollout *rollout)
{
    if (rollout->job.state == RY_JOB_RUNNING)
        return;
    rollout->sorted_at = ry_now();
    RY_EACH (struct ry_episode_call, call, &rollout->calls, link)
        sort(rollout, call);
}

void ry_rollout_turn_calls_away(struct ry_rollout *rollout)
{
    if (rollout->calls.next) /* It was loaded. */
        RY_EACH (struct ry_episode_call, call, &rollout->calls, link)
            turn_away(call);
}

static void move_calls(struct ry_link *from, struct ry_link *to)
{
    for (struct ry_link *link; (link = ry_list_take(from));)
        ry_list_append(to, link);
}

void ry_rollout_take_calls(void *opaque, struct ry_link *calls)
{
    struct ry_rollout *rollout = opaque;

    pthread_mutex_lock(&rollout->job.table->lock);
    move_calls(&rollout->calls, calls);
    pthread_mutex_unlock(&rollout->job.table->lock);
}

void ry_rollout_return_calls(void *opaque, struct ry_link *calls)
{
    struct ry_rollout *rollout = opaque;

    pthread_mutex_lock(&rollout->job.table->lock);
    move_calls(&rollout->calls, calls);
    move_calls(calls, &rollout->calls);
    pthread_mutex_unlock(&rollout->job.table->lock);
}

static void post(struct ry_rollout *rollout, struct ry_episode_call *call)
{
    if (!rollout->settings.has_agent) {
        ry_episode_call_refuse(call, RY_EPISODE_NO_AGENT,
                               "the job has no episodes; submit it with \"agent\": true");
    } else if (call->kind == RY_LEASE && call->is_built_in != (rollout->settings.tools != NULL)) {
        ry_episode_call_refuse(call, RY_EPISODE_NO_AGENT,
                               "a job has either `tools` and the built-in loop, or an `agent`");
    } else {
        if (call->kind == RY_RENEW && call->is_built_in)
            rollout->shown.lacks_sessions = call->lacks_sessions;
        /* Calls that nobody awaits would otherwise pile up between two steps. */
        if (ry_now() - rollout->sorted_at > 1)
            ry_rollout_sort_calls(rollout);
        ry_list_append(&rollout->calls, &call->link);
        sort(rollout, call);
        if (rollout->job.state == RY_JOB_RUNNING)
            ry_rollout_wake(rollout);
    }
}

bool ry_rollouts_post(struct ry_job_table *table, struct ry_episode_call *call)
{
    pthread_mutex_lock(&table->lock);
    struct ry_job *job = ry_job_find(table, call->job);
    bool is_read = !job || job->presence != RY_JOB_UNREAD;

    if (is_read)
        ry_episode_call_retain(call);
    if (job && job->presence == RY_JOB_LISTED)
        post((struct ry_rollout *)job, call);
    else if (is_read)
        ry_episode_call_refuse(call, RY_EPISODE_NO_JOB, "there is no such job");
    pthread_mutex_unlock(&table->lock);
    return is_read;
}
