/* A prompt's token ids, and then the text of the last of them, which tells a scorer whether the
 * response starts as thinking. They are asked of an engine once for a whole group. */
#include "common/base/clock.h"
#include "common/json/json_write.h"
#include "rollout-manager/rollouts/run/call.h"

#include <math.h>

enum { ENCODINGS_AN_ENGINE = 16, LARGEST_REPLY = 256 * 1024 * 1024 };

static const double LONGEST_BACK_OFF = 2;

static bool read_answer(struct ry_call *call)
{
    struct ry_live_group *group = call->group;
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(&call->exchange.reply));
    struct ry_json_value answer;
    struct ry_number_list ids = {0};

    if (!ry_json_read_value(&cursor, &answer))
        return false;
    if (call->reply.dialect == RY_LLAMA_CPP && group->messages.size && !group->templated.size) {
        struct ry_json_value text = ry_json_member(answer, "prompt");

        if (text.type == RY_JSON_STRING)
            ry_buffer_append(&group->templated, text.text);
        return group->templated.size > 0;
    }
    if (!ry_read_token_ids(ry_json_member(answer, "tokens"), &ids) || !ids.count) {
        ry_buffer_free(&ids.json);
        return false;
    }
    ry_buffer_free(&group->prompt.token_ids);
    group->prompt.token_ids = ids.json;
    ry_journal_set_prompt_ids(call->run->config.journal, &group->prompt);
    return true;
}

static void end_exchange(struct ry_exchange *exchange)
{
    struct ry_call *call = RY_OWNER(exchange, struct ry_call, exchange);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);

    if (outcome == RY_GENERATED && !read_answer(call)) {
        outcome = RY_BROKEN;
        ry_fail(&problem, "it did not give the prompt's token ids");
    }
    ry_encoding_conclude(call, outcome, &problem);
}

static bool read_ending(struct ry_call *call)
{
    static const char *const keys[] = {
        [RY_VLLM] = "prompt", [RY_SGLANG] = "text", [RY_LLAMA_CPP] = "content"};
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(&call->exchange.reply));
    struct ry_json_value answer;

    if (!ry_json_read_value(&cursor, &answer))
        return false;
    struct ry_json_value text = ry_json_member(answer, keys[call->reply.dialect]);

    if (text.type != RY_JSON_STRING)
        return false;

    /* A group may be queued for this before a stored sample of it turns out to have the ending. */
    ry_buffer_clear(&call->group->ending);
    ry_json_write_value(&call->group->ending, text.text);
    if (call->group->ending.failed)
        ry_run_fail(call->run, "out of memory");
    return true;
}

static void go_without_ending(struct ry_call *call, const struct ry_error *problem)
{
    call->group->lacks_ending = true;
    if (!call->run->has_warned_of_ending)
        RY_LOG(
            call->engine->log, RY_WARNING,
            "an engine cannot show how prompts end; if its template opens the thinking, give the "
            "option require_think_end=true",
            ry_log_text("engine", call->engine->spec.url), ry_log_text("reason", problem->message));
    call->run->has_warned_of_ending = true;
}

static void end_ending_exchange(struct ry_exchange *exchange)
{
    struct ry_call *call = RY_OWNER(exchange, struct ry_call, exchange);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);

    if (outcome == RY_GENERATED && !read_ending(call)) {
        outcome = RY_REJECTED;
        ry_fail(&problem, "it did not give the text of the prompt's last tokens");
    }
    bool is_refused = outcome == RY_ROUTE_ABSENT || outcome == RY_BARRED || outcome == RY_REJECTED;

    call->run->has_had_ending |= outcome == RY_GENERATED;
    if (is_refused && !call->run->has_had_ending) {
        go_without_ending(call, &problem);
        outcome = RY_GENERATED;
    }
    ry_encoding_conclude(call, outcome, &problem);
}

void ry_encoding_conclude(struct ry_call *call, enum ry_call_outcome outcome,
                          const struct ry_error *problem)
{
    struct ry_run *run = call->run;
    struct ry_live_group *group = call->group;
    struct ry_engine *engine = call->engine;
    enum ry_dialect dialect = call->reply.dialect;
    double retry_after = call->exchange.retry_after;

    ry_call_cancel(call);
    ry_group_enqueue(run, group);
    if (outcome == RY_GENERATED)
        return;
    ry_engine_record(engine, dialect, outcome, problem, retry_after, group->failures > 0);
    group->failures += outcome == RY_BROKEN || outcome == RY_TIMED_OUT;
    group->failed_at = engine;
    group->rests_until = ry_now() + ry_back_off(group->failures, LONGEST_BACK_OFF);
    if (outcome == RY_OVERFLOWED || outcome == RY_REJECTED ||
        group->failures > run->settings->retries)
        ry_call_blame(run, group, NULL, engine, outcome, problem);
}

static struct ry_engine *choose_engine(const struct ry_run *run, const struct ry_engine *avoid,
                                       double now)
{
    struct ry_engine *best = NULL;

    for (size_t i = 0; i < run->config.pool->count; i++) {
        struct ry_engine *engine = run->config.pool->engines[i];

        if (run->engines.exact[i] && now >= engine->breaker.rests_until &&
            engine->encodings < ENCODINGS_AN_ENGINE &&
            (!best || best == avoid || (engine != avoid && engine->encodings < best->encodings)))
            best = engine;
    }
    return best;
}

static void start(struct ry_run *run, struct ry_live_group *group, struct ry_engine *engine,
                  double now)
{
    struct ry_generation_request request = {
        engine->dialect, run->settings->model ? run->settings->model : engine->model,
        .prompt = ry_buffer_text(group->messages.size ? &group->messages : &group->prompt.content),
        .tools = group->tools, .prompt_ids = ry_buffer_text(&group->prompt.token_ids)};
    struct ry_call *call = ry_call_new(run, group, NULL, engine, now);

    if (!call)
        return;
    if (engine->dialect == RY_LLAMA_CPP && group->templated.size)
        request.prompt = ry_buffer_text(&group->templated);
    call->reply.dialect = engine->dialect;
    call->exchange.largest_reply = LARGEST_REPLY;
    if (request.prompt_ids.size) {
        call->exchange.on_end = end_ending_exchange;
        ry_call_send(call, ry_write_ending_request(&call->exchange.request, &request));
        return;
    }
    call->exchange.on_end = end_exchange;
    ry_call_send(call, ry_write_encoding_request(&call->exchange.request, &run->parts, &request));
}

void ry_calls_encode(struct ry_run *run, double now)
{
    for (struct ry_link *at = run->unencoded.next;
         at != &run->unencoded && !run->config.pool->is_paused && !run->has_failed;) {
        struct ry_live_group *group = RY_OWNER(at, struct ry_live_group, queue);
        struct ry_engine *engine = choose_engine(run, group->failed_at, now);

        at = at->next;
        if (!engine)
            return;
        if (now >= group->rests_until)
            start(run, group, engine, now);
    }
}
