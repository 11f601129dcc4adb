#include "rollout-manager/inference/engine.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/random.h"
#include "common/http/curl.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIES_TO_DETECT = 4,
    USUAL_LIMIT = 64,
    BATCHING_LIMIT = 256,
    LARGEST_PROBE_REPLY = 16 * 1024 * 1024,
    LONGEST_ROUTE = 32
};

/* Seconds between probes. */
static const double WHILE_SHUT = 0.5;
static const double WHILE_BUSY = 2;
static const double WHILE_IDLE = 10;

static const double ABORT_LIFETIME = 2;

/* With no answer to a probe or to anything else for so long, an engine is frozen. */
static const double LONGEST_SILENCE = 15;

struct ry_engine *ry_engine_new(const struct ry_engine_spec *spec, struct ry_transport *transport,
                                const struct ry_log *log, struct ry_error *error)
{
    struct ry_engine *engine = ry_allocate(sizeof *engine, error);

    if (!engine)
        return NULL;
    *engine = (struct ry_engine){*spec, transport, log, ry_curl_json_headers(spec->key),
                                 .probed_at = -INFINITY};
    engine->last_request_id = ry_random();
    engine->spec.key = spec->key ? strdup(spec->key) : NULL;
    if (engine->headers && (engine->spec.key || !spec->key))
        return engine;
    ry_fail(error, "out of memory");
    ry_engine_free(engine);
    return NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool ry_engine_matches(const struct ry_engine *engine, const struct ry_engine_spec *spec)
{
    const struct ry_engine_spec *own = &engine->spec;

    return strcmp(own->url, spec->url) == 0 && own->has_bare_api == spec->has_bare_api &&
           own->has_dialect == spec->has_dialect && own->dialect == spec->dialect &&
           own->limit == spec->limit && same_text(own->logprobs_kind, spec->logprobs_kind) &&
           same_text(own->key, spec->key);
}

static const char *api_prefix(const struct ry_engine *engine, const char *route)
{
    if (*route == '/')
        return "";
    return engine->spec.has_bare_api ? "/" : "/v1/";
}

bool ry_engine_send(struct ry_engine *engine, struct ry_exchange *exchange, const char *route)
{
    char url[RY_LONGEST_URL + LONGEST_ROUTE];

    stpcpy(stpcpy(stpcpy(url, engine->spec.url), api_prefix(engine, route)), route);
    exchange->route = route;
    return ry_transport_start(engine->transport, exchange, url, engine->headers);
}

void ry_engine_blank_key(const struct ry_engine *engine, char *text, size_t size)
{
    const char *key = engine->spec.key;

    for (char *at = text;
         key && size && (at = memmem(at, size - (size_t)(at - text), key, strlen(key)));
         at += strlen(key))
        memset(at, '*', strlen(key));
}

enum ry_call_outcome ry_engine_classify(const struct ry_engine *engine,
                                        struct ry_exchange *exchange, struct ry_error *problem)
{
    if (exchange->problem) {
        ry_fail(problem, "%s", exchange->problem);
        return exchange->was_unreachable ? RY_UNREACHABLE : RY_BROKEN;
    }
    if (exchange->status == 200)
        return RY_GENERATED;
    ry_engine_blank_key(engine, exchange->reply.data, exchange->reply.size);
    enum ry_call_outcome outcome =
        ry_reply_classify(exchange->status, ry_buffer_text(&exchange->reply), problem);

    if (outcome == RY_ROUTE_ABSENT)
        ry_fail(problem, "it has no route %s%s (%u)", api_prefix(engine, exchange->route),
                exchange->route, exchange->status);
    if (exchange->status == 401) {
        struct ry_error refusal = *problem;

        ry_fail(problem, "%s; an engine's key goes in ROLLYARD_ENGINE_KEY", refusal.message);
    }
    return outcome;
}

static void log_if_shut(const struct ry_engine *engine, bool was_open)
{
    if (was_open && engine->breaker.state == RY_BREAKER_TRIP)
        RY_LOG(engine->log, RY_WARNING, "an engine gets no work until it recovers",
               ry_log_text("engine", engine->spec.url),
               ry_log_text("reason", engine->problem.message));
}

static void shut(struct ry_engine *engine, double now)
{
    bool was_open = engine->breaker.state == RY_BREAKER_PASSING || !engine->breaker.rests;

    ry_breaker_trip(&engine->breaker, now);
    engine->breaker.rests += !engine->breaker.rests;
    log_if_shut(engine, was_open);
}

/* Some servers have just one of OpenAI's routes. A token-exact engine never falls back, as its
 * samples would lose their token ids. */
static bool falls_back(struct ry_engine *engine, enum ry_dialect failed)
{
    if (engine->spec.has_dialect || engine->has_generated || failed != RY_CHAT)
        return false;
    if (failed == engine->dialect) {
        engine->dialect = RY_COMPLETIONS;
        RY_LOG(engine->log, RY_WARNING, "an engine lacks a route, so another is tried",
               ry_log_text("engine", engine->spec.url),
               ry_log_text("kind", ry_dialect_name(engine->dialect)));
    }
    return true;
}

void ry_engine_record(struct ry_engine *engine, enum ry_dialect dialect,
                      enum ry_call_outcome outcome, const struct ry_error *problem,
                      double retry_after, bool is_repeat)
{
    bool was_open = engine->breaker.state == RY_BREAKER_PASSING;
    double now = ry_now();

    if (outcome != RY_UNREACHABLE && outcome != RY_TIMED_OUT)
        engine->heard_at = now;
    if (outcome == RY_ROUTE_ABSENT && falls_back(engine, dialect))
        return;
    if (outcome == RY_GENERATED) {
        if (engine->breaker.state == RY_BREAKER_RECOVERING)
            RY_LOG(engine->log, RY_INFO, "an engine works again",
                   ry_log_text("engine", engine->spec.url));
        engine->produced_at = now;
        engine->has_generated = true;
    } else if (outcome != RY_GAPPED) {
        engine->failures++;
        engine->problem = *problem;
    }
    if (outcome == RY_ROUTE_ABSENT && ry_is_token_exact(dialect))
        ry_fail(
            &engine->problem,
            "%s, which the kind %s needs. If it is a router or a proxy, name the engines behind "
            "it; or give it the kind chat (--kind chat), which has no token ids",
            problem->message, ry_dialect_name(dialect));
    engine->is_barred = outcome == RY_BARRED || outcome == RY_ROUTE_ABSENT;
    ry_breaker_record(&engine->breaker, outcome, retry_after, is_repeat, now);
    log_if_shut(engine, was_open);
}

static void end_probe(struct ry_exchange *exchange);

static void forget_probe(struct ry_engine *engine)
{
    ry_transport_cancel(engine->transport, &engine->probe);
    ry_buffer_free(&engine->probe.reply);
    engine->probe_kind = RY_NO_PROBE;
}

static void probe(struct ry_engine *engine, enum ry_probe_kind kind, double now)
{
    const char *routes[] = {[RY_ASKS_MODELS] = "models",
                            [RY_ASKS_WORKERS] = "/workers",
                            [RY_ASKS_SLOTS] = "/props",
                            [RY_ASKS_HEALTH] =
                                ry_is_token_exact(engine->dialect) ? "/health" : "models"};

    engine->probe = (struct ry_exchange){.largest_reply = LARGEST_PROBE_REPLY, .on_end = end_probe};
    engine->probed_at = now;
    if (ry_engine_send(engine, &engine->probe, routes[kind]))
        engine->probe_kind = kind;
}

static size_t positive(const json_t *value)
{
    return json_integer_value(value) > 0 ? (size_t)json_integer_value(value) : 0;
}

/* Fails rather than take an engine that has been token-exact for one that is not. */
static bool set_dialect(struct ry_engine *engine, enum ry_dialect found, struct ry_error *problem)
{
    enum ry_dialect dialect = engine->spec.has_dialect ? engine->spec.dialect : found;

    if (engine->is_known && ry_is_token_exact(engine->dialect) && !ry_is_token_exact(dialect))
        return ry_fail(problem,
                       "it was of the kind %s, and what answers there now gives no token ids; to "
                       "use that, give it the kind chat (--kind chat)",
                       ry_dialect_name(engine->dialect));
    if (!engine->is_known && !engine->spec.has_dialect && dialect == RY_CHAT)
        RY_LOG(engine->log, RY_WARNING,
               "an engine is not known to be vLLM, SGLang or llama.cpp, so its samples have no "
               "token ids; --kind states what it is",
               ry_log_text("engine", engine->spec.url));
    engine->has_generated &= engine->dialect == dialect;
    engine->dialect = dialect;
    engine->breaker.limit = ry_is_token_exact(dialect) ? BATCHING_LIMIT : USUAL_LIMIT;
    return true;
}

/* Sets the probe that must follow, if one must. */
static bool learn_model(struct ry_engine *engine, const json_t *models, enum ry_probe_kind *next,
                        struct ry_error *problem)
{
    static const char *const owners[] = {
        [RY_VLLM] = "vllm", [RY_SGLANG] = "sglang", [RY_LLAMA_CPP] = "llamacpp"};
    const json_t *first = json_array_get(json_object_get(models, "data"), 0);
    const char *owner = json_string_value(json_object_get(first, "owned_by"));
    const char *model = json_string_value(json_object_get(first, "id"));
    enum ry_dialect found = RY_CHAT;

    /* A proxy's 404, while the server behind it restarts, says nothing new. */
    if (!first && engine->is_known && (engine->has_generated || ry_is_token_exact(engine->dialect)))
        return true;
    snprintf(engine->model, sizeof engine->model, "%.*s",
             RY_STR_ARG(ry_str_clip(ry_str_of(model ? model : ""), RY_LONGEST_MODEL)));
    engine->context = positive(json_object_get(first, "max_model_len"));

    /* SGLang's router says this, but so do others. */
    if (same_text(owner, "local") && !engine->spec.has_dialect) {
        *next = RY_ASKS_WORKERS;
        return true;
    }
    for (enum ry_dialect dialect = 0; dialect < RY_COUNT(owners); dialect++)
        if (same_text(owner, owners[dialect]))
            found = dialect;
    if (!set_dialect(engine, found, problem))
        return false;
    *next = engine->dialect == RY_LLAMA_CPP ? RY_ASKS_SLOTS : RY_NO_PROBE;
    return true;
}

/* llama.cpp has a thread for each request, and few to spare for a queue. */
static void learn_slots(struct ry_engine *engine, const json_t *properties)
{
    size_t slots = positive(json_object_get(properties, "total_slots"));

    engine->breaker.limit = slots ? ry_min(slots + 1, RY_MOST_IN_FLIGHT) : USUAL_LIMIT;
    engine->context = positive(
        json_object_get(json_object_get(properties, "default_generation_settings"), "n_ctx"));
}

/* Most answers show life, since not every server has these routes. But a kind is never told from an
 * answer that may be different a moment later. */
static bool is_down(const struct ry_engine *engine, enum ry_call_outcome outcome,
                    const json_t *answer, struct ry_error *problem)
{
    unsigned status = engine->probe.status;
    const json_t *models = json_object_get(answer, "data");
    bool is_failing = outcome == RY_BROKEN || outcome == RY_OVERLOADED;
    struct ry_error cause = {"it lists no model yet"};

    if (!status || (status >= 502 && status <= 504))
        return true;
    if (engine->probe_kind != RY_ASKS_MODELS)
        return engine->probe_kind == RY_ASKS_WORKERS && is_failing;
    if (engine->spec.has_dialect || engine->has_generated)
        return is_failing && engine->breaker.rests < TRIES_TO_DETECT;
    if (is_failing || (outcome == RY_BARRED && status != 404))
        cause = *problem;
    else if (!json_is_array(models) || json_array_size(models))
        return false;
    ry_fail(problem, "%s; its kind is told from its list of models, unless --kind states it",
            cause.message);
    return true;
}

static bool learn(struct ry_engine *engine, const json_t *answer, enum ry_probe_kind *next,
                  struct ry_error *problem)
{
    if (engine->probe_kind == RY_ASKS_MODELS)
        return learn_model(engine, answer, next, problem);
    if (engine->probe_kind == RY_ASKS_WORKERS)
        return set_dialect(engine,
                           json_is_array(json_object_get(answer, "workers")) ? RY_SGLANG : RY_CHAT,
                           problem);
    if (engine->probe_kind == RY_ASKS_SLOTS)
        learn_slots(engine, answer);
    return true;
}

static void end_probe(struct ry_exchange *exchange)
{
    struct ry_engine *engine = RY_OWNER(exchange, struct ry_engine, probe);
    struct ry_error problem;
    enum ry_call_outcome outcome = ry_engine_classify(engine, exchange, &problem);
    json_t *answer = outcome || engine->probe_kind == RY_ASKS_HEALTH
                         ? NULL
                         : json_loadb(exchange->reply.data, exchange->reply.size, 0, NULL);
    enum ry_probe_kind next = RY_NO_PROBE;
    bool is_up =
        !is_down(engine, outcome, answer, &problem) && learn(engine, answer, &next, &problem);
    double now = ry_now();

    json_decref(answer);
    forget_probe(engine);
    engine->was_reached |= exchange->status != 0;
    if (!is_up) {
        engine->problem = problem;
        engine->is_barred = outcome == RY_BARRED;
        shut(engine, now);
        return;
    }
    engine->heard_at = now;
    if (next) {
        probe(engine, next, now);
        return;
    }
    if (engine->spec.limit)
        engine->breaker.limit = engine->spec.limit;
    engine->is_known = true;
    engine->is_frozen = engine->is_barred = false;
    ry_breaker_reset(&engine->breaker, now);
}

void ry_engine_watch(struct ry_engine *engine, double now)
{
    bool is_shut = engine->breaker.state == RY_BREAKER_TRIP;

    /* A proxy that lists nothing may be waiting for the engine behind it to start. */
    bool is_guessed = !engine->spec.has_dialect && engine->dialect == RY_CHAT && !*engine->model;
    bool asks_models = is_shut || is_guessed;
    double quiet = now - fmax(engine->probed_at, asks_models ? -INFINITY : engine->heard_at);
    double period = engine->breaker.in_flight ? WHILE_BUSY : WHILE_IDLE;

    if (is_shut || (is_guessed && !engine->has_generated))
        period = WHILE_SHUT;

    ry_aborts_expire(engine, now - ABORT_LIFETIME);
    ry_breaker_widen(&engine->breaker, now);
    if (engine->probe_kind && now - fmax(engine->probed_at, engine->heard_at) > LONGEST_SILENCE) {
        forget_probe(engine);
        ry_fail(&engine->problem, "it has answered nothing for %g s", LONGEST_SILENCE);
        engine->is_frozen = true;
        shut(engine, now);
    } else if (!engine->probe_kind && now >= engine->breaker.rests_until && quiet >= period) {
        /* What comes back at this address may be another server. */
        probe(engine, asks_models ? RY_ASKS_MODELS : RY_ASKS_HEALTH, now);
    }
}

const char *ry_engine_logprobs_kind(const struct ry_engine *engine)
{
    if (engine->spec.logprobs_kind)
        return engine->spec.logprobs_kind;
    if (!ry_is_token_exact(engine->dialect))
        return "unknown";
    return engine->dialect == RY_SGLANG ? "processed" : "raw";
}

json_t *ry_engine_json(const struct ry_engine *engine)
{
    static const char *const states[] = {[RY_BREAKER_TRIP] = "down",
                                         [RY_BREAKER_RECOVERING] = "recovering",
                                         [RY_BREAKER_PASSING] = "up"};
    bool is_new = engine->breaker.state == RY_BREAKER_TRIP && !*engine->problem.message;

    return json_pack("{ss ss ss? so? sI sI sb sI sI sI so?}", "url", engine->spec.url, "state",
                     is_new ? "new" : states[engine->breaker.state], "kind",
                     engine->is_known ? ry_dialect_name(engine->dialect) : NULL, "model",
                     *engine->model ? json_string(engine->model) : NULL, "in_flight",
                     (json_int_t)engine->breaker.in_flight, "max_in_flight",
                     (json_int_t)engine->breaker.limit, "has_key", engine->spec.key != NULL,
                     "samples", (json_int_t)engine->samples, "tokens", (json_int_t)engine->tokens,
                     "failures", (json_int_t)engine->failures, "last_problem",
                     *engine->problem.message ? json_string(engine->problem.message) : NULL);
}

void ry_engine_free(struct ry_engine *engine)
{
    if (!engine)
        return;
    forget_probe(engine);
    ry_aborts_expire(engine, INFINITY);
    curl_slist_free_all(engine->headers);
    free((char *)engine->spec.key);
    free(engine);
}
