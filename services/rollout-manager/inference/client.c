/* A client's requests, from their submission until they are finished.
 *
 * A request waits in its prompt's list, and a prompt with waiting requests is in one of two queues.
 * It is `untokenised` until an engine has given its token ids and the text of the last of them,
 * which tells a scorer whether the response starts as thinking. Then it is `ready`, and the pool
 * sends its requests to engines. Each attempt is a call, after which the request is finished, waits
 * again, or first rests for a back-off. A call that ends early leaves the sample with the tokens
 * from which it can be continued, if the client keeps partial samples.
 *
 * An episode's turn whose engine is full is `awaiting_home` for a while, as another would have to
 * read the whole history again.
 *
 * Whenever the weights change under a call, its sample begins a new segment. Where the engine has a
 * mark, its replies must bear that, and its own spans replace those segments.
 *
 * The public functions are at the end. All others need the pool's lock. */

#include "common/base/clock.h"
#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/overflow.h"
#include "rollout-manager/inference/dialects/reply.h"
#include "rollout-manager/inference/engine_choice.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum {
    TOKENISINGS_AN_ENGINE = 16,
    LARGEST_TOKENS_REPLY = 256 * 1024 * 1024,
    REPLY_BYTES = 16 * 1024 * 1024,
    REPLY_BYTES_A_TOKEN = 4096,
};

static const double LONGEST_BACK_OFF = 2;
static const double LONGEST_RETRY_AFTER = 600;
static const double LONGEST_WAIT_FOR_HOME = 10;

/* A silent request may take this long, and so many times what its tokens would at the mean speed.
 */
static const double SHORTEST_DEADLINE = 30;
static const double SLOWDOWN_ALLOWED = 4;
static const double DEADLINE_WITHOUT_MEASURE = 3600;

/* Shorter waits are not worth telling of. */
static const double NOTABLE_WAIT = 1;
static const double NOTABLE_SILENCE = 20;

struct ry_inference_client {
    struct ry_engine_pool *pool;
    struct ry_link outbox; /* These two are the owner's, and need no lock. */
    struct ry_link inbox;

    struct ry_client_load load;
    struct ry_client_config config;
    struct ry_request_parts parts[RY_MOST_DIALECTS];
    struct ry_engine_choice choice;

    struct ry_link prompts;
    struct ry_link untokenised;
    struct ry_link ready;
    struct ry_link awaiting_home;
    struct ry_link requests; /* All from the flush until the poll. */
    struct ry_link resting;
    struct ry_link finished;
    struct ry_link calls;
    size_t waiting;

    int64_t lowest_version;
    size_t told_slots;
    bool has_news;
    uint64_t tokens;
    double call_seconds; /* Of successful calls, and their tokens. */
    double call_tokens;
    size_t rejections;
    double ticked_at;
    double starved_seconds;
    bool has_had_ending; /* An engine has given one, so a refusal is a failure. */
    bool has_warned_of_ending;
    bool has_warned_of_partial;
    bool has_failed;
    struct ry_error problem;
};

struct ry_engine_call {
    struct ry_link link;
    struct ry_inference_client *client;
    struct ry_shared_prompt *prompt;
    struct ry_inference_request *request; /* NULL when it tokenises the prompt. */
    struct ry_engine *engine;
    struct ry_exchange exchange;
    struct ry_reply reply;
    uint64_t id;
    size_t earlier_segments; /* The size of the sample's, before this call. */
    bool is_confirmed;       /* Its tokens need no further proof of their weights. */
    bool is_finished;
    double started;
    double heard_at;
};

static struct ry_inference_client *client_of(struct ry_client_load *load)
{
    return RY_OWNER(load, struct ry_inference_client, load);
}

/* The first failure is the one that is told. */
static void fail_client(struct ry_inference_client *client, const char *message)
{
    if (!client->has_failed)
        ry_fail(&client->problem, "%s", message);
    client->has_failed = client->has_news = true;
}

/* Changes of state. */

static void account(struct ry_inference_client *client, struct ry_inference_request *request)
{
    size_t bytes = ry_generation_bytes(&request->sample.generation);

    client->load.bytes += bytes - request->bytes;
    request->bytes = bytes;
}

static bool is_tokenised(const struct ry_shared_prompt *prompt)
{
    return prompt->token_ids->size && (prompt->ending.size || prompt->lacks_ending ||
                                       prompt->use == RY_FOR_TURN || prompt->use == RY_FOR_IDS);
}

static void enqueue(struct ry_inference_client *client, struct ry_shared_prompt *prompt)
{
    bool needs_tokens = client->choice.has_exact && !is_tokenised(prompt) && !prompt->has_media;

    ry_link_remove(&prompt->queue);
    if (!ry_link_is_alone(&prompt->waiting) && !prompt->call)
        ry_list_append(needs_tokens ? &client->untokenised : &client->ready, &prompt->queue);
}

/* Leaves the sample with what can be kept of this call. */
static void keep_tokens(struct ry_engine_call *call)
{
    struct ry_sample *sample = &call->request->sample;
    bool is_confirmed = call->is_confirmed || call->engine->updater.confirmed_at >= call->started;

    if (!call->is_finished) {
        ry_generation_rewind(&sample->generation, call->client->config.keeps_partial && is_confirmed
                                                      ? call->reply.safe
                                                      : call->reply.start);
        ry_sample_trim_segments(sample);
    }
    if (call->is_finished || sample->generation.token_ids.count > call->reply.start.id_count)
        ry_engine_choice_label(&call->client->choice, call->engine, sample);
    /* A chat server renders the prompt in its own way, so only a sample of ids has an ending. */
    if (sample->generation.token_ids.count && !sample->prompt_ending.size)
        ry_buffer_append(&sample->prompt_ending, ry_buffer_text(&call->prompt->ending));
    account(call->client, call->request);
}

static void end_call(struct ry_engine_call *call)
{
    struct ry_engine *engine = call->engine;

    if (call->request && call->exchange.curl && call->reply.dialect->write_abort)
        ry_aborts_add(engine, call->id);
    ry_transport_cancel(engine->transport, &call->exchange);
    ry_link_remove(&call->link);
    if (call->request) {
        assert(engine->breaker.in_flight && call->client->load.in_flight);
        keep_tokens(call);
        call->request->call = NULL;
        engine->breaker.in_flight--;
        call->client->load.in_flight--;
    } else {
        call->prompt->call = NULL;
        engine->tokenisings--;
    }
    ry_buffer_free(&call->exchange.request);
    ry_buffer_free(&call->exchange.reply);
    free(call);
}

/* Takes it out of its queue, and ends its call. The caller gives it its next state. */
static void detach(struct ry_inference_client *client, struct ry_inference_request *request)
{
    assert(!request->call || request->state == RY_REQUEST_CALLED);
    if (request->call)
        end_call(request->call);
    ry_link_remove(&request->queue);
    if (request->state == RY_REQUEST_WAITING) {
        client->waiting--;
        if (ry_link_is_alone(&request->prompt->waiting))
            ry_link_remove(&request->prompt->queue);
    }
    request->state = RY_REQUEST_AWAY;
}

static void wait_again(struct ry_inference_client *client, struct ry_inference_request *request)
{
    detach(client, request);
    request->state = RY_REQUEST_WAITING;
    client->waiting++;
    ry_list_append(&request->prompt->waiting, &request->queue);
    if (ry_link_is_alone(&request->prompt->queue))
        enqueue(client, request->prompt);
}

static void finish(struct ry_inference_client *client, struct ry_inference_request *request,
                   enum ry_request_outcome outcome)
{
    detach(client, request);
    request->outcome = outcome;
    ry_list_append(&client->finished, &request->queue);
    client->has_news = true;
}

static void release_prompt(struct ry_shared_prompt *prompt)
{
    if (prompt->link.next) {
        assert(ry_link_is_alone(&prompt->waiting) && ry_link_is_alone(&prompt->queue));
        if (prompt->call)
            end_call(prompt->call);
        ry_link_remove(&prompt->link);
    }
    ry_buffer_free(&prompt->templated);
}

/* From the pool's lists and accounts to its owner. */
static void hand_back(struct ry_inference_client *client, struct ry_inference_request *request)
{
    detach(client, request);
    ry_link_remove(&request->link);
    client->load.bytes -= request->bytes;
    request->bytes = 0;
    request->has_prompt_ids = request->prompt->token_ids->size > 0;
    if (request->prompt->use != RY_FOR_SAMPLES)
        release_prompt(request->prompt);
}

static bool finish_if_stale(struct ry_inference_client *client,
                            struct ry_inference_request *request, int64_t version)
{
    if (!ry_segment_count(&request->sample) || request->outcome != RY_REQUEST_GENERATED ||
        !ry_is_stale(ry_sample_versions(&request->sample), version, client->config.max_staleness))
        return false;
    finish(client, request, RY_REQUEST_STALE);
    ry_sample_free(&request->sample);
    account(client, request);
    return true;
}

static void fail_request(struct ry_inference_client *client, struct ry_inference_request *request,
                         enum ry_call_outcome outcome, const char *reason)
{
    request->is_refused = outcome != RY_OVERFLOWED;
    request->is_rejected = outcome == RY_REJECTED;
    request->problem = strdup(reason);
    finish(client, request, RY_REQUEST_FAILED);
}

/* Fails the request, or for NULL all that wait in the prompt. */
static void give_up(struct ry_inference_client *client, struct ry_shared_prompt *prompt,
                    struct ry_inference_request *request, const struct ry_engine *engine,
                    enum ry_call_outcome outcome, const struct ry_error *problem)
{
    struct ry_error reason;

    ry_fail(&reason, "%s%s: %s", outcome == RY_OVERFLOWED ? "the context overflows at " : "",
            engine->spec.url, problem->message);
    client->rejections += outcome == RY_REJECTED;
    if (client->call_seconds == 0 && client->config.refusals_to_fail &&
        client->rejections >= client->config.refusals_to_fail)
        fail_client(client, reason.message);
    if (request) {
        fail_request(client, request, outcome, reason.message);
        return;
    }
    RY_EACH (struct ry_inference_request, waiting, &prompt->waiting, queue)
        fail_request(client, waiting, outcome, reason.message);
}

/* NULL, and the client has failed, when out of memory. */
static struct ry_engine_call *new_call(struct ry_inference_client *client,
                                       struct ry_shared_prompt *prompt, struct ry_engine *engine,
                                       double now)
{
    struct ry_engine_call *call = malloc(sizeof *call);

    if (!call) {
        fail_client(client, "out of memory");
        return NULL;
    }
    *call = (struct ry_engine_call){
        .client = client, .prompt = prompt, .engine = engine, .started = now, .heard_at = now};
    ry_list_append(&client->calls, &call->link);
    return call;
}

static void send_call(struct ry_engine_call *call, const char *route)
{
    if (ry_engine_send(call->engine, &call->exchange, route))
        return;
    fail_client(call->client, "out of memory");
    end_call(call);
}

static struct ry_engine_request request_for(struct ry_inference_client *client,
                                            const struct ry_shared_prompt *prompt,
                                            const struct ry_engine *engine,
                                            const struct ry_dialect *dialect)
{
    return (struct ry_engine_request){
        .parts = &client->parts[ry_dialect_index(dialect)],
        .model = client->config.model ? client->config.model : engine->model,
        .prompt = prompt->messages.size && (dialect->is_token_exact || dialect->without_messages)
                      ? prompt->messages
                      : prompt->content,
        .tools = prompt->tools,
        .templating = prompt->templating,
        .is_fragment = prompt->use != RY_FOR_SAMPLES && !prompt->messages.size,
        .prompt_ids = ry_buffer_text(prompt->token_ids)};
}

/* Tokenising. */

static void conclude_tokenising(struct ry_engine_call *call, enum ry_call_outcome outcome,
                                const struct ry_error *problem)
{
    struct ry_inference_client *client = call->client;
    struct ry_shared_prompt *prompt = call->prompt;
    struct ry_engine *engine = call->engine;
    const struct ry_dialect *dialect = call->reply.dialect;
    double retry_after = call->exchange.retry_after;

    end_call(call);
    enqueue(client, prompt);
    if (prompt->use != RY_FOR_SAMPLES && is_tokenised(prompt))
        RY_EACH (struct ry_inference_request, request, &prompt->waiting, queue)
            finish(client, request, RY_REQUEST_GENERATED);
    if (outcome == RY_GENERATED)
        return;
    ry_engine_record(engine, dialect, outcome, problem, retry_after, prompt->failures > 0);
    prompt->failures += outcome == RY_BROKEN || outcome == RY_TIMED_OUT;
    prompt->failed_at = engine;
    prompt->rests_until = ry_now() + ry_back_off(prompt->failures, LONGEST_BACK_OFF);
    if (outcome == RY_OVERFLOWED || outcome == RY_REJECTED ||
        prompt->failures > client->config.policy.retries)
        give_up(client, prompt, NULL, engine, outcome, problem);
}

static struct ry_json_value answer_member(const struct ry_engine_call *call, const char *key)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(&call->exchange.reply));
    struct ry_json_value found = {.type = RY_JSON_NULL};

    if (ry_json_peek(&cursor) != '{')
        return found;
    for (struct ry_json_items members = ry_json_enter(&cursor); ry_json_next(&cursor, &members);)
        if (ry_str_is(ry_json_string_body(members.key), key))
            found = members.value;
    return cursor.problem ? (struct ry_json_value){.type = RY_JSON_NULL} : found;
}

static bool read_text(const struct ry_engine_call *call, const char *key, struct ry_buffer *out)
{
    struct ry_json_value text = answer_member(call, key);

    if (text.type == RY_JSON_STRING)
        ry_json_write_value(out, text.text);
    if (out->failed)
        fail_client(call->client, "out of memory");
    return text.type == RY_JSON_STRING;
}

static bool read_ids(const struct ry_engine_call *call)
{
    struct ry_shared_prompt *prompt = call->prompt;
    struct ry_number_list ids = {0};

    if (call->reply.dialect->template_key && prompt->messages.size && !prompt->templated.size)
        return read_text(call, call->reply.dialect->template_key, &prompt->templated);
    if (!ry_read_token_ids(answer_member(call, "tokens"), &ids) || !ids.count) {
        ry_buffer_free(&ids.json);
        return false;
    }
    ry_buffer_free(prompt->token_ids);
    *prompt->token_ids = ids.json;
    return true;
}

static void end_ids_exchange(struct ry_exchange *exchange)
{
    struct ry_engine_call *call = RY_OWNER(exchange, struct ry_engine_call, exchange);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);

    if (outcome == RY_GENERATED && !read_ids(call)) {
        outcome = RY_BROKEN;
        ry_fail(&problem, "it did not give the prompt's token ids");
    }
    conclude_tokenising(call, outcome, &problem);
}

static void end_ending_exchange(struct ry_exchange *exchange)
{
    struct ry_engine_call *call = RY_OWNER(exchange, struct ry_engine_call, exchange);
    struct ry_inference_client *client = call->client;
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);

    if (outcome == RY_GENERATED &&
        !read_text(call, call->reply.dialect->ending_key, &call->prompt->ending)) {
        outcome = RY_REJECTED;
        ry_fail(&problem, "it did not give the text of the prompt's last tokens");
    }
    client->has_had_ending |= outcome == RY_GENERATED;
    if (!client->has_had_ending &&
        (outcome == RY_ROUTE_ABSENT || outcome == RY_BARRED || outcome == RY_REJECTED)) {
        if (!client->has_warned_of_ending)
            RY_LOG(call->engine->log, RY_WARNING,
                   "an engine cannot show how prompts end; if its template opens the thinking, "
                   "give the option require_think_end=true",
                   ry_log_text("engine", call->engine->spec.url),
                   ry_log_text("reason", problem.message));
        call->prompt->lacks_ending = client->has_warned_of_ending = true;
        outcome = RY_GENERATED;
    }
    conclude_tokenising(call, outcome, &problem);
}

static struct ry_engine *choose_tokeniser(const struct ry_inference_client *client,
                                          const struct ry_engine *avoid, double now)
{
    struct ry_engine *best = NULL;

    for (size_t i = 0; i < client->pool->count; i++) {
        struct ry_engine *engine = client->pool->engines[i];

        if (client->choice.exact[i] && now >= engine->breaker.rests_until &&
            engine->tokenisings < TOKENISINGS_AN_ENGINE &&
            (!best || best == avoid ||
             (engine != avoid && engine->tokenisings < best->tokenisings)))
            best = engine;
    }
    return best;
}

static void start_tokenising(struct ry_inference_client *client, struct ry_shared_prompt *prompt,
                             struct ry_engine *engine, double now)
{
    const struct ry_dialect *dialect = engine->dialect;
    struct ry_engine_request body = request_for(client, prompt, engine, dialect);
    struct ry_engine_call *call = prompt->call = new_call(client, prompt, engine, now);
    bool has_ids = body.prompt_ids.size > 0;

    if (!call)
        return;
    engine->tokenisings++;
    ry_link_remove(&prompt->queue);
    if (dialect->template_key && prompt->templated.size)
        body.prompt = ry_buffer_text(&prompt->templated);
    call->reply.dialect = dialect;
    call->exchange.largest_reply = LARGEST_TOKENS_REPLY;
    call->exchange.on_end = has_ids ? end_ending_exchange : end_ids_exchange;
    send_call(call, (has_ids ? dialect->write_ending
                             : dialect->write_tokenize)(&call->exchange.request, &body));
}

/* Generating. */

static void begin_segment(struct ry_engine_call *call)
{
    struct ry_sample *sample = &call->request->sample;

    ry_sample_add_segment(sample, (struct ry_segment){sample->generation.token_ids.count,
                                                      call->engine->target->weights.version});
}

/* The engine's spans replace the segments that this call has begun. */
static bool take_spans(struct ry_engine_call *call, struct ry_json_value spans, size_t tokens)
{
    struct ry_sample *sample = &call->request->sample;

    sample->segments.size = call->earlier_segments;
    return ry_marks_label(&call->engine->updater.marks, spans, call->started,
                          call->reply.start.id_count, tokens, sample);
}

static bool check_weights(struct ry_reply *reply, const struct ry_reply_piece *piece, size_t tokens)
{
    struct ry_engine_call *call = RY_OWNER(reply, struct ry_engine_call, reply);
    const struct ry_marks *marks = &call->engine->updater.marks;

    if (!*marks->items[0].text)
        return true;
    if (piece->spans.text.size && *piece->generation.finish_reason)
        return call->is_confirmed = take_spans(call, piece->spans, tokens);
    if (piece->version.text.size)
        return call->is_confirmed = ry_marks_version(marks, piece->version, call->started) >= 0;
    return true;
}

static void check_variety(struct ry_engine_call *call)
{
    struct ry_engine *engine = call->engine;
    const struct ry_sampling *sampling = call->client->config.sampling;
    enum ry_variety_verdict verdict =
        ry_variety_judge(&engine->variety, &call->prompt->first, call->reply.generation, sampling);
    struct ry_error problem;

    if (verdict == RY_FIRST_REPEAT)
        RY_LOG(engine->log, RY_WARNING,
               "an engine gave a prompt the same sample twice, so it may ignore the temperature",
               ry_log_text("engine", engine->spec.url));
    if (verdict != RY_NEVER_VARIES)
        return;
    ry_fail(&problem,
            "%s ignores the temperature of %g: all its samples of a prompt are the same. Turn its "
            "sampling on, or ask for temperature 0",
            engine->spec.url, sampling->temperature);
    fail_client(call->client, problem.message);
}

static void record_success(struct ry_engine_call *call, double now)
{
    struct ry_inference_client *client = call->client;
    const struct ry_generation *generation = &call->request->sample.generation;
    size_t tokens = ry_generation_tokens(generation);

    call->is_finished = true;
    call->engine->samples++;
    if (!call->reply.dialect->is_token_exact)
        check_variety(call);
    client->call_seconds += now - call->started;
    /* Without a count, a token is taken to be four bytes. */
    client->call_tokens +=
        (double)ry_max(1, tokens ? tokens - call->reply.start.id_count : generation->text.size / 4);
    client->starved_seconds = 0;
}

static void conclude_generating(struct ry_engine_call *call, enum ry_call_outcome outcome,
                                const struct ry_error *problem)
{
    struct ry_inference_client *client = call->client;
    struct ry_inference_request *request = call->request;
    struct ry_engine *engine = call->engine;
    const struct ry_dialect *dialect = call->reply.dialect;
    double retry_after = fmin(call->exchange.retry_after, LONGEST_RETRY_AFTER);
    double now = ry_now();
    /* That is how a trainer makes room for new weights, and nobody's fault. */
    bool is_excused = outcome == RY_ABORTED &&
                      (engine->is_paused || call->reply.safe.id_count > call->reply.start.id_count);
    bool is_blamed =
        !is_excused && (outcome == RY_ABORTED || outcome == RY_BROKEN || outcome == RY_TIMED_OUT);

    if (outcome == RY_GENERATED)
        record_success(call, now);
    /* The same seed from the same place draws the same tokens, so the gap brings no bias. */
    if (outcome == RY_GAPPED)
        call->reply.safe = call->reply.start;
    request->avoids_stream = outcome == RY_GAPPED;
    detach(client, request);
    if (!is_excused)
        ry_engine_record(engine, dialect, outcome, problem, retry_after, request->failures > 0);
    request->failures += is_blamed;
    request->avoid = is_blamed ? engine : NULL;
    if (outcome == RY_GENERATED) {
        finish(client, request, RY_REQUEST_GENERATED);
    } else if (outcome == RY_OVERFLOWED || outcome == RY_REJECTED ||
               request->failures > client->config.policy.retries) {
        give_up(client, request->prompt, request, engine, outcome, problem);
    } else if (is_blamed || outcome == RY_OVERLOADED) {
        request->state = RY_REQUEST_RESTING;
        request->rests_until =
            now + fmax(retry_after, ry_back_off(request->rests++, LONGEST_BACK_OFF));
        ry_list_append(&client->resting, &request->queue);
    } else {
        wait_again(client, request);
    }
}

static void count_tokens(struct ry_engine_call *call, size_t before)
{
    size_t now = ry_generation_tokens(call->reply.generation);
    size_t gained = now > before ? now - before : 0;

    call->client->tokens += gained;
    call->engine->tokens += gained;
    if (gained)
        call->heard_at = call->engine->heard_at = call->engine->produced_at = ry_now();
}

static bool read_events(struct ry_exchange *exchange)
{
    struct ry_engine_call *call = RY_OWNER(exchange, struct ry_engine_call, exchange);
    struct ry_buffer *bytes = &exchange->reply;
    size_t before = call->reply.generation->token_ids.count;
    size_t used = ry_reply_read_events(&call->reply, ry_buffer_text(bytes));

    bytes->size -= used;
    memmove(bytes->data, bytes->data + used, bytes->size);
    count_tokens(call, before);
    account(call->client, call->request);
    if (call->request->bytes > exchange->largest_reply)
        exchange->problem = "its reply is too large";
    return !call->reply.outcome && !exchange->problem;
}

/* Whether a response that is too long for the context can be asked for again, shorter. */
static bool shorten(struct ry_engine_call *call, const struct ry_error *problem)
{
    struct ry_inference_request *request = call->request;
    size_t room = ry_room_after_overflow(ry_str_of(problem->message));
    size_t earlier = call->reply.start.id_count;

    if (request->takes_the_rest)
        return false;
    if (!room || room >= call->reply.max_tokens)
        return request->takes_the_rest = call->reply.dialect->without_messages != NULL;
    request->room = earlier + room;
    if (call->reply.dialect->is_token_exact)
        call->engine->learnt_context =
            ry_number_list_count(ry_buffer_text(call->prompt->token_ids)) + request->room + 1;
    return true;
}

static void end_generation_exchange(struct ry_exchange *exchange)
{
    struct ry_engine_call *call = RY_OWNER(exchange, struct ry_engine_call, exchange);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(call->engine, exchange, &problem);
    size_t before = ry_generation_tokens(call->reply.generation);

    if (outcome == RY_GENERATED) {
        ry_reply_finish(&call->reply, ry_buffer_text(&exchange->reply));
        count_tokens(call, before);
        outcome = call->reply.outcome;
        problem = call->reply.problem;
        ry_engine_blank_key(call->engine, problem.message, strlen(problem.message));
    }
    if (outcome == RY_REJECTED && ry_exceeds_model_length(ry_str_of(problem.message)))
        outcome = RY_OVERFLOWED;
    if (outcome == RY_OVERFLOWED && shorten(call, &problem)) {
        wait_again(call->client, call->request);
        return;
    }
    /* An engine that has restarted no longer knows the adapter. */
    if (outcome && ry_engine_adapter(call->engine) &&
        strstr(problem.message, ry_engine_adapter(call->engine))) {
        call->engine->heard_at = ry_now();
        ry_updater_doubt(call->engine, true);
        outcome = RY_BROKEN;
    }
    /* A chat server is not at fault for lacking the route that raw text and token ids need. */
    if (outcome == RY_ROUTE_ABSENT &&
        call->reply.dialect == call->engine->dialect->without_messages)
        outcome = RY_REJECTED;
    conclude_generating(call, outcome, &problem);
}

/* Fails if the engine would not get all of the prompt. */
static bool check_prompt(const struct ry_shared_prompt *prompt, const struct ry_dialect *dialect,
                         struct ry_error *error)
{
    bool has_template = dialect->is_token_exact || dialect->without_messages;

    if (prompt->use != RY_FOR_SAMPLES && !dialect->is_token_exact)
        return ry_fail(error, "episodes need an engine that takes token ids: vLLM, SGLang or "
                              "llama.cpp");
    if (!has_template && ry_str_has_at(prompt->content, 0, "[{"))
        return ry_fail(error, "it has no chat route for a prompt of messages");
    if (prompt->tools.size && (!has_template || !prompt->messages.size))
        return ry_fail(error,
                       "the row's tools need a chat template, and its prompt is sent without one");
    return !prompt->has_media || dialect->without_messages ||
           ry_fail(error, "the prompt has an image or other media, which token ids cannot carry; "
                          "give the engine the kind chat (--kind chat)");
}

/* A response may use what is left of the context. If nothing is, the engine says so. */
static size_t token_budget(size_t max_tokens, struct ry_inference_request *request,
                           const struct ry_engine *engine)
{
    struct ry_shared_prompt *prompt = request->prompt;
    size_t earlier = request->sample.generation.token_ids.count;
    size_t context = engine->learnt_context ? engine->learnt_context : engine->context;

    max_tokens = request->turn.max_tokens ? request->turn.max_tokens : max_tokens;
    max_tokens = request->room ? ry_min(max_tokens, request->room) : max_tokens;
    size_t budget = max_tokens - ry_min(earlier, max_tokens - 1);

    if (!engine->dialect->is_token_exact || !context)
        return budget;
    if (!prompt->token_count)
        prompt->token_count = ry_number_list_count(ry_buffer_text(prompt->token_ids));
    size_t used = prompt->token_count + earlier + 1;

    return ry_min(budget, context > used ? context - used : 1);
}

static void send_generation(struct ry_engine_call *call, const struct ry_dialect *dialect)
{
    const struct ry_client_config *config = &call->client->config;
    struct ry_inference_request *request = call->request;
    struct ry_generation *generation = &request->sample.generation;
    struct ry_engine_request body = request_for(call->client, call->prompt, call->engine, dialect);
    uint64_t seed =
        request->turn.number ? ry_hash_mix(config->seed, request->turn.number) : config->seed;

    body.stop = request->turn.stop;
    body.earlier_ids = ry_buffer_text(&generation->token_ids.json);
    body.max_tokens = token_budget(config->max_tokens, request, call->engine);
    body.seed = config->sampling->omits_seed
                    ? -1
                    : (int64_t)ry_sample_seed(seed, request->ordinal, generation->token_ids.count);
    body.id = call->id = ++call->engine->last_request_id;
    body.is_streamed = dialect->is_token_exact && config->keeps_partial &&
                       !request->avoids_stream && !body.stop.size;
    if (!json_object_get(config->sampling->extra, "cache_salt"))
        body.salt = call->engine->target->weights.stamp;
    body.adapter = ry_engine_adapter(call->engine);
    body.wants_versions = dialect->weights && *call->engine->own->facts.mark != '\0';
    call->is_confirmed = !body.wants_versions;
    if (body.wants_versions && body.is_streamed && !dialect->weights->streams_version)
        call->engine->updater.unconfirmed_at = call->started;
    call->earlier_segments = request->sample.segments.size;
    call->reply = (struct ry_reply){.dialect = dialect,
                                    .max_tokens = body.max_tokens,
                                    .wants_logprobs = config->sampling->wants_logprobs,
                                    .keeps_unknown_fields = config->sampling->extra != NULL,
                                    .generation = generation,
                                    .start = ry_generation_mark(generation),
                                    .safe = ry_generation_mark(generation),
                                    .scratch = &call->client->pool->scratch,
                                    .checks_weights = check_weights};
    call->exchange.largest_reply = REPLY_BYTES + REPLY_BYTES_A_TOKEN * config->max_tokens;
    call->exchange.on_data = body.is_streamed ? read_events : NULL;
    call->exchange.on_end = end_generation_exchange;
    if (request->takes_the_rest && dialect->without_messages)
        body.max_tokens = 0;
    begin_segment(call);
    send_call(call, dialect->write_generation(&call->exchange.request, &body));
}

static void start_generating(struct ry_inference_client *client,
                             struct ry_inference_request *request, struct ry_engine *engine,
                             double now)
{
    struct ry_shared_prompt *prompt = request->prompt;
    const struct ry_dialect *dialect = engine->dialect;
    struct ry_error problem;

    if (!dialect->is_token_exact && client->config.keeps_partial &&
        !client->has_warned_of_partial) {
        RY_LOG(engine->log, RY_WARNING,
               "an engine takes no token ids, so its partial samples start again",
               ry_log_text("engine", engine->spec.url));
        client->has_warned_of_partial = true;
    }
    if (!dialect->is_token_exact)
        ry_sample_free(&request->sample);
    if (dialect->without_messages && !prompt->messages.size)
        dialect = dialect->without_messages;
    prompt->has_begun = true;
    if (!check_prompt(prompt, dialect, &problem)) {
        give_up(client, prompt, request, engine, RY_REJECTED, &problem);
        return;
    }
    detach(client, request);
    request->state = RY_REQUEST_CALLED;
    prompt->home = engine;
    if (!(request->call = new_call(client, prompt, engine, now)))
        return;
    request->call->request = request;
    engine->breaker.in_flight++;
    ry_engine_pool_note_use(client->pool, engine);
    client->load.in_flight++;
    send_generation(request->call, dialect);
}

/* What the pool's thread asks of a client. */

static void refresh_choice(struct ry_inference_client *client, double now)
{
    bool had_exact = client->choice.has_exact;

    ry_engine_choice_refresh(&client->choice, client->load.in_flight > 0, now);
    if (*client->choice.refusal.message && !client->has_failed)
        fail_client(client, client->choice.refusal.message);
    if (had_exact == client->choice.has_exact)
        return;
    RY_EACH (struct ry_shared_prompt, prompt, &client->prompts, link)
        enqueue(client, prompt);
}

/* By default a request is not hurried while its engine is finishing others, as it may be queued. */
static double overdue_after(const struct ry_engine_call *call, double now)
{
    const struct ry_inference_client *client = call->client;
    double timeout = client->config.policy.timeout;
    double deadline = SHORTEST_DEADLINE;

    if (timeout > 0)
        return now - call->heard_at > timeout ? timeout : 0;
    if (call->request)
        deadline += client->call_tokens > 0
                        ? SLOWDOWN_ALLOWED * client->call_seconds / client->call_tokens *
                              (double)call->reply.max_tokens
                        : DEADLINE_WITHOUT_MEASURE;
    deadline *= 1 + (call->request ? call->request->failures : call->prompt->failures);
    return now - fmax(call->heard_at, call->engine->produced_at) > deadline ? deadline : 0;
}

static void expire_calls(struct ry_inference_client *client, double now)
{
    RY_EACH (struct ry_engine_call, call, &client->calls, link) {
        struct ry_error problem;

        /* A trainer may have frozen the engine for its update. */
        if (call->engine->is_paused)
            call->heard_at = now;
        double deadline = overdue_after(call, now);

        if (deadline == 0)
            continue;
        ry_fail(&problem, "it sent nothing for %.3g s", deadline);
        (call->request ? conclude_generating : conclude_tokenising)(call, RY_TIMED_OUT, &problem);
    }
}

/* A single-threaded server at work looks frozen. A client that says how long a reply may take, and
 * has nowhere else to go, waits for it. */
static void leave_frozen_engines(struct ry_inference_client *client)
{
    for (size_t i = 0; i < client->pool->count; i++)
        if (client->pool->engines[i]->is_frozen &&
            (client->choice.slots || client->config.policy.timeout == 0))
            ry_client_take_back(&client->load, client->pool->engines[i]);
}

/* Its index, if a turn should go there, now or once it has room. Otherwise RY_NOT_FOUND. */
static size_t home_of(const struct ry_inference_client *client,
                      const struct ry_shared_prompt *prompt, double now)
{
    const struct ry_engine *home = prompt->use == RY_FOR_TURN ? prompt->home : NULL;
    const struct ry_inference_request *request =
        RY_OWNER(prompt->waiting.next, struct ry_inference_request, queue);

    if (!home || request->avoid || home->breaker.state == RY_BREAKER_TRIPPED ||
        (now >= prompt->awaits_home_until && !ry_breaker_has_room(&home->breaker, now)))
        return RY_NOT_FOUND;
    for (size_t i = 0; i < client->pool->count; i++)
        if (client->choice.exact[i] == &home->breaker)
            return i;
    return RY_NOT_FOUND;
}

static bool awaits_home(const struct ry_inference_client *client,
                        const struct ry_shared_prompt *prompt, double now)
{
    return home_of(client, prompt, now) != RY_NOT_FOUND &&
           !ry_breaker_has_room(&prompt->home->breaker, now);
}

/* They go before the others, as they have waited longer. */
static void end_waits_for_home(struct ry_inference_client *client, double now)
{
    struct ry_link *first_ready = client->ready.next;

    RY_EACH (struct ry_shared_prompt, prompt, &client->awaiting_home, queue) {
        if (awaits_home(client, prompt, now))
            continue;
        ry_link_remove(&prompt->queue);
        ry_list_append(first_ready, &prompt->queue);
    }
}

void ry_client_begin_turn(struct ry_client_load *load, bool is_tick, double now)
{
    struct ry_inference_client *client = client_of(load);

    if (is_tick) {
        expire_calls(client, now);
        RY_EACH (struct ry_inference_request, request, &client->resting, queue)
            if (now >= request->rests_until)
                wait_again(client, request);
    }
    refresh_choice(client, now);
    if (is_tick)
        leave_frozen_engines(client);
    end_waits_for_home(client, now);
    RY_EACH (struct ry_shared_prompt, prompt, &client->untokenised, queue) {
        struct ry_engine *engine = choose_tokeniser(client, prompt->failed_at, now);

        if (!engine || client->has_failed)
            break;
        if (now >= prompt->rests_until)
            start_tokenising(client, prompt, engine, now);
    }
}

bool ry_client_has_ready_request(struct ry_client_load *load)
{
    const struct ry_inference_client *client = client_of(load);

    return !ry_link_is_alone(&client->ready) && client->choice.free_slots &&
           !load->report.is_held && !client->has_failed && !client->choice.is_settling;
}

bool ry_client_dispatch_one(struct ry_client_load *load, double now)
{
    struct ry_inference_client *client = client_of(load);

    RY_EACH (struct ry_shared_prompt, first, &client->ready, queue) {
        if (!awaits_home(client, first, now))
            break;
        ry_link_remove(&first->queue);
        ry_list_append(&client->awaiting_home, &first->queue);
    }
    if (ry_link_is_alone(&client->ready))
        return false;
    struct ry_shared_prompt *prompt = RY_OWNER(client->ready.next, struct ry_shared_prompt, queue);
    struct ry_inference_request *request =
        RY_OWNER(prompt->waiting.next, struct ry_inference_request, queue);

    assert(request->state == RY_REQUEST_WAITING && request->prompt == prompt);
    bool needs_exact = (request->sample.generation.token_ids.count || prompt->use == RY_FOR_TURN) &&
                       client->choice.has_exact;
    size_t index = home_of(client, prompt, now);

    if (index == RY_NOT_FOUND)
        index = ry_route(needs_exact ? client->choice.exact : client->choice.usable,
                         client->pool->count, prompt->home ? &prompt->home->breaker : NULL,
                         request->avoid ? &request->avoid->breaker : NULL, now);
    if (index == RY_NOT_FOUND)
        return false;
    client->choice.free_slots--;
    start_generating(client, request, client->pool->engines[index], now);
    return true;
}

/* Returns how long that is worth waiting for. */
static double explain_starvation(const struct ry_inference_client *client, struct ry_error *message)
{
    struct ry_error reason;
    double patience = ry_engine_choice_explain(&client->choice, &reason);

    ry_fail(message, "no engine takes the samples: %s", reason.message);
    return patience;
}

void ry_client_end_turn(struct ry_client_load *load, bool is_tick, double now)
{
    struct ry_inference_client *client = client_of(load);
    struct ry_error message;

    /* The patience runs only while requests wait, and all of the client's engines are idle. */
    if (is_tick && client->waiting && !load->in_flight && !client->choice.are_busy &&
        !client->choice.is_paused && !client->choice.update && !load->report.is_held) {
        client->starved_seconds += fmin(NOTABLE_WAIT, now - client->ticked_at);
        if (client->starved_seconds >= explain_starvation(client, &message))
            fail_client(client, message.message);
    }
    if (is_tick)
        client->ticked_at = now;
    if (client->has_news || client->choice.slots > client->told_slots)
        client->config.wake(client->config.owner);
    client->told_slots = client->choice.slots;
    client->has_news = false;
}

void ry_client_take_back(struct ry_client_load *load, const struct ry_engine *engine)
{
    struct ry_inference_client *client = client_of(load);

    RY_EACH (struct ry_engine_call, call, &client->calls, link) {
        if (call->engine == engine && call->request)
            wait_again(client, call->request);
        else if (call->engine == engine)
            conclude_tokenising(call, RY_GENERATED, NULL); /* Nobody is blamed. */
    }
}

void ry_client_forget_engine(struct ry_client_load *load, const struct ry_engine *engine)
{
    struct ry_inference_client *client = client_of(load);

    ry_client_take_back(load, engine);
    RY_EACH (struct ry_shared_prompt, prompt, &client->prompts, link) {
        prompt->home = prompt->home == engine ? NULL : prompt->home;
        prompt->failed_at = NULL;
        prompt->first.source = NULL;
    }
    RY_EACH (struct ry_inference_request, request, &client->requests, link)
        request->avoid = NULL;
}

void ry_client_follow_targets(struct ry_client_load *load)
{
    struct ry_inference_client *client = client_of(load);
    struct ry_engine_choice *choice = &client->choice;
    int64_t earlier = choice->version;
    bool was_paused = choice->is_paused;
    int64_t lowest = ry_engine_choice_follow_targets(choice);

    refresh_choice(client, ry_now());
    if (lowest < client->lowest_version)
        client->lowest_version = lowest;
    client->has_news |=
        lowest != INT64_MAX || earlier != choice->version || was_paused != choice->is_paused;
    for (size_t i = 0; i < client->pool->count; i++)
        if (ry_engine_choice_is_foreign(choice, client->pool->engines[i]))
            ry_client_take_back(load, client->pool->engines[i]);
    RY_EACH (struct ry_inference_request, request, &client->requests, link)
        if (!(lowest != INT64_MAX && finish_if_stale(client, request, lowest)) &&
            !finish_if_stale(client, request, choice->version) && request->call)
            begin_segment(request->call);
}

/* What the owner asks of it. */

struct ry_inference_client *ry_client_open(struct ry_engine_pool *pool,
                                           const struct ry_client_config *config,
                                           struct ry_error *error)
{
    struct ry_inference_client *client = ry_allocate(sizeof *client, error);

    if (!client)
        return NULL;
    struct ry_link *lists[] = {&client->outbox,   &client->inbox,        &client->load.link,
                               &client->prompts,  &client->untokenised,  &client->ready,
                               &client->requests, &client->resting,      &client->finished,
                               &client->calls,    &client->awaiting_home};

    for (size_t i = 0; i < RY_COUNT(lists); i++)
        ry_link_init(lists[i]);
    client->pool = pool;
    client->config = *config;
    json_incref(config->policy.engines);
    client->load.report.is_held = true;
    client->choice.pool = pool;
    client->choice.config = &client->config;
    client->choice.opened_at = client->ticked_at = ry_now();
    bool is_whole = (client->choice.sources = json_deep_copy(config->earlier_engines)) != NULL;

    for (size_t i = 0; ry_dialects[i]; i++)
        is_whole &= ry_request_parts_init(&client->parts[i], ry_dialects[i], config->sampling);
    if (!is_whole) {
        ry_fail(error, "out of memory");
        ry_client_close(client);
        return NULL;
    }
    ry_fair_lock(&pool->lock);
    ry_list_append(&pool->clients, &client->load.link);
    ry_client_follow_targets(&client->load);
    client->lowest_version = client->choice.version;
    ry_fair_unlock(&pool->lock);
    return client;
}

void ry_client_set_policy(struct ry_inference_client *client, struct ry_client_policy policy)
{
    ry_fair_lock(&client->pool->lock);
    json_incref(policy.engines);
    json_decref(client->config.policy.engines);
    client->config.policy = policy;
    client->choice.are_names_known = false;
    client->choice.stamp = client->pool->targets->stamp; /* A new engine's past is not the job's. */
    ry_client_follow_targets(&client->load);
    ry_fair_unlock(&client->pool->lock);
}

void ry_client_submit(struct ry_inference_client *client, struct ry_inference_request *request)
{
    free(request->problem);
    *request = (struct ry_inference_request){.prompt = request->prompt,
                                             .ordinal = request->ordinal,
                                             .sample = request->sample,
                                             .turn = request->turn};
    ry_link_init(&request->link);
    ry_list_append(&client->outbox, &request->queue);
}

static void find_home(const struct ry_engine_pool *pool, struct ry_shared_prompt *prompt)
{
    size_t index = prompt->home_url ? ry_engine_pool_find(pool, prompt->home_url) : RY_NOT_FOUND;

    if (index == RY_NOT_FOUND)
        return;
    prompt->home = pool->engines[index];
    prompt->awaits_home_until = ry_now() + LONGEST_WAIT_FOR_HOME;
}

void ry_client_flush(struct ry_inference_client *client, struct ry_client_report report)
{
    struct ry_engine_pool *pool = client->pool;

    ry_fair_lock(&pool->lock);
    bool may_start_more = client->load.report.is_held != report.is_held ||
                          (report.bytes < client->load.report.bytes && ry_engine_pool_limit(pool));

    /* While every slot is taken, it is a reply that gives the pool's thread more to do. */
    may_start_more |= !ry_link_is_alone(&client->outbox) &&
                      (client->choice.free_slots || ry_link_is_alone(&client->ready));
    client->load.report = report;
    RY_EACH (struct ry_inference_request, request, &client->outbox, queue) {
        struct ry_shared_prompt *prompt = request->prompt;

        if (!prompt->link.next) {
            ry_list_append(&client->prompts, &prompt->link);
            ry_link_init(&prompt->queue);
            ry_link_init(&prompt->waiting);
            find_home(pool, prompt);
        }
        may_start_more |= prompt->use == RY_FOR_IDS;
        ry_list_append(&client->requests, &request->link);
        account(client, request);
        wait_again(client, request);
        /* The weights may have changed since the owner last looked. */
        may_start_more |= finish_if_stale(client, request, client->lowest_version) ||
                          finish_if_stale(client, request, client->choice.version);
    }
    ry_fair_unlock(&pool->lock);
    if (may_start_more)
        ry_transport_wake(pool->transport);
}

static void describe_obstacle(struct ry_inference_client *client, struct ry_error *obstacle)
{
    const char *limit = ry_engine_pool_limit(client->pool);

    *obstacle->message = '\0';
    refresh_choice(client, ry_now());
    if (client->has_failed) {
        *obstacle = client->problem;
    } else if (client->choice.is_paused) {
        ry_fail(obstacle, "the engines are paused");
    } else if (client->choice.update) {
        ry_fail(obstacle, "%s", client->choice.update);
    } else if (client->load.in_flight && client->call_seconds == 0 && !client->tokens &&
               ry_now() - client->choice.opened_at > NOTABLE_SILENCE) {
        ry_fail(obstacle, "no sample has come back yet");
    } else if (!client->load.in_flight && client->waiting &&
               client->starved_seconds >= NOTABLE_WAIT) {
        explain_starvation(client, obstacle);
    } else if (client->choice.lacking) {
        ry_fail(obstacle, "%s lacks its weights: %s", client->choice.lacking->spec.url,
                client->choice.lacking->updater.sync.problem.message);
    } else if (limit) {
        ry_fail(obstacle, "%s", limit);
    }
}

void ry_client_poll(struct ry_inference_client *client, struct ry_client_view *view)
{
    ry_fair_lock(&client->pool->lock);
    RY_EACH (struct ry_inference_request, request, &client->finished, queue) {
        client->load.report.bytes += request->bytes;
        hand_back(client, request);
        ry_list_append(&client->inbox, &request->queue);
    }
    view->version = client->choice.version;
    view->lowest_version = client->lowest_version;
    view->waiting = client->waiting;
    view->in_flight = client->load.in_flight;
    view->free_slots = client->choice.free_slots;
    view->tokens = client->tokens;
    view->has_failed = client->has_failed;
    client->lowest_version = view->version;
    describe_obstacle(client, &view->obstacle);
    ry_fair_unlock(&client->pool->lock);
}

struct ry_inference_request *ry_client_take(struct ry_inference_client *client)
{
    struct ry_link *link = ry_list_take(&client->inbox);

    return link ? RY_OWNER(link, struct ry_inference_request, queue) : NULL;
}

void ry_client_cancel(struct ry_inference_client *client, struct ry_inference_request *request)
{
    ry_fair_lock(&client->pool->lock);
    client->load.report.is_held = true;
    hand_back(client, request);
    ry_fair_unlock(&client->pool->lock);
}

void ry_client_release_prompt(struct ry_inference_client *client, struct ry_shared_prompt *prompt)
{
    ry_fair_lock(&client->pool->lock);
    release_prompt(prompt);
    ry_fair_unlock(&client->pool->lock);
    ry_buffer_free(&prompt->ending);
}

void ry_client_close(struct ry_inference_client *client)
{
    if (!client)
        return;
    ry_fair_lock(&client->pool->lock);
    assert(ry_link_is_alone(&client->prompts) && ry_link_is_alone(&client->calls));
    assert(!client->waiting && !client->load.in_flight && !client->load.bytes);
    ry_link_remove(&client->load.link);
    ry_fair_unlock(&client->pool->lock);
    /* Aborts may be due, and others may have the slots. */
    ry_transport_wake(client->pool->transport);
    for (size_t i = 0; i < RY_MOST_DIALECTS; i++)
        ry_request_parts_free(&client->parts[i]);
    json_decref(client->config.policy.engines);
    json_decref(client->choice.sources);
    free(client);
}
