/* vLLM and SGLang as their HTTP routes show them, behind the manager's transport.
 *
 * A request takes effect even if its sender has gone. An engine takes the steps of weight syncs one
 * at a time, and its weights are unusable while it loads. A restart leaves it with the first
 * weights, and the version string "default". */
#include "common/base/list.h"
#include "common/json/json_read.h"
#include "rollout-manager/inference/transport.h"
#include "tests/simulation/training/world.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS_AN_EVENT = 2, LONGEST_NAME = 64 };

#define OWN_DIRECTORY "/models/own"

static const double LONGEST_LATENCY = 0.004;
static const double LONGEST_EVENT = 0.04;
static const double LONGEST_LOAD = 0.2;

/* All that a restart forgets. */
struct engine_state {
    int weights;
    char path[LONGEST_NAME];
    const char *mark;
    bool is_paused;
    bool has_released_weights;
    bool has_released_cache;
    json_t *adapters; /* Identities by name. */
    json_t *prefixes; /* The identity that computed the prompts' prefix, by salt and adapter. */
};

struct engine {
    char url[LONGEST_NAME];
    bool is_sglang;
    bool is_up;
    double starts_at;
    bool fails_load;
    size_t steps_to_restart;
    struct engine_state state;
};

struct request {
    struct ry_link link;
    struct ry_exchange *exchange; /* NULL once the manager has let go. */
    struct engine *engine;
    char route[LONGEST_NAME];
    json_t *body;

    enum { SENT, QUEUED, LOADING, GENERATING, ANSWERED } phase;
    double due;
    void (*take)(struct request *request); /* For a step of a sync. */

    unsigned status;
    const char *problem;
    struct ry_buffer unread;

    int adapter;
    int prefix;
    size_t length, made, sent;
    int tokens[MOST_TOKENS];
    const char *marks[MOST_TOKENS];
};

struct ry_transport {
    bool is_woken;
};

static struct engine engines[MOST_ENGINES];
static struct ry_link requests;
static struct ry_transport *only_transport;
static json_t *directories;

static const char REFUSED[] = "Could not connect to server";

static void send_news(struct request *request, unsigned status, bool is_last)
{
    request->status = status;
    if (is_last) {
        request->phase = ANSWERED;
        request->due = INFINITY;
    }
    if (request->exchange)
        ry_transport_wake(only_transport);
}

static void answer(struct request *request, unsigned status, const char *body)
{
    ry_buffer_append(&request->unread, ry_str_of(body));
    send_news(request, status, true);
}

static void refuse(struct request *request, const char *message, const char *subject)
{
    ry_buffer_format(&request->unread,
                     request->engine->is_sglang ? "{\"success\": false, \"message\": \"%s %s\"}"
                                                : "{\"error\": {\"message\": \"%s %s\"}}",
                     message, subject);
    send_news(request, request->engine->is_sglang ? 400 : 500, true);
}

static void cut(struct request *request, const char *problem)
{
    request->problem = problem;
    send_news(request, request->status, true);
}

static void succeed(struct request *request)
{
    answer(request, 200, "{\"success\": true}");
}

/* Generating. */

static const char *mark_at(const struct request *request, size_t token)
{
    return request->made ? request->marks[token] : request->engine->state.mark;
}

static void write_spans(struct ry_buffer *out, const struct request *request)
{
    size_t start = 0;

    ry_buffer_format(out, ",\"weight_versions\":[");
    do {
        size_t end = start;

        while (end < request->made && request->marks[end] == request->marks[start])
            end++;
        ry_buffer_format(out, "%s{\"version\":\"%s\",\"start\":%zu,\"end\":%zu}", start ? "," : "",
                         mark_at(request, start), start, end);
        start = end;
    } while (start < request->made);
    ry_buffer_append_char(out, ']');
}

static void write_vllm_reply(struct ry_buffer *out, const struct request *request,
                             const char *finish)
{
    size_t first = request->sent;

    ry_buffer_format(out, "{\"choices\":[{\"text\":\"%.*s\",\"token_ids\":[",
                     (int)(request->made - first), "aaaaaaaaaaaa");
    for (size_t i = first; i < request->made; i++)
        ry_buffer_format(out, "%s%d", i > first ? "," : "", request->tokens[i]);
    ry_buffer_format(out, "],\"logprobs\":{\"token_logprobs\":[");
    for (size_t i = first; i < request->made; i++)
        ry_buffer_format(out, "%s-%d", i > first ? "," : "", request->prefix);
    ry_buffer_format(out, "]}");
    if (finish)
        ry_buffer_format(out, ",\"finish_reason\":\"%s\"", finish);
    if (finish && json_object_get(request->body, "return_weight_versions"))
        write_spans(out, request);
    ry_buffer_format(out, "}]}");
}

static void write_sglang_reply(struct ry_buffer *out, const struct request *request,
                               const char *finish)
{
    ry_buffer_format(out,
                     "{\"text\":\"%.*s\",\"meta_info\":{\"completion_tokens\":%zu,"
                     "\"weight_version\":\"%s\",\"output_token_logprobs\":[",
                     (int)request->made, "aaaaaaaaaaaa", request->made,
                     mark_at(request, request->made - 1));
    for (size_t i = 0; i < request->made; i++)
        ry_buffer_format(out, "%s[-%d,%d,null]", i ? "," : "", request->prefix, request->tokens[i]);
    ry_buffer_append_char(out, ']');
    if (finish) {
        ry_buffer_format(out, ",\"finish_reason\":{\"type\":\"%s\"}", finish);
        write_spans(out, request);
    }
    ry_buffer_format(out, "}}");
}

/* `finish` is NULL before the last. */
static void send_tokens(struct request *request, const char *finish)
{
    bool is_streamed = json_is_true(json_object_get(request->body, "stream"));

    if (!is_streamed && !finish)
        return;
    ry_buffer_append(&request->unread, ry_str_of(is_streamed ? "data: " : ""));
    (request->engine->is_sglang ? write_sglang_reply : write_vllm_reply)(&request->unread, request,
                                                                         finish);
    if (is_streamed)
        ry_buffer_append(&request->unread, ry_str_of(finish ? "\n\ndata: [DONE]\n\n" : "\n\n"));
    request->sent = request->made;
    send_news(request, 200, finish != NULL);
}

/* An adapter is made for the first weights. */
static int identity_for(const struct request *request)
{
    const struct engine_state *state = &request->engine->state;

    if (state->has_released_weights || state->has_released_cache)
        return NO_WEIGHTS;
    if (!request->adapter)
        return state->weights;
    return state->weights == FIRST_WEIGHTS ? request->adapter : NO_WEIGHTS;
}

static int cached_prefix(const struct request *request)
{
    json_t *prefixes = request->engine->state.prefixes;
    char key[2 * LONGEST_NAME];

    snprintf(key, sizeof key, "%s %d", ry_text_at(request->body, "cache_salt"), request->adapter);
    if (!json_object_get(prefixes, key))
        json_object_set_new(prefixes, key, json_integer(identity_for(request)));
    return (int)ry_number_at(prefixes, key);
}

static void generate(struct request *request)
{
    request->due = world.now + between(0, LONGEST_EVENT);
    if (!request->exchange)
        cut(request, REFUSED);
    if (!request->exchange || request->engine->state.is_paused)
        return;
    if (!request->prefix)
        request->prefix = cached_prefix(request);
    for (size_t i = 0; i < TOKENS_AN_EVENT && request->made < request->length; i++) {
        request->marks[request->made] = request->engine->state.mark;
        request->tokens[request->made++] = identity_for(request);
    }
    send_tokens(request, request->made == request->length ? "stop" : NULL);
}

static void begin_generating(struct request *request)
{
    const struct engine *engine = request->engine;
    const json_t *body = request->body;
    const char *name = ry_text_at(body, engine->is_sglang ? "lora_path" : "model");
    bool wants_adapter = *name && strcmp(name, "sim") != 0;
    const json_t *adapter = json_object_get(engine->state.adapters, name);
    double most = engine->is_sglang
                      ? ry_number_at(json_object_get(body, "sampling_params"), "max_new_tokens")
                      : ry_number_at(body, "max_tokens");

    if (wants_adapter && !adapter) {
        refuse(request, "There is no adapter", name);
    } else if (engine->state.is_paused && !engine->is_sglang) {
        answer(request, 503, "{\"error\": {\"message\": \"generation is paused\"}}");
    } else {
        world.tallies[UNLABELLED_REPLIES] +=
            json_object_get(body, "cache_salt") && strcmp(engine->state.mark, "default") == 0;
        request->adapter = (int)json_integer_value(adapter);
        request->length = 1 + pick((size_t)most);
        request->phase = GENERATING;
        request->due = world.now + between(0, LONGEST_EVENT);
    }
}

static bool is_generating(const struct engine *engine)
{
    RY_EACH (const struct request, request, &requests, link)
        if (request->engine == engine && request->phase == GENERATING)
            return true;
    return false;
}

static void abort_all(const struct engine *engine)
{
    RY_EACH (struct request, request, &requests, link)
        if (request->engine == engine && request->phase == GENERATING)
            send_tokens(request, "abort");
}

/* The steps of a sync. */

static void pause_engine(struct request *request)
{
    request->engine->state.is_paused = true;
    abort_all(request->engine);
    succeed(request);
}

static void continue_engine(struct request *request)
{
    request->engine->state.is_paused = false;
    succeed(request);
}

static void set_mark(struct request *request)
{
    request->engine->state.mark = strdup(ry_text_at(request->body, "new_version"));
    succeed(request);
}

/* 0 if the load fails. */
static int read_directory(struct engine *engine, const char *path)
{
    bool fails = engine->fails_load;

    engine->fails_load = false;
    world.tallies[FAILED_LOADS] += fails;
    return fails ? 0 : (int)json_integer_value(json_object_get(directories, path));
}

static void load(struct request *request)
{
    struct engine *engine = request->engine;
    struct engine_state *state = &engine->state;
    const char *path = engine->is_sglang
                           ? ry_text_at(request->body, "model_path")
                           : ry_text_at(json_object_get(request->body, "kwargs"), "weights_path");

    if (request->phase != LOADING) {
        state->weights = NO_WEIGHTS;
        request->phase = LOADING;
        request->due = world.now + between(0, LONGEST_LOAD);
        return;
    }
    int weights = read_directory(engine, path);

    if (!weights) {
        refuse(request, "Cannot read", path);
        return;
    }
    state->weights = state->has_released_weights ? NO_WEIGHTS : weights;
    snprintf(state->path, sizeof state->path, "%s", path);
    succeed(request);
}

static void flush(struct request *request)
{
    if (is_generating(request->engine)) {
        answer(request, request->engine->is_sglang ? 400 : 200, "{\"success\": false}");
        return;
    }
    json_object_clear(request->engine->state.prefixes);
    succeed(request);
}

static void release_memory(struct request *request)
{
    struct engine_state *state = &request->engine->state;

    world.tallies[SLEEPS]++;
    abort_all(request->engine);
    state->has_released_weights = state->has_released_cache = true;
    json_object_clear(state->prefixes);
    if (request->engine->is_sglang)
        state->weights = NO_WEIGHTS;
    succeed(request);
}

static void take_memory(struct request *request)
{
    struct engine_state *state = &request->engine->state;

    state->has_released_weights = false;
    state->has_released_cache &=
        strstr(request->route, "tags=") || json_object_get(request->body, "tags");
    succeed(request);
}

static void load_adapter(struct request *request)
{
    json_t *adapters = request->engine->state.adapters;
    const char *name = ry_text_at(request->body, "lora_name");
    int adapter = read_directory(request->engine, ry_text_at(request->body, "lora_path"));

    if (json_object_get(adapters, name)) {
        refuse(request, name, "is already loaded");
    } else if (!adapter) {
        refuse(request, "Cannot read", name);
    } else {
        world.tallies[ADAPTER_LOADS]++;
        json_object_set_new(adapters, name, json_integer(adapter));
        succeed(request);
    }
}

static void unload_adapter(struct request *request)
{
    const char *name = ry_text_at(request->body, "lora_name");

    if (json_object_del(request->engine->state.adapters, name) == 0)
        succeed(request);
    else
        refuse(request, "There is no adapter", name);
}

static void take_step(struct request *request)
{
    struct engine *engine = request->engine;

    if (request->phase == QUEUED) {
        /* An earlier step may not have ended. The list is in the order of sending. */
        for (struct ry_link *at = requests.next; at != &request->link; at = at->next) {
            const struct request *earlier = RY_OWNER(at, struct request, link);

            if (earlier->engine == engine && earlier->take && earlier->phase != ANSWERED) {
                request->due = earlier->due;
                return;
            }
        }
    }
    request->take(request);
    if (request->phase != ANSWERED)
        return;
    trace("%s answers %s with %u, and has weights %d marked %s", engine->url, request->route,
          request->status, engine->state.weights, engine->state.mark);
    if (engine->steps_to_restart && !--engine->steps_to_restart && !world.is_transferring &&
        world.now < world.calm_at) {
        world.tallies[RESTARTS_IN_SYNC]++;
        restart_engine((size_t)(engine - engines), 0);
    }
}

/* The routes that are answered at once. */

static const char *listed_name(const struct engine *engine)
{
    bool has_loaded = strcmp(engine->state.path, OWN_DIRECTORY) != 0;

    return engine->is_sglang && has_loaded ? engine->state.path : "sim";
}

static void list_models(struct request *request)
{
    ry_buffer_format(&request->unread, "{\"data\": [{\"id\": \"%s\", \"owned_by\": \"%s\"}]}",
                     listed_name(request->engine), request->engine->is_sglang ? "sglang" : "vllm");
    send_news(request, 200, true);
}

static void tell_version(struct request *request)
{
    const struct engine *engine = request->engine;

    ry_buffer_format(&request->unread, "{\"weight_version\": \"%s\"", engine->state.mark);
    if (engine->is_sglang)
        ry_buffer_format(&request->unread,
                         ", \"model_path\": \"%s\", \"served_model_name\": \"%s\"",
                         engine->state.path, listed_name(engine));
    answer(request, 200, "}");
}

static void tokenise(struct request *request)
{
    answer(request, 200, "{\"tokens\": [1000, 1001]}");
}

static void detokenise(struct request *request)
{
    answer(request, 200, "{\"prompt\": \"?\", \"text\": \"?\"}");
}

static void arrive(struct request *request)
{
    static const struct route {
        const char *paths[2]; /* vLLM's and SGLang's. */
        void (*take)(struct request *request);
        bool is_step;
    } routes[] = {
        {{"/v1/completions", "/generate"}, begin_generating, false},
        {{"/weight_info", "/model_info"}, tell_version, false},
        {{"/v1/models", "/v1/models"}, list_models, false},
        {{"/health", "/health"}, succeed, false},
        {{"", "/abort_request"}, succeed, false},
        {{"/tokenize", "/tokenize"}, tokenise, false},
        {{"/detokenize", "/detokenize"}, detokenise, false},
        {{"/pause", "/pause_generation"}, pause_engine, true},
        {{"/resume", "/continue_generation"}, continue_engine, true},
        {{"/update_weight_version", "/update_weight_version"}, set_mark, true},
        {{"/collective_rpc", "/update_weights_from_disk"}, load, true},
        {{"/reset_prefix_cache", "/flush_cache"}, flush, true},
        {{"/sleep", "/release_memory_occupation"}, release_memory, true},
        {{"/wake_up", "/resume_memory_occupation"}, take_memory, true},
        {{"/v1/load_lora_adapter", "/load_lora_adapter"}, load_adapter, true},
        {{"/v1/unload_lora_adapter", "/unload_lora_adapter"}, unload_adapter, true},
    };
    struct ry_str path = {request->route, strcspn(request->route, "?")};
    const struct route *route = routes;

    while (!ry_str_is(path, route->paths[request->engine->is_sglang]))
        if (++route == routes + RY_COUNT(routes))
            violate("%s is asked for %s", request->engine->url, request->route);
    if (!request->engine->is_up) {
        cut(request, REFUSED);
    } else if (route->is_step) {
        request->phase = QUEUED;
        request->take = route->take;
    } else {
        route->take(request);
    }
}

/* The engines' thread, and what others do to them. */

static void free_request(struct request *request)
{
    ry_link_remove(&request->link);
    ry_buffer_free(&request->unread);
    json_decref(request->body);
    free(request);
}

static void start_engine(struct engine *engine)
{
    engine->is_up = true;
    engine->state = (struct engine_state){.weights = FIRST_WEIGHTS,
                                          .path = OWN_DIRECTORY,
                                          .mark = "default",
                                          .adapters = json_object(),
                                          .prefixes = json_object()};
    trace("%s starts", engine->url);
}

static void *run_engines(void *unused)
{
    while (!world.is_over) {
        struct request *next = NULL;

        for (struct engine *engine = engines; engine < engines + world.engine_count; engine++)
            if (!engine->is_up && world.now >= engine->starts_at && !world.is_transferring)
                start_engine(engine);
        RY_EACH (struct request, request, &requests, link) {
            if (request->phase == ANSWERED && !request->exchange)
                free_request(request);
            else if (!next || request->due < next->due)
                next = request;
        }
        if (!next || next->due > world.now)
            await(engines, next ? next->due : INFINITY);
        else if (next->phase == SENT)
            arrive(next);
        else if (next->phase == GENERATING)
            generate(next);
        else
            take_step(next);
    }
    return unused;
}

void start_engines(void)
{
    size_t kinds = pick(3);

    ry_link_init(&requests);
    directories = json_pack("{si}", OWN_DIRECTORY, FIRST_WEIGHTS);
    for (size_t i = 0; i < world.engine_count; i++) {
        engines[i].is_sglang = kinds < 2 ? kinds : one_in(2);
        snprintf(engines[i].url, sizeof engines[i].url, "http://%s%zu:1",
                 engines[i].is_sglang ? "sglang" : "vllm", i);
        start_engine(&engines[i]);
    }
    spawn(OUTSIDE, run_engines, NULL);
}

const char *engine_url(size_t index)
{
    return engines[index].url;
}

void restart_engine(size_t index, double downtime)
{
    struct engine *engine = &engines[index];
    bool is_noticed = downtime > 0;

    trace("%s is killed", engine->url);
    engine->is_up = false;
    engine->starts_at = world.now + downtime;
    RY_EACH (struct request, request, &requests, link) {
        if (request->engine == engine && request->phase != ANSWERED) {
            cut(request, "Failure when receiving data from the peer");
            is_noticed = true;
        }
    }
    world.tallies[ENGINE_RESTARTS]++;
    world.tallies[UNNOTICED_RESTARTS] += !is_noticed;
    signal_all(engines);
}

void fail_next_load(size_t index)
{
    engines[index].fails_load = true;
}

void restart_engine_in_sync(size_t index, size_t steps)
{
    engines[index].steps_to_restart = steps;
}

void write_weights(const char *path, int identity)
{
    json_object_set_new(directories, path, json_integer(identity));
}

void transfer_weights(int identity)
{
    world.tallies[TRANSFERS]++;
    for (size_t i = 0; i < world.engine_count; i++)
        engines[i].state.weights = identity;
}

void close_engine_connections(void)
{
    RY_EACH (struct request, request, &requests, link)
        request->exchange = NULL;
}

/* The transport. An exchange's `curl` is its request. */

struct ry_transport *ry_transport_new(struct ry_error *error)
{
    (void)error;
    return only_transport = make(sizeof *only_transport);
}

bool ry_transport_start(struct ry_transport *transport, struct ry_exchange *exchange,
                        const char *url, const struct curl_slist *headers)
{
    struct request *request = exchange->curl = make(sizeof *request);

    (void)transport, (void)headers;
    request->exchange = exchange;
    request->engine = engines;
    while (!ry_str_has_at(ry_str_of(url), 0, request->engine->url))
        request->engine++;
    snprintf(request->route, sizeof request->route, "%s", url + strlen(request->engine->url));
    request->body = json_loadb(exchange->request.data, exchange->request.size, 0, NULL);
    request->due = world.now + between(0, LONGEST_LATENCY);
    ry_list_append(&requests, &request->link);
    signal_all(engines);
    return true;
}

void ry_transport_cancel(struct ry_transport *transport, struct ry_exchange *exchange)
{
    (void)transport;
    if (exchange->curl)
        ((struct request *)exchange->curl)->exchange = NULL;
    exchange->curl = NULL;
}

double ry_transport_next_wait(const struct ry_transport *transport, double longest)
{
    (void)transport;
    return longest;
}

void ry_transport_wait(struct ry_transport *transport, double seconds)
{
    if (!transport->is_woken)
        await(transport, world.now + seconds);
    transport->is_woken = false;
}

static void deliver(struct ry_transport *transport, struct request *request)
{
    struct ry_exchange *exchange = request->exchange;
    bool has_data = request->unread.size > 0;

    exchange->status = request->status;
    ry_buffer_append(&exchange->reply, ry_buffer_text(&request->unread));
    ry_buffer_clear(&request->unread);
    bool is_stopped =
        has_data && exchange->status == 200 && exchange->on_data && !exchange->on_data(exchange);

    if (!is_stopped && request->phase != ANSWERED)
        return;
    if (!is_stopped && request->problem) {
        exchange->problem = request->problem;
        exchange->was_unreachable = request->problem == REFUSED;
    }
    ry_transport_cancel(transport, exchange);
    exchange->on_end(exchange);
}

void ry_transport_work(struct ry_transport *transport)
{
    RY_EACH (struct request, request, &requests, link)
        if (request->exchange && (request->unread.size || request->phase == ANSWERED))
            deliver(transport, request);
}

void ry_transport_wake(struct ry_transport *transport)
{
    transport->is_woken = true;
    signal_all(transport);
}

void ry_transport_free(struct ry_transport *transport)
{
    free(transport);
}
