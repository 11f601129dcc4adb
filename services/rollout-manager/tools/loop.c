/* One thread leases, renews and runs the episodes of all jobs. The loop keeps nothing on disk. An
 * episode's tools lose their state with this process, so its job begins it anew. */
#include "rollout-manager/tools/loop.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/tools/loop_state.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_EPISODES = 4096, /* Of one job. */
    MOST_LEASES = 128,    /* Asked of one job at a time. */
    TASKS_A_TURN = 256,
};

static const double TICK_SECONDS = 0.25;
static const double RENEWAL_SECONDS = 1;
static const double TTL_SECONDS = 120;
static const double LEASE_SECONDS = 10;
static const double CHECK_SECONDS = 5;
/* For verifiers, which connect one by one, and of which only some may allow code. */
static const double PYTHON_PATIENCE = 5;

/* The news that a job has started. It queues with the answers, and so comes before the job's. */
struct notice {
    struct ry_loop_task task;
    char job[RY_LONGEST_NAME + 1];
    struct ry_loop_terms terms;
};

struct lease {
    struct ry_loop_task task;
    struct ry_loop_job *job;
    size_t starts; /* The job's, when it was asked for. */
    struct ry_link link;
};

/* Jobs. */

static void free_lease(struct lease *lease)
{
    ry_loop_task_end(&lease->task);
    ry_link_remove(&lease->link);
    lease->job->lease_count--;
    free(lease);
}

/* A job between its steps answers no lease, which then waits for the next step. */
static void post_lease(struct lease *lease)
{
    struct ry_episode_call *call = ry_loop_task_new_call(&lease->task, RY_LEASE, lease->job);

    lease->starts = lease->job->starts;
    if (call) {
        call->deadline = ry_now() + LEASE_SECONDS;
        call->ttl = TTL_SECONDS;
    }
    ry_loop_task_post(&lease->task);
}

static void run_lease(struct ry_loop_task *task);

static void ask_for_episodes(struct ry_loop_job *job)
{
    struct lease *lease;

    while (job->is_running && job->lease_count < job->wanted_leases &&
           job->lease_count + HASH_COUNT(job->episodes) < MOST_EPISODES &&
           (lease = calloc(1, sizeof *lease))) {
        ry_loop_task_init(&lease->task, job->loop, run_lease);
        lease->job = job;
        ry_list_append(&job->leases, &lease->link);
        job->lease_count++;
        post_lease(lease);
    }
}

static void run_lease(struct ry_loop_task *task)
{
    struct lease *lease = RY_OWNER(task, struct lease, task);
    struct ry_loop_job *job = lease->job;

    switch (task->call ? task->call->outcome : RY_EPISODE_NONE_DUE) {
    case RY_EPISODE_ANSWERED:
        job->wanted_leases = ry_min(2 * job->wanted_leases, MOST_LEASES);
        ry_loop_episode_begin(job, task->call);
        break;
    case RY_EPISODE_NONE_DUE:
        job->wanted_leases = 1;
        break;
    case RY_EPISODE_TRY_AGAIN:
        ry_loop_task_delay(task);
        return;
    default:
        job->is_running &= lease->starts != job->starts;
    }
    free_lease(lease);
    ask_for_episodes(job);
}

static bool has_python(const struct ry_tool_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->of[i] == RY_PYTHON_SOURCE)
            return true;
    return false;
}

/* The check of its submission passes while there is no verifier, so it is made again. */
static bool check_python(struct ry_loop_job *job, struct ry_error *error)
{
    const struct ry_interpreter_source *source = &job->loop->config.interpreters;

    if (job->has_run_python || !has_python(&job->terms.sources) ||
        source->check(source->context, job->terms.timeout, error))
        job->python_possible_at = ry_now();
    return ry_now() < job->python_possible_at + PYTHON_PATIENCE;
}

/* An episode that waits for a tool would not otherwise learn that it is over. */
static void post_renewal(struct ry_loop_job *job)
{
    struct ry_episode_call *call = ry_loop_task_new_call(&job->renewal, RY_RENEW, job);

    if (!call)
        return;
    call->lacks_sessions = job->lacking_sessions > 0;
    call->fails_job = !check_python(job, &call->problem);
    ry_buffer_append(&call->body, RY_STR("{\"episodes\": ["));
    for (const struct ry_loop_episode *episode = job->episodes; episode;
         episode = episode->hh.next) {
        ry_json_item(&call->body);
        ry_json_write_string(&call->body,
                             ry_str_of(ry_episode_id_of(job->id, episode->number).text));
    }
    ry_buffer_append(&call->body, RY_STR("]}"));
    ry_loop_task_post(&job->renewal);
}

static void run_renewal(struct ry_loop_task *task)
{
    struct ry_loop_job *job = RY_OWNER(task, struct ry_loop_job, renewal);
    char id[RY_LONGEST_NAME + 1];
    struct ry_loop_episode *episode;
    uint64_t number;

    if (task->call && task->call->outcome == RY_EPISODE_ANSWERED) {
        struct ry_json_value answer = {RY_JSON_OBJECT, ry_buffer_text(&task->call->answer)};

        job->is_between_steps = task->call->is_between_steps;
        RY_JSON_FOR_EACH (ended, ry_json_member(answer, "ended").text)
            if (ry_episode_id_read(ry_json_string_body(ended.value), id, &number) &&
                (episode = ry_loop_episode_find(job, number)))
                ry_loop_episode_free(episode);
    }
    ry_loop_task_drop_call(task);
    job->renewed_at = ry_now();
}

static void free_job(struct ry_loop_job *job)
{
    struct ry_loop_episode *episode, *next;

    RY_EACH (struct lease, lease, &job->leases, link)
        free_lease(lease);
    HASH_ITER(hh, job->episodes, episode, next)
    ry_loop_episode_free(episode);
    ry_loop_task_end(&job->renewal);
    ry_loop_job_drop_catalog(job);
    ry_buffer_free(&job->working_tools);
    HASH_DEL(job->loop->jobs, job);
    free(job);
}

/* NULL when out of memory. */
static struct ry_loop_job *find_or_add_job(struct ry_tool_loop *loop, const char *id)
{
    struct ry_loop_job *job;

    HASH_FIND_STR(loop->jobs, id, job);
    if (job || !(job = calloc(1, sizeof *job)))
        return job;
    job->loop = loop;
    snprintf(job->id, sizeof job->id, "%s", id);
    ry_link_init(&job->leases);
    ry_loop_task_init(&job->renewal, loop, run_renewal);
    HASH_ADD_STR(loop->jobs, id, job);
    if (RY_HASH_WAS_ADDED(job))
        return job;
    free(job);
    return NULL;
}

/* A job of that id may have been deleted meanwhile, and submitted with other tools. */
static void run_notice(struct ry_loop_task *task)
{
    struct notice *notice = RY_OWNER(task, struct notice, task);
    struct ry_loop_job *job = find_or_add_job(task->loop, notice->job);

    if (!job) {
        ry_loop_task_delay(task);
        return;
    }
    job->terms = notice->terms;
    job->starts++;
    job->is_running = true;
    job->is_between_steps = false;
    job->python_possible_at = ry_now();
    job->wanted_leases = ry_max(job->wanted_leases, 1);
    free(notice);
    ry_loop_job_drop_catalog(job);
    ask_for_episodes(job);
}

/* Python sessions. A job between its steps would keep its own until the next step, for which its
 * trainer may not ask before another job, such as an evaluation, has had some. */

static bool lacks_session(const struct ry_loop_episode *episode)
{
    return episode->interpreter &&
           episode->task.loop->config.interpreters.lacks_place(episode->interpreter);
}

static size_t count_lacking_sessions(const struct ry_loop_job *job)
{
    size_t count = 0;

    for (const struct ry_loop_episode *episode = job->episodes; episode; episode = episode->hh.next)
        count += episode->state == RY_LOOP_CALLING && lacks_session(episode);
    return count;
}

/* Those that wait give way too, as they would take the places. Returns how many are still wanted.
 */
static size_t free_sessions(struct ry_loop_job *job, size_t wanted)
{
    struct ry_loop_episode *episode, *next;

    HASH_ITER(hh, job->episodes, episode, next)
    {
        if (lacks_session(episode))
            ry_loop_episode_give_way(episode);
    }
    HASH_ITER(hh, job->episodes, episode, next)
    {
        if (wanted && episode->interpreter) {
            ry_loop_episode_give_way(episode);
            wanted--;
        }
    }
    return wanted;
}

static void share_sessions(struct ry_tool_loop *loop)
{
    size_t wanted = 0;

    for (struct ry_loop_job *job = loop->jobs; job; job = job->hh.next) {
        job->lacking_sessions = job->is_between_steps ? 0 : count_lacking_sessions(job);
        wanted += job->lacking_sessions;
    }
    for (struct ry_loop_job *job = loop->jobs; job && wanted; job = job->hh.next)
        if (job->is_between_steps)
            wanted = free_sessions(job, wanted);
}

/* The thread. */

static void tick(struct ry_tool_loop *loop)
{
    struct ry_loop_job *job, *next;

    for (struct ry_link *link; (link = ry_list_take(&loop->delayed));)
        ry_loop_task_wake(RY_OWNER(link, struct ry_loop_task, delayed));
    share_sessions(loop);
    HASH_ITER(hh, loop->jobs, job, next)
    {
        ask_for_episodes(job);
        if (!job->is_running && !job->lease_count && !job->episodes)
            free_job(job);
        else if (job->episodes && !job->renewal.call &&
                 ry_now() >= job->renewed_at + RENEWAL_SECONDS)
            post_renewal(job);
    }
}

/* NULL if none is ready. */
static struct ry_loop_task *take_task(struct ry_tool_loop *loop, bool *is_stopping)
{
    pthread_mutex_lock(&loop->lock);
    struct ry_link *link = (*is_stopping = loop->is_stopping) ? NULL : ry_list_take(&loop->ready);

    pthread_mutex_unlock(&loop->lock);
    return link ? RY_OWNER(link, struct ry_loop_task, ready) : NULL;
}

static void *work(void *opaque)
{
    struct ry_tool_loop *loop = opaque;
    double next_tick = 0;

    for (bool is_stopping = false; !is_stopping;) {
        struct ry_loop_task *task = NULL;

        for (int i = 0; i < TASKS_A_TURN && (task = take_task(loop, &is_stopping)); i++)
            task->run(task);
        if (ry_now() >= next_tick) {
            tick(loop);
            next_tick = ry_now() + TICK_SECONDS;
        }
        ry_mcp_client_work(loop->client, task || is_stopping ? 0 : next_tick - ry_now());
        if (loop->config.governor)
            ry_governor_pace(loop->config.governor);
    }
    return NULL;
}

struct ry_tool_loop *ry_tool_loop_new(const struct ry_tool_loop_config *config,
                                      struct ry_error *error)
{
    static const struct ry_tool_settings no_servers;
    struct ry_tool_loop *loop = ry_allocate(sizeof *loop, error);

    if (!loop)
        return NULL;
    loop->config = *config;
    if (!config->settings)
        loop->config.settings = &no_servers;
    loop->warned_at = -INFINITY;
    pthread_mutex_init(&loop->lock, NULL);
    ry_link_init(&loop->ready);
    ry_link_init(&loop->delayed);
    return loop;
}

static bool read_terms(const struct ry_tool_loop *loop, const struct ry_rollout_settings *settings,
                       struct ry_loop_terms *terms, struct ry_error *error)
{
    terms->timeout = settings->tool_timeout;
    terms->most_output = settings->tool_output;
    return ry_tool_sources_read(settings->tools, loop->config.settings, &terms->sources, error) &&
           (!has_python(&terms->sources) || loop->config.interpreters.open ||
            ry_fail(error, "the " RY_PYTHON_TOOL " tool needs --allow-code"));
}

/* With a client of its own, so that it does not queue behind the calls of running jobs. */
static bool check_lists(const struct ry_tool_settings *settings,
                        const struct ry_tool_sources *sources, struct ry_error *error)
{
    struct ry_mcp_client *client = ry_mcp_client_new(settings, error);
    struct ry_catalog *catalog =
        client ? ry_catalog_new(client, settings, sources, CHECK_SECONDS, 0) : NULL;
    enum ry_catalog_state state = RY_CATALOG_LISTING;
    double deadline = ry_now() + CHECK_SECONDS;

    while (catalog && (state = ry_catalog_poll(catalog, NULL, error)) == RY_CATALOG_LISTING &&
           ry_now() < deadline)
        ry_mcp_client_work(client, deadline - ry_now());
    ry_catalog_release(catalog);
    ry_mcp_client_free(client);
    return state != RY_CATALOG_INVALID;
}

bool ry_tool_loop_check(struct ry_tool_loop *loop, const struct ry_rollout_settings *settings,
                        struct ry_error *error)
{
    const struct ry_interpreter_source *interpreters = &loop->config.interpreters;
    struct ry_loop_terms terms;

    return read_terms(loop, settings, &terms, error) &&
           (!has_python(&terms.sources) ||
            interpreters->check(interpreters->context, terms.timeout, error)) &&
           check_lists(loop->config.settings, &terms.sources, error);
}

static bool start_thread(struct ry_tool_loop *loop, struct ry_error *error)
{
    pthread_mutex_lock(&loop->lock);
    if (!loop->client && (loop->client = ry_mcp_client_new(loop->config.settings, error)) &&
        !ry_thread_start(&loop->thread, work, loop, error)) {
        ry_mcp_client_free(loop->client);
        loop->client = NULL;
    }
    bool is_started = loop->client != NULL;

    pthread_mutex_unlock(&loop->lock);
    return is_started;
}

bool ry_tool_loop_add(struct ry_tool_loop *loop, const char *job,
                      const struct ry_rollout_settings *settings, struct ry_error *error)
{
    struct notice *notice = ry_allocate(sizeof *notice, error);

    if (!notice || !read_terms(loop, settings, &notice->terms, error) ||
        !start_thread(loop, error)) {
        free(notice);
        return false;
    }
    snprintf(notice->job, sizeof notice->job, "%s", job);
    ry_loop_task_init(&notice->task, loop, run_notice);
    ry_loop_task_wake(&notice->task);
    return true;
}

void ry_tool_loop_write_metrics(struct ry_tool_loop *loop, struct ry_buffer *out)
{
    ry_metric(out, "tool_episodes", "Episodes that the built-in loop is running.",
              (double)loop->episode_count);
    ry_metric(out, "tool_calls_total", "Tool calls that models have made in the built-in loop.",
              (double)loop->call_count);
    ry_metric(out, "tool_outages_total", "Episodes that became errors through a tool's outage.",
              (double)loop->outage_count);
}

void ry_tool_loop_free(struct ry_tool_loop *loop)
{
    struct ry_loop_job *job, *next;

    if (!loop)
        return;
    if (loop->client) {
        pthread_mutex_lock(&loop->lock);
        loop->is_stopping = true;
        pthread_mutex_unlock(&loop->lock);
        ry_mcp_client_wake(loop->client);
        pthread_join(loop->thread, NULL);
    }
    HASH_ITER(hh, loop->jobs, job, next)
    free_job(job);
    /* Only notices are left. */
    RY_EACH (struct notice, notice, &loop->ready, task.ready)
        free(notice);
    RY_EACH (struct notice, notice, &loop->delayed, task.delayed)
        free(notice);
    ry_mcp_client_free(loop->client);
    free(loop);
}
