/* Samples on their way to an engine, and what each kind of answer means for them. */
#include "common/base/clock.h"
#include "rollout-manager/rollouts/run/call.h"

#include <math.h>

enum { REPLY_BYTES = 16 * 1024 * 1024, REPLY_BYTES_A_TOKEN = 4096 };

static const double LONGEST_BACK_OFF = 2;
static const double LONGEST_RETRY_AFTER = 600;

static void count_tokens(struct ry_call *call, size_t before)
{
    size_t now = ry_generation_tokens(&call->sample->generation);
    size_t gained = now > before ? now - before : 0;

    call->run->load.tokens += gained;
    call->engine->tokens += gained;
    if (gained)
        call->heard_at = call->engine->heard_at = call->engine->produced_at = ry_now();
}

static bool read_events(struct ry_exchange *exchange)
{
    struct ry_call *call = RY_OWNER(exchange, struct ry_call, exchange);
    struct ry_buffer *bytes = &exchange->reply;
    size_t before = call->sample->generation.token_ids.count;
    size_t used = ry_reply_read_events(&call->reply, ry_buffer_text(bytes));

    bytes->size -= used;
    memmove(bytes->data, bytes->data + used, bytes->size);
    count_tokens(call, before);
    ry_sample_account(call->run, call->sample);
    if (call->sample->held > exchange->largest_reply)
        exchange->problem = "its reply is too large";
    return !call->reply.outcome && !exchange->problem;
}

static void end_exchange(struct ry_exchange *exchange)
{
    struct ry_call *call = RY_OWNER(exchange, struct ry_call, exchange);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);
    size_t before = ry_generation_tokens(&call->sample->generation);

    if (outcome == RY_GENERATED) {
        ry_reply_finish(&call->reply, ry_buffer_text(&exchange->reply));
        count_tokens(call, before);
        outcome = call->reply.outcome;
        problem = call->reply.problem;
        ry_engine_blank_key(call->engine, problem.message, strlen(problem.message));
    }
    /* A chat server is not at fault for lacking the route that raw text and token ids need. */
    if (outcome == RY_ROUTE_ABSENT && call->reply.dialect == RY_COMPLETIONS &&
        call->engine->dialect == RY_CHAT)
        outcome = RY_REJECTED;
    ry_generating_conclude(call, outcome, &problem);
}

static void record_success(struct ry_call *call, double now)
{
    struct ry_run *run = call->run;
    const struct ry_generation *generation = &call->sample->generation;
    size_t tokens = ry_generation_tokens(generation);

    call->is_finished = true;
    call->engine->samples++;
    run->call_seconds += now - call->started;

    /* Without a count, a token is taken to be four bytes. */
    run->call_tokens +=
        (double)ry_max(1, tokens ? tokens - call->reply.start.id_count : generation->text.size / 4);
    run->starved_seconds = 0;
}

void ry_generating_conclude(struct ry_call *call, enum ry_call_outcome outcome,
                            const struct ry_error *problem)
{
    struct ry_run *run = call->run;
    struct ry_sample *sample = call->sample;
    struct ry_engine *engine = call->engine;
    enum ry_dialect dialect = call->reply.dialect;
    double retry_after = fmin(call->exchange.retry_after, LONGEST_RETRY_AFTER);
    double now = ry_now();

    /* That is how a trainer makes room for new weights, and nobody's fault. */
    bool is_excused =
        outcome == RY_ABORTED &&
        (run->config.pool->is_paused || call->reply.safe.id_count > call->reply.start.id_count);

    if (outcome == RY_GENERATED)
        record_success(call, now);

    /* The same seed from the same place draws the same tokens, so the gap brings no bias. */
    if (outcome == RY_GAPPED)
        call->reply.safe = call->reply.start;
    sample->avoids_stream = outcome == RY_GAPPED;
    ry_call_cancel(call);
    if (!is_excused)
        ry_engine_record(engine, dialect, outcome, problem, retry_after, sample->failures > 0);
    bool is_blamed =
        !is_excused && (outcome == RY_ABORTED || outcome == RY_BROKEN || outcome == RY_TIMED_OUT);

    sample->failures += is_blamed;
    sample->avoid = is_blamed ? engine : NULL;
    if (outcome == RY_GENERATED)
        ry_grading_add(run, sample);
    else if (outcome == RY_OVERFLOWED || outcome == RY_REJECTED ||
             sample->failures > run->settings->retries)
        ry_call_blame(run, sample->group, sample, engine, outcome, problem);
    else if (is_blamed || outcome == RY_OVERLOADED)
        ry_sample_rest(run, sample,
                       now + fmax(retry_after, ry_back_off(sample->rests++, LONGEST_BACK_OFF)));
    else
        ry_sample_wait(run, sample);
}

/* OpenAI's two routes take different prompts. Fails if the engine would not get all of this one. */
static bool choose_form(const struct ry_live_group *group, const struct ry_engine *engine,
                        struct ry_generation_request *request, struct ry_error *error)
{
    request->dialect = engine->dialect;
    request->prompt = ry_buffer_text(&group->prompt.content);
    request->tools = group->tools;
    if (engine->dialect == RY_CHAT && group->messages.size)
        request->prompt = ry_buffer_text(&group->messages);
    else if (engine->dialect == RY_CHAT)
        request->dialect = RY_COMPLETIONS;
    if (request->dialect == RY_COMPLETIONS && ry_str_has_at(request->prompt, 0, "[{"))
        return ry_fail(error, "it has no chat route for a prompt of messages");
    if (group->tools.size && (request->dialect == RY_COMPLETIONS || !group->messages.size))
        return ry_fail(error,
                       "the row's tools need a chat template, and its prompt is sent without one");
    return !group->has_media || request->dialect == RY_CHAT ||
           ry_fail(error, "the prompt has an image or other media, which token ids cannot carry; "
                          "give the engine the kind chat (--kind chat)");
}

/* A response may use what is left of the context. If nothing is, the engine says so. */
static size_t token_budget(const struct ry_run *run, struct ry_sample *sample,
                           const struct ry_engine *engine)
{
    struct ry_live_group *group = sample->group;
    struct ry_str ids = ry_buffer_text(&group->prompt.token_ids);
    size_t earlier = sample->generation.token_ids.count;
    size_t budget = run->settings->max_tokens - ry_min(earlier, run->settings->max_tokens - 1);

    if (!ry_is_token_exact(engine->dialect) || !engine->context)
        return budget;
    if (!group->prompt_tokens)
        group->prompt_tokens = ry_number_list_count(ids);
    size_t used = group->prompt_tokens + earlier + 1;

    return ry_min(budget, engine->context > used ? engine->context - used : 1);
}

static void start(struct ry_run *run, struct ry_sample *sample, struct ry_engine *engine,
                  double now)
{
    const struct ry_rollout_settings *settings = run->settings;
    struct ry_live_group *group = sample->group;
    struct ry_generation *generation = &sample->generation;
    bool is_exact = ry_is_token_exact(engine->dialect);

    if (!is_exact && settings->keeps_partial && !run->has_warned) {
        RY_LOG(engine->log, RY_WARNING,
               "an engine takes no token ids, so its partial samples start again",
               ry_log_text("engine", engine->spec.url));
        run->has_warned = true;
    }
    if (!is_exact)
        ry_sample_start_over(run, sample);
    struct ry_generation_request request = {
        .model = settings->model ? settings->model : engine->model,
        .prompt_ids = ry_buffer_text(&group->prompt.token_ids),
        .earlier_ids = ry_buffer_text(&generation->token_ids.json),
        .max_tokens = token_budget(run, sample, engine),
        .seed = ry_sample_seed(settings, group->prompt.number, ry_sample_index(sample),
                               generation->token_ids.count),
        .id = ++engine->last_request_id,
        .is_streamed = is_exact && settings->keeps_partial && !sample->avoids_stream};
    struct ry_generation_mark mark = ry_generation_mark(generation);
    struct ry_error problem;

    group->has_started = true;
    if (!choose_form(group, engine, &request, &problem)) {
        ry_call_blame(run, group, sample, engine, RY_REJECTED, &problem);
        return;
    }
    ry_sample_detach(run, sample);
    sample->state = RY_SAMPLE_CALLED;
    group->home = engine;
    struct ry_call *call = ry_call_new(run, group, sample, engine, now);

    if (!call)
        return;
    call->reply = (struct ry_reply){request.dialect,
                                    request.max_tokens,
                                    settings->sampling.wants_logprobs,
                                    settings->sampling.extra != NULL,
                                    generation,
                                    mark,
                                    mark,
                                    .scratch = &run->config.pool->scratch};
    call->request_id = request.id;
    call->exchange.largest_reply = REPLY_BYTES + REPLY_BYTES_A_TOKEN * settings->max_tokens;
    call->exchange.on_data = request.is_streamed ? read_events : NULL;
    call->exchange.on_end = end_exchange;
    ry_call_send(call, ry_write_generation_request(&call->exchange.request, &run->parts, &request));
}

bool ry_run_has_waiting_samples(const struct ry_run *run)
{
    return !ry_link_is_alone(&run->ready) && run->engines.free_slots && run->grading.answered &&
           !run->has_failed && !run->engines.is_settling && !run->config.pool->is_paused;
}

bool ry_run_dispatch(struct ry_run *run, double now)
{
    if (!ry_run_has_waiting_samples(run))
        return false;
    struct ry_live_group *group = RY_OWNER(run->ready.next, struct ry_live_group, queue);
    struct ry_sample *sample = RY_OWNER(group->waiting.next, struct ry_sample, link);
    bool is_continued = sample->generation.token_ids.count && run->engines.has_exact;
    size_t index = ry_route(is_continued ? run->engines.exact : run->engines.usable,
                            run->config.pool->count, group->home ? &group->home->breaker : NULL,
                            sample->avoid ? &sample->avoid->breaker : NULL, now);

    if (index == RY_NOT_FOUND)
        return false;
    run->engines.free_slots--;
    start(run, sample, run->config.pool->engines[index], now);
    return true;
}
