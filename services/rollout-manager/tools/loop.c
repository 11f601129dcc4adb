/* One thread runs all episodes. Whatever waits (a lease, a renewal, an episode) is a task, which
 * any thread may make ready, and which then runs until it has to wait again. An episode goes
 *
 *     LISTING  ASKING  [CALLING...  ASKING]...  FINISHING
 *
 * Its calls run one after another, since each may depend on the state that the last has left.
 * The loop keeps nothing on disk. An episode's tools lose their state with this process, so its
 * job begins it anew. */
#include "rollout-manager/tools/loop.h"

#include "common/base/clock.h"
#include "common/base/hash_table.h"
#include "common/base/thread.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/tools/catalog.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_EPISODES = 4096, /* Of one job. */
    MOST_LEASES = 128,    /* Asked of one job at a time. */
    MOST_CALLS = 16,      /* Of one reply. */
    TASKS_A_TURN = 256,
};

static const double TICK_SECONDS = 0.25;
static const double RENEWAL_SECONDS = 1;
static const double TTL_SECONDS = 120;
static const double LEASE_SECONDS = 10;
static const double LIST_PATIENCE = 5;
static const double CHECK_SECONDS = 5;
/* For verifiers, which connect one by one, and of which only some may allow code. */
static const double PYTHON_PATIENCE = 5;
static const double WARNING_SECONDS = 10;

struct ry_tool_loop {
    struct ry_tool_loop_config config;
    atomic_size_t episode_count, call_count, outage_count;

    pthread_mutex_t lock;
    struct ry_link ready;
    struct ry_mcp_client *client; /* From the thread's start on. */
    pthread_t thread;
    bool is_stopping;

    /* The thread's. */
    struct job *jobs;
    struct ry_link delayed; /* Tasks that run again at the next tick. */
    double warned_at;
};

struct task {
    struct ry_tool_loop *loop;
    void (*run)(struct task *task);
    struct ry_episode_call *call; /* The one that it waits for, if any. */
    struct ry_link ready;         /* Under the loop's lock. */
    struct ry_link delayed;
};

/* What the loop needs of a job's settings. */
struct terms {
    struct ry_tool_sources sources;
    double timeout;
    size_t most_output;
};

/* The news that a job has started. It queues with the answers, and so comes before the job's. */
struct notice {
    struct task task;
    char job[RY_LONGEST_NAME + 1];
    struct terms terms;
};

struct job {
    struct ry_tool_loop *loop;
    char id[RY_LONGEST_NAME + 1];
    UT_hash_handle hh;
    struct terms terms;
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
    struct episode *episodes;
    struct task renewal;
    double renewed_at;
};

struct lease {
    struct task task;
    struct job *job;
    size_t starts; /* The job's, when it was asked for. */
    struct ry_link link;
};

struct episode {
    struct task task;
    struct job *job;
    uint64_t number;
    UT_hash_handle hh;
    enum { LISTING, ASKING, CALLING, FINISHING } state;
    bool is_retry;
    bool gives_way;

    struct ry_catalog *catalog;
    struct ry_waiter waiter;
    struct ry_buffer row_tools; /* Empty if the row has none. */
    struct ry_buffer messages;  /* A list that is still open. When FINISHING, the call's body. */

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

/* Tasks. */

static void task_init(struct task *task, struct ry_tool_loop *loop, void (*run)(struct task *))
{
    *task = (struct task){loop, .run = run};
    ry_link_init(&task->ready);
    ry_link_init(&task->delayed);
}

static void wake(void *opaque)
{
    struct task *task = opaque;
    struct ry_tool_loop *loop = task->loop;

    pthread_mutex_lock(&loop->lock);
    if (ry_link_is_alone(&loop->ready))
        ry_mcp_client_wake(loop->client);
    if (ry_link_is_alone(&task->ready))
        ry_list_append(&loop->ready, &task->ready);
    pthread_mutex_unlock(&loop->lock);
}

static void drop_call(struct task *task)
{
    ry_episode_call_release(task->call);
    task->call = NULL;
}

static void delay(struct task *task)
{
    drop_call(task);
    ry_list_append(&task->loop->delayed, &task->delayed);
}

/* After all else that could wake it has been closed. */
static void task_end(struct task *task)
{
    drop_call(task);
    ry_link_remove(&task->delayed);
    pthread_mutex_lock(&task->loop->lock);
    ry_link_remove(&task->ready);
    pthread_mutex_unlock(&task->loop->lock);
}

/* NULL when out of memory, which `post` accepts. */
static struct ry_episode_call *new_call(struct task *task, enum ry_episode_call_kind kind,
                                        const struct job *job)
{
    if ((task->call = ry_episode_call_new(kind, wake, task))) {
        memcpy(task->call->job, job->id, sizeof job->id);
        task->call->is_built_in = true;
    }
    return task->call;
}

/* The task runs again: with the call answered, or without one, to make it anew. */
static void post(struct task *task)
{
    const struct ry_tool_loop_config *config = &task->loop->config;

    if (!task->call || task->call->body.failed || !config->post(config->jobs, task->call))
        delay(task);
}

/* Sets of tools' names, each with its NUL. */

static struct ry_str name_at(const struct ry_buffer *names, size_t at)
{
    return ry_str_of(names->data + at);
}

static bool has_name(const struct ry_buffer *names, struct ry_str name)
{
    for (size_t at = 0; at < names->size; at += name_at(names, at).size + 1)
        if (ry_str_equal(name_at(names, at), name))
            return true;
    return false;
}

static void add_name(struct ry_buffer *names, struct ry_str name)
{
    if (!has_name(names, name))
        ry_buffer_format(names, "%.*s%c", RY_STR_ARG(name), '\0');
}

/* Episodes. */

static void close_tools(struct episode *episode)
{
    for (size_t i = 0; i < episode->session_count; i++) {
        ry_mcp_session_close(episode->sessions[i]);
        episode->sessions[i] = NULL;
    }
    if (episode->interpreter)
        episode->task.loop->config.interpreters.close(episode->interpreter);
    episode->interpreter = NULL;
}

static void free_episode(struct episode *episode)
{
    close_tools(episode);
    ry_link_remove(&episode->waiter.link);
    task_end(&episode->task);
    ry_catalog_release(episode->catalog);
    ry_buffer_free(&episode->row_tools);
    ry_buffer_free(&episode->hung_tools);
    ry_buffer_free(&episode->messages);
    ry_buffer_free(&episode->result);
    ry_arena_free(&episode->arena);
    episode->task.loop->episode_count--;
    HASH_DEL(episode->job->episodes, episode);
    free(episode);
}

static void post_finish(struct episode *episode)
{
    struct ry_episode_call *call = new_call(&episode->task, RY_FINISH, episode->job);

    if (call) {
        call->episode = episode->number;
        call->gives_way = episode->gives_way;
        ry_buffer_append(&call->body, ry_buffer_text(&episode->messages));
    }
    post(&episode->task);
}

/* With a `problem` the sample is an error, or else is `retried`. */
static void finish(struct episode *episode, const char *problem, bool is_retried)
{
    struct ry_buffer *body = &episode->messages;

    drop_call(&episode->task);
    close_tools(episode);
    ry_buffer_free(body);
    ry_buffer_append_char(body, '{');
    if (problem)
        ry_json_put_text(body, "error", problem);
    if (is_retried)
        ry_json_put_bool(body, "retry", true);
    ry_buffer_append_char(body, '}');
    episode->state = FINISHING;
    if (body->failed)
        free_episode(episode);
    else
        post_finish(episode);
}

static void finish_in_outage(struct episode *episode, const char *problem)
{
    struct ry_tool_loop *loop = episode->task.loop;

    loop->outage_count++;
    if (ry_now() >= loop->warned_at + WARNING_SECONDS) {
        loop->warned_at = ry_now();
        RY_LOG(loop->config.log, RY_WARNING, "an episode has lost its tools",
               ry_log_text("job", episode->job->id), ry_log_text("reason", problem));
    }
    finish(episode, problem, false);
}

/* In any state but FINISHING. Whatever it waited for no longer wakes it. */
static void give_way(struct episode *episode)
{
    close_tools(episode);
    task_end(&episode->task);
    episode->gives_way = true;
    finish(episode, NULL, false);
}

/* A timeout is the model's doing only if some call of that tool can succeed. */
static bool check_timeouts(const struct episode *episode, struct ry_error *error)
{
    const struct ry_buffer *hung = &episode->hung_tools;

    for (size_t at = 0; at < hung->size; at += name_at(hung, at).size + 1)
        if (!has_name(&episode->job->working_tools, name_at(hung, at)))
            return ry_fail(error,
                           "the tool %s passed its deadline of %g s (tool_timeout), and no call "
                           "of it has succeeded in this job",
                           hung->data + at, episode->job->terms.timeout);
    return !hung->failed || ry_fail(error, "out of memory");
}

static void finish_for_scoring(struct episode *episode)
{
    struct ry_error problem;

    for (size_t i = 0; i < episode->session_count; i++) {
        if (episode->sessions[i] && !ry_mcp_session_check(episode->sessions[i], &problem)) {
            finish_in_outage(episode, problem.message);
            return;
        }
    }
    if (check_timeouts(episode, &problem))
        finish(episode, NULL, false);
    else
        finish_in_outage(episode, problem.message);
}

static void ask(struct episode *episode)
{
    struct ry_episode_call *call = new_call(&episode->task, RY_TURN, episode->job);
    struct ry_error problem;

    episode->state = ASKING;
    if (!call) {
        delay(&episode->task);
        return;
    }
    call->episode = episode->number;
    call->is_retry = episode->is_retry;
    ry_buffer_append(&call->body, RY_STR("{\"model\": \"policy\""));
    ry_json_put_raw(&call->body, "tools",
                    episode->row_tools.size ? ry_buffer_text(&episode->row_tools)
                                            : ry_catalog_definitions(episode->catalog));
    ry_json_put_raw(&call->body, "messages", ry_buffer_text(&episode->messages));
    ry_buffer_append(&call->body, RY_STR("]}"));
    if (call->body.failed || episode->messages.failed || episode->row_tools.failed)
        finish(episode, "out of memory", true);
    else if (!ry_chat_request_read(&call->chat, RY_OPENAI_CHAT, ry_buffer_text(&call->body),
                                   &problem))
        finish(episode, problem.message, false);
    else
        post(&episode->task);
}

/* The note counts towards the limit. */
static void write_within(struct ry_buffer *out, struct ry_str text, size_t most)
{
    char note[64] = "";

    if (text.size > most)
        snprintf(note, sizeof note, "\n[cut here, of %zu bytes in all]", text.size);
    ry_buffer_append(out, ry_str_clip(text, most - strlen(note)));
    ry_buffer_append(out, ry_str_of(note));
}

static void set_result(struct episode *episode, bool is_outage, struct ry_str text)
{
    episode->met_outage = is_outage;
    ry_buffer_append(&episode->result, text);
}

static void take_result(void *opaque, bool is_outage, struct ry_str text)
{
    struct episode *episode = opaque;

    set_result(episode, is_outage, text);
    wake(&episode->task);
}

static bool start_python(struct episode *episode, struct ry_str arguments)
{
    const struct ry_interpreter_source *source = &episode->task.loop->config.interpreters;
    struct ry_json_value code =
        ry_json_member((struct ry_json_value){RY_JSON_OBJECT, arguments}, "code");
    struct ry_interpreter_order order = {.timeout = episode->job->terms.timeout,
                                         .most_output = episode->job->terms.most_output,
                                         .done = take_result,
                                         .owner = episode};
    size_t members = 0;

    RY_JSON_FOR_EACH (member, arguments)
        members++;
    if (members != 1 || code.type != RY_JSON_STRING ||
        !ry_json_decode(ry_scanner(), code, &episode->arena, &order.code)) {
        set_result(episode, false,
                   RY_STR("Error: " RY_PYTHON_TOOL " takes one argument, the string \"code\""));
        return false;
    }
    if (!episode->interpreter && !(episode->interpreter = source->open(source->context))) {
        set_result(episode, true, RY_STR("out of memory"));
        return false;
    }
    source->run(episode->interpreter, &order);
    return true;
}

static bool start_mcp(struct episode *episode, const struct ry_tool *tool, struct ry_str arguments)
{
    struct ry_mcp_session **session = &episode->sessions[tool->position];

    if (!*session && !(*session = ry_mcp_session_new(episode->task.loop->client, tool->source,
                                                     take_result, episode))) {
        set_result(episode, true, RY_STR("out of memory"));
        return false;
    }
    episode->mcp_tool = tool;
    ry_mcp_call(*session, &(struct ry_mcp_tool_call){tool->name, tool->schema, arguments},
                episode->job->terms.timeout);
    return true;
}

/* False if it has its result already. */
static bool start_call(struct episode *episode)
{
    const struct ry_tool_call *call = &episode->reply.calls[episode->answered_calls];
    struct ry_str offered = ry_buffer_text(&episode->row_tools);
    const struct ry_tool *tool = ry_catalog_find(episode->catalog, offered, call->name);

    episode->task.loop->call_count++;
    if (episode->answered_calls >= MOST_CALLS) {
        ry_buffer_format(&episode->result, "Error: not run, as a reply may make only %d calls",
                         MOST_CALLS);
        return false;
    }
    if (!tool) {
        ry_buffer_format(&episode->result, "Error: there is no tool \"%.*s\". The tools are: ",
                         RY_STR_ARG(call->name));
        ry_catalog_write_names(&episode->result, episode->catalog, offered);
        return false;
    }
    return tool->source == RY_PYTHON_SOURCE ? start_python(episode, call->arguments)
                                            : start_mcp(episode, tool, call->arguments);
}

/* After a call that went to a tool. */
static void note_ending(struct episode *episode)
{
    const struct ry_tool *tool = episode->mcp_tool;

    episode->mcp_tool = NULL;
    if (!tool) {
        episode->job->has_run_python |= !episode->met_outage;
        return;
    }
    enum ry_mcp_ending ending = ry_mcp_session_ending(episode->sessions[tool->position]);

    if (ending == RY_MCP_CALL_SUCCEEDED)
        add_name(&episode->job->working_tools, tool->name);
    else if (ending == RY_MCP_CALL_TIMED_OUT)
        add_name(&episode->hung_tools, tool->name);
}

/* False if that has finished the episode. */
static bool answer_call(struct episode *episode)
{
    const struct ry_tool_call *call = &episode->reply.calls[episode->answered_calls++];
    struct ry_buffer text = {0};
    struct ry_error problem;

    if (episode->met_outage) {
        ry_fail(&problem, "%.*s", RY_STR_ARG(ry_buffer_text(&episode->result)));
        finish_in_outage(episode, problem.message);
        return false;
    }
    write_within(&text, ry_buffer_text(&episode->result), episode->job->terms.most_output);
    ry_json_item(&episode->messages);
    ry_chat_message_write(&episode->messages,
                          &(struct ry_chat_message){.role = RY_ROLE_TOOL,
                                                    .text = ry_buffer_text(&text),
                                                    .call_id = call->id,
                                                    .call_name = call->name});
    episode->messages.failed |= text.failed || episode->result.failed || episode->arena.failed;
    ry_buffer_free(&text);
    ry_buffer_free(&episode->result);
    return true;
}

static void make_calls(struct episode *episode)
{
    episode->state = CALLING;
    while (episode->answered_calls < episode->reply.call_count)
        if (start_call(episode) || !answer_call(episode))
            return;
    ry_arena_free(&episode->arena);
    ask(episode);
}

static void take_reply(struct episode *episode)
{
    struct ry_str json = ry_arena_take(&episode->arena, &episode->task.call->answer);

    drop_call(&episode->task);
    episode->is_retry = false;
    episode->answered_calls = 0;
    if (!ry_chat_message_read(json, &episode->arena, &episode->reply) || episode->arena.failed) {
        finish(episode, "out of memory", true);
    } else if (!episode->reply.call_count) {
        finish_for_scoring(episode);
    } else {
        ry_json_item(&episode->messages);
        ry_buffer_append(&episode->messages, json);
        make_calls(episode);
    }
}

static void take_turn(struct episode *episode)
{
    struct ry_error problem = episode->task.call->problem;

    switch (episode->task.call->outcome) {
    case RY_EPISODE_ANSWERED:
        take_reply(episode);
        break;
    case RY_EPISODE_OUT_OF_TURNS:
    case RY_EPISODE_OUT_OF_TOKENS:
    case RY_EPISODE_OUT_OF_CONTEXT:
        finish_for_scoring(episode);
        break;
    case RY_EPISODE_INVALID:
    case RY_EPISODE_ENGINE_FAILED:
        finish(episode, problem.message, episode->task.call->outcome == RY_EPISODE_ENGINE_FAILED);
        break;
    case RY_EPISODE_TRY_AGAIN:
        episode->is_retry = true;
        delay(&episode->task);
        break;
    default:
        free_episode(episode);
    }
}

static void drop_catalog(struct job *job)
{
    ry_catalog_release(job->catalog);
    job->catalog = NULL;
}

static void await_catalog(struct episode *episode)
{
    struct ry_error problem;

    ry_link_remove(&episode->waiter.link);
    enum ry_catalog_state state = ry_catalog_poll(episode->catalog, &episode->waiter, &problem);

    if (state == RY_CATALOG_LISTING)
        return;
    if (state != RY_CATALOG_READY) {
        /* Later episodes ask the servers again. */
        if (episode->job->catalog == episode->catalog)
            drop_catalog(episode->job);
        finish_in_outage(episode, problem.message);
    } else if (!ry_catalog_check_row(episode->catalog, ry_buffer_text(&episode->row_tools),
                                     &problem)) {
        finish(episode, problem.message, false);
    } else {
        ask(episode);
    }
}

static void run_episode(struct task *task)
{
    struct episode *episode = RY_OWNER(task, struct episode, task);

    switch (episode->state) {
    case LISTING:
        await_catalog(episode);
        break;
    case ASKING:
        (task->call ? take_turn : ask)(episode);
        break;
    case CALLING:
        note_ending(episode);
        if (answer_call(episode))
            make_calls(episode);
        break;
    case FINISHING:
        if (!task->call)
            post_finish(episode);
        else if (task->call->outcome == RY_EPISODE_TRY_AGAIN)
            delay(task);
        else
            free_episode(episode);
    }
}

static struct episode *find_episode(const struct job *job, uint64_t number)
{
    struct episode *episode;

    HASH_FIND(hh, job->episodes, &number, sizeof number, episode);
    return episode;
}

/* Without memory the episode is not renewed, and so costs an attempt. */
static void begin_episode(struct job *job, const struct ry_episode_call *lease)
{
    struct ry_tool_loop *loop = job->loop;
    size_t sources = job->terms.sources.count;
    struct episode *episode;

    if (!job->catalog)
        job->catalog = ry_catalog_new(loop->client, loop->config.settings, &job->terms.sources,
                                      job->terms.timeout, LIST_PATIENCE);
    if (!job->catalog ||
        !(episode = calloc(1, sizeof *episode + sources * sizeof(struct ry_mcp_session *))))
        return;
    episode->job = job;
    episode->number = lease->episode;
    episode->session_count = sources;
    HASH_ADD(hh, job->episodes, number, sizeof episode->number, episode);
    if (!RY_HASH_WAS_ADDED(episode)) {
        free(episode);
        return;
    }
    loop->episode_count++;
    task_init(&episode->task, loop, run_episode);
    ry_waiter_init(&episode->waiter, wake, &episode->task);
    episode->catalog = ry_catalog_retain(job->catalog);

    struct ry_json_value members = {RY_JSON_OBJECT, ry_buffer_text(&lease->answer)};
    struct ry_str messages = ry_json_member(members, "messages").text;
    struct ry_json_value tools = ry_json_member(members, "tools");

    ry_buffer_append(&episode->messages, ry_str_slice(messages, 0, messages.size - 1));
    if (tools.type == RY_JSON_ARRAY)
        ry_buffer_append(&episode->row_tools, tools.text);
    await_catalog(episode);
}

/* Jobs. */

static void free_lease(struct lease *lease)
{
    task_end(&lease->task);
    ry_link_remove(&lease->link);
    lease->job->lease_count--;
    free(lease);
}

/* A job between its steps answers no lease, which then waits for the next step. */
static void post_lease(struct lease *lease)
{
    struct ry_episode_call *call = new_call(&lease->task, RY_LEASE, lease->job);

    lease->starts = lease->job->starts;
    if (call) {
        call->deadline = ry_now() + LEASE_SECONDS;
        call->ttl = TTL_SECONDS;
    }
    post(&lease->task);
}

static void run_lease(struct task *task);

static void ask_for_episodes(struct job *job)
{
    struct lease *lease;

    while (job->is_running && job->lease_count < job->wanted_leases &&
           job->lease_count + HASH_COUNT(job->episodes) < MOST_EPISODES &&
           (lease = calloc(1, sizeof *lease))) {
        task_init(&lease->task, job->loop, run_lease);
        lease->job = job;
        ry_list_append(&job->leases, &lease->link);
        job->lease_count++;
        post_lease(lease);
    }
}

static void run_lease(struct task *task)
{
    struct lease *lease = RY_OWNER(task, struct lease, task);
    struct job *job = lease->job;

    switch (task->call ? task->call->outcome : RY_EPISODE_NONE_DUE) {
    case RY_EPISODE_ANSWERED:
        job->wanted_leases = ry_min(2 * job->wanted_leases, MOST_LEASES);
        begin_episode(job, task->call);
        break;
    case RY_EPISODE_NONE_DUE:
        job->wanted_leases = 1;
        break;
    case RY_EPISODE_TRY_AGAIN:
        delay(task);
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
static bool check_python(struct job *job, struct ry_error *error)
{
    const struct ry_interpreter_source *source = &job->loop->config.interpreters;

    if (job->has_run_python || !has_python(&job->terms.sources) ||
        source->check(source->context, job->terms.timeout, error))
        job->python_possible_at = ry_now();
    return ry_now() < job->python_possible_at + PYTHON_PATIENCE;
}

/* An episode that waits for a tool would not otherwise learn that it is over. */
static void post_renewal(struct job *job)
{
    struct ry_episode_call *call = new_call(&job->renewal, RY_RENEW, job);

    if (!call)
        return;
    call->lacks_sessions = job->lacking_sessions > 0;
    call->fails_job = !check_python(job, &call->problem);
    ry_buffer_append(&call->body, RY_STR("{\"episodes\": ["));
    for (const struct episode *episode = job->episodes; episode; episode = episode->hh.next) {
        ry_json_item(&call->body);
        ry_json_write_string(&call->body,
                             ry_str_of(ry_episode_id_of(job->id, episode->number).text));
    }
    ry_buffer_append(&call->body, RY_STR("]}"));
    post(&job->renewal);
}

static void run_renewal(struct task *task)
{
    struct job *job = RY_OWNER(task, struct job, renewal);
    char id[RY_LONGEST_NAME + 1];
    struct episode *episode;
    uint64_t number;

    if (task->call && task->call->outcome == RY_EPISODE_ANSWERED) {
        struct ry_json_value answer = {RY_JSON_OBJECT, ry_buffer_text(&task->call->answer)};

        job->is_between_steps = task->call->is_between_steps;
        RY_JSON_FOR_EACH (ended, ry_json_member(answer, "ended").text)
            if (ry_episode_id_read(ry_json_string_body(ended.value), id, &number) &&
                (episode = find_episode(job, number)))
                free_episode(episode);
    }
    drop_call(task);
    job->renewed_at = ry_now();
}

static void free_job(struct job *job)
{
    struct episode *episode, *next;

    RY_EACH (struct lease, lease, &job->leases, link)
        free_lease(lease);
    HASH_ITER(hh, job->episodes, episode, next)
    free_episode(episode);
    task_end(&job->renewal);
    drop_catalog(job);
    ry_buffer_free(&job->working_tools);
    HASH_DEL(job->loop->jobs, job);
    free(job);
}

/* NULL when out of memory. */
static struct job *find_or_add_job(struct ry_tool_loop *loop, const char *id)
{
    struct job *job;

    HASH_FIND_STR(loop->jobs, id, job);
    if (job || !(job = calloc(1, sizeof *job)))
        return job;
    job->loop = loop;
    snprintf(job->id, sizeof job->id, "%s", id);
    ry_link_init(&job->leases);
    task_init(&job->renewal, loop, run_renewal);
    HASH_ADD_STR(loop->jobs, id, job);
    if (RY_HASH_WAS_ADDED(job))
        return job;
    free(job);
    return NULL;
}

/* A job of that id may have been deleted meanwhile, and submitted with other tools. */
static void run_notice(struct task *task)
{
    struct notice *notice = RY_OWNER(task, struct notice, task);
    struct job *job = find_or_add_job(task->loop, notice->job);

    if (!job) {
        delay(task);
        return;
    }
    job->terms = notice->terms;
    job->starts++;
    job->is_running = true;
    job->is_between_steps = false;
    job->python_possible_at = ry_now();
    job->wanted_leases = ry_max(job->wanted_leases, 1);
    free(notice);
    drop_catalog(job);
    ask_for_episodes(job);
}

/* Python sessions. A job between its steps would keep its own until the next step, for which its
 * trainer may not ask before another job, such as an evaluation, has had some. */

static bool lacks_session(const struct episode *episode)
{
    return episode->interpreter &&
           episode->task.loop->config.interpreters.lacks_place(episode->interpreter);
}

static size_t count_lacking_sessions(const struct job *job)
{
    size_t count = 0;

    for (const struct episode *episode = job->episodes; episode; episode = episode->hh.next)
        count += episode->state == CALLING && lacks_session(episode);
    return count;
}

/* Those that wait give way too, as they would take the places. Returns how many are still wanted.
 */
static size_t free_sessions(struct job *job, size_t wanted)
{
    struct episode *episode, *next;

    HASH_ITER(hh, job->episodes, episode, next)
    {
        if (lacks_session(episode))
            give_way(episode);
    }
    HASH_ITER(hh, job->episodes, episode, next)
    {
        if (wanted && episode->interpreter) {
            give_way(episode);
            wanted--;
        }
    }
    return wanted;
}

static void share_sessions(struct ry_tool_loop *loop)
{
    size_t wanted = 0;

    for (struct job *job = loop->jobs; job; job = job->hh.next) {
        job->lacking_sessions = job->is_between_steps ? 0 : count_lacking_sessions(job);
        wanted += job->lacking_sessions;
    }
    for (struct job *job = loop->jobs; job && wanted; job = job->hh.next)
        if (job->is_between_steps)
            wanted = free_sessions(job, wanted);
}

/* The thread. */

static void tick(struct ry_tool_loop *loop)
{
    struct job *job, *next;

    for (struct ry_link *link; (link = ry_list_take(&loop->delayed));)
        wake(RY_OWNER(link, struct task, delayed));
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
static struct task *take_task(struct ry_tool_loop *loop, bool *is_stopping)
{
    pthread_mutex_lock(&loop->lock);
    struct ry_link *link = (*is_stopping = loop->is_stopping) ? NULL : ry_list_take(&loop->ready);

    pthread_mutex_unlock(&loop->lock);
    return link ? RY_OWNER(link, struct task, ready) : NULL;
}

static void *work(void *opaque)
{
    struct ry_tool_loop *loop = opaque;
    double next_tick = 0;

    for (bool is_stopping = false; !is_stopping;) {
        struct task *task = NULL;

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
                       struct terms *terms, struct ry_error *error)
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
    struct terms terms;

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
    task_init(&notice->task, loop, run_notice);
    wake(&notice->task);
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
    struct job *job, *next;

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
