/* One episode of the built-in loop. It goes
 *
 *     LISTING  ASKING  [CALLING...  ASKING]...  FINISHING
 *
 * Its calls run one after another, since each may depend on the state that the last has left. */
#include "common/base/clock.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "rollout-manager/tools/loop_state.h"

#include <stdlib.h>

enum { MOST_CALLS = 16 }; /* Of one reply. */

static const double LIST_PATIENCE = 5;
static const double WARNING_SECONDS = 10;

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

static void close_tools(struct ry_loop_episode *episode)
{
    for (size_t i = 0; i < episode->session_count; i++) {
        ry_mcp_session_close(episode->sessions[i]);
        episode->sessions[i] = NULL;
    }
    if (episode->interpreter)
        episode->task.loop->config.interpreters.close(episode->interpreter);
    episode->interpreter = NULL;
}

void ry_loop_episode_free(struct ry_loop_episode *episode)
{
    close_tools(episode);
    ry_link_remove(&episode->waiter.link);
    ry_loop_task_end(&episode->task);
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

static void post_finish(struct ry_loop_episode *episode)
{
    struct ry_episode_call *call = ry_loop_task_new_call(&episode->task, RY_FINISH, episode->job);

    if (call) {
        call->episode = episode->number;
        call->gives_way = episode->gives_way;
        ry_buffer_append(&call->body, ry_buffer_text(&episode->messages));
    }
    ry_loop_task_post(&episode->task);
}

/* With a `problem` the sample is an error, or else is `retried`. */
static void finish(struct ry_loop_episode *episode, const char *problem, bool is_retried)
{
    struct ry_buffer *body = &episode->messages;

    ry_loop_task_drop_call(&episode->task);
    close_tools(episode);
    ry_buffer_free(body);
    ry_buffer_append_char(body, '{');
    if (problem)
        ry_json_put_text(body, "error", problem);
    if (is_retried)
        ry_json_put_bool(body, "retry", true);
    ry_buffer_append_char(body, '}');
    episode->state = RY_LOOP_FINISHING;
    if (body->failed)
        ry_loop_episode_free(episode);
    else
        post_finish(episode);
}

static void finish_in_outage(struct ry_loop_episode *episode, const char *problem)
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

void ry_loop_episode_give_way(struct ry_loop_episode *episode)
{
    close_tools(episode);
    ry_loop_task_end(&episode->task);
    episode->gives_way = true;
    finish(episode, NULL, false);
}

/* A timeout is the model's doing only if some call of that tool can succeed. */
static bool check_timeouts(const struct ry_loop_episode *episode, struct ry_error *error)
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

static void finish_for_scoring(struct ry_loop_episode *episode)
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

static void ask(struct ry_loop_episode *episode)
{
    struct ry_episode_call *call = ry_loop_task_new_call(&episode->task, RY_TURN, episode->job);
    struct ry_error problem;

    episode->state = RY_LOOP_ASKING;
    if (!call) {
        ry_loop_task_delay(&episode->task);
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
        ry_loop_task_post(&episode->task);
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

static void set_result(struct ry_loop_episode *episode, bool is_outage, struct ry_str text)
{
    episode->met_outage = is_outage;
    ry_buffer_append(&episode->result, text);
}

static void take_result(void *opaque, bool is_outage, struct ry_str text)
{
    struct ry_loop_episode *episode = opaque;

    set_result(episode, is_outage, text);
    ry_loop_task_wake(&episode->task);
}

static bool start_python(struct ry_loop_episode *episode, struct ry_str arguments)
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

static bool start_mcp(struct ry_loop_episode *episode, const struct ry_tool *tool,
                      struct ry_str arguments)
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
static bool start_call(struct ry_loop_episode *episode)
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
static void note_ending(struct ry_loop_episode *episode)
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
static bool answer_call(struct ry_loop_episode *episode)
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

static void make_calls(struct ry_loop_episode *episode)
{
    episode->state = RY_LOOP_CALLING;
    while (episode->answered_calls < episode->reply.call_count)
        if (start_call(episode) || !answer_call(episode))
            return;
    ry_arena_free(&episode->arena);
    ask(episode);
}

static void take_reply(struct ry_loop_episode *episode)
{
    struct ry_str json = ry_arena_take(&episode->arena, &episode->task.call->answer);

    ry_loop_task_drop_call(&episode->task);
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

static void take_turn(struct ry_loop_episode *episode)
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
        ry_loop_task_delay(&episode->task);
        break;
    default:
        ry_loop_episode_free(episode);
    }
}

void ry_loop_job_drop_catalog(struct ry_loop_job *job)
{
    ry_catalog_release(job->catalog);
    job->catalog = NULL;
}

static void await_catalog(struct ry_loop_episode *episode)
{
    struct ry_error problem;

    ry_link_remove(&episode->waiter.link);
    enum ry_catalog_state state = ry_catalog_poll(episode->catalog, &episode->waiter, &problem);

    if (state == RY_CATALOG_LISTING)
        return;
    if (state != RY_CATALOG_READY) {
        /* Later episodes ask the servers again. */
        if (episode->job->catalog == episode->catalog)
            ry_loop_job_drop_catalog(episode->job);
        finish_in_outage(episode, problem.message);
    } else if (!ry_catalog_check_row(episode->catalog, ry_buffer_text(&episode->row_tools),
                                     &problem)) {
        finish(episode, problem.message, false);
    } else {
        ask(episode);
    }
}

static void run_episode(struct ry_loop_task *task)
{
    struct ry_loop_episode *episode = RY_OWNER(task, struct ry_loop_episode, task);

    switch (episode->state) {
    case RY_LOOP_LISTING:
        await_catalog(episode);
        break;
    case RY_LOOP_ASKING:
        (task->call ? take_turn : ask)(episode);
        break;
    case RY_LOOP_CALLING:
        note_ending(episode);
        if (answer_call(episode))
            make_calls(episode);
        break;
    case RY_LOOP_FINISHING:
        if (!task->call)
            post_finish(episode);
        else if (task->call->outcome == RY_EPISODE_TRY_AGAIN)
            ry_loop_task_delay(task);
        else
            ry_loop_episode_free(episode);
    }
}

struct ry_loop_episode *ry_loop_episode_find(const struct ry_loop_job *job, uint64_t number)
{
    struct ry_loop_episode *episode;

    HASH_FIND(hh, job->episodes, &number, sizeof number, episode);
    return episode;
}

void ry_loop_episode_begin(struct ry_loop_job *job, const struct ry_episode_call *lease)
{
    struct ry_tool_loop *loop = job->loop;
    size_t sources = job->terms.sources.count;
    struct ry_loop_episode *episode;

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
    ry_loop_task_init(&episode->task, loop, run_episode);
    ry_waiter_init(&episode->waiter, ry_loop_task_wake, &episode->task);
    episode->catalog = ry_catalog_retain(job->catalog);

    struct ry_json_value members = {RY_JSON_OBJECT, ry_buffer_text(&lease->answer)};
    struct ry_str messages = ry_json_member(members, "messages").text;
    struct ry_json_value tools = ry_json_member(members, "tools");

    ry_buffer_append(&episode->messages, ry_str_slice(messages, 0, messages.size - 1));
    if (tools.type == RY_JSON_ARRAY)
        ry_buffer_append(&episode->row_tools, tools.text);
    await_catalog(episode);
}
