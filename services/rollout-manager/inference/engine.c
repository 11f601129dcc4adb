#include "rollout-manager/inference/engine.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/random.h"
#include "common/http/curl.h"
#include "common/json/json_dump.h"
#include "common/json/json_read.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIES_TO_DETECT = 4,
    USUAL_LIMIT = 64,
    BATCHING_LIMIT = 256,
    LARGEST_PROBE_REPLY = 16 * 1024 * 1024,
    LONGEST_ROUTE = 64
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
    *engine = (struct ry_engine){*spec,
                                 transport,
                                 log,
                                 ry_curl_json_headers(spec->key),
                                 .dialect = &ry_completions_dialect,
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
           own->dialect == spec->dialect && own->limit == spec->limit &&
           same_text(own->logprobs_kind, spec->logprobs_kind) && same_text(own->key, spec->key);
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
    if (was_open && engine->breaker.state == RY_BREAKER_TRIPPED)
        RY_LOG(engine->log, RY_WARNING, "an engine gets no work until it recovers",
               ry_log_text("engine", engine->spec.url),
               ry_log_text("reason", engine->problem.message));
}

static void shut(struct ry_engine *engine, double now)
{
    bool was_open = engine->breaker.state == RY_BREAKER_PASSING || !engine->breaker.rests;

    ry_breaker_trip(&engine->breaker, now);
    engine->breaker.rests += !engine->breaker.rests;
    engine->learnt_context = 0;
    json_decref(engine->keys);
    engine->keys = NULL;
    log_if_shut(engine, was_open);
}

/* Some servers have just one of OpenAI's routes. A token-exact engine never falls back, as its
 * samples would lose their token ids. */
static bool falls_back(struct ry_engine *engine, const struct ry_dialect *failed)
{
    if (engine->spec.dialect || engine->has_generated || !failed->without_messages)
        return false;
    if (failed == engine->dialect) {
        engine->dialect = failed->without_messages;
        RY_LOG(engine->log, RY_WARNING, "an engine lacks a route, so another is tried",
               ry_log_text("engine", engine->spec.url), ry_log_text("kind", engine->dialect->name));
    }
    return true;
}

void ry_engine_record(struct ry_engine *engine, const struct ry_dialect *dialect,
                      enum ry_call_outcome outcome, const struct ry_error *problem,
                      double retry_after, bool is_repeat)
{
    bool was_open = engine->breaker.state == RY_BREAKER_PASSING;
    double now = ry_now();

    if (outcome == RY_UNREACHABLE || outcome == RY_BROKEN)
        ry_updater_doubt(engine, outcome == RY_UNREACHABLE && !*engine->own->facts.mark);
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
    if (outcome == RY_ROUTE_ABSENT && dialect->is_token_exact)
        ry_fail(
            &engine->problem,
            "%s, which the kind %s needs. If it is a router or a proxy, name the engines behind "
            "it; or give it the kind chat (--kind chat), which has no token ids",
            problem->message, dialect->name);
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
    const char *route = "models";

    if (kind == RY_ASKS_ROUTER)
        route = engine->probed_dialect->router_route;
    else if (kind == RY_ASKS_LIMITS)
        route = engine->dialect->limits_route;
    else if (kind == RY_ASKS_KEYS)
        route = "/openapi.json";
    else if (kind == RY_ASKS_HEALTH && engine->dialect->is_token_exact)
        route = "/health";
    engine->probe = (struct ry_exchange){.largest_reply = LARGEST_PROBE_REPLY, .on_end = end_probe};
    engine->probed_at = now;
    engine->wants_listing &= kind != RY_ASKS_MODELS;
    engine->wants_keys &= kind != RY_ASKS_KEYS;
    if (ry_engine_send(engine, &engine->probe, route))
        engine->probe_kind = kind;
}

/* Fails rather than take an engine that has been token-exact for one that is not. */
static bool set_dialect(struct ry_engine *engine, const struct ry_dialect *found,
                        struct ry_error *problem)
{
    const struct ry_dialect *dialect = engine->spec.dialect ? engine->spec.dialect : found;

    if (engine->is_known && engine->dialect->is_token_exact && !dialect->is_token_exact)
        return ry_fail(problem,
                       "it was of the kind %s, and what answers there now gives no token ids; to "
                       "use that, give it the kind chat (--kind chat)",
                       engine->dialect->name);
    if (!engine->is_known && !engine->spec.dialect && dialect == &ry_chat_dialect)
        RY_LOG(engine->log, RY_WARNING,
               "an engine is not known to be vLLM, SGLang or llama.cpp, so its samples have no "
               "token ids; --kind states what it is",
               ry_log_text("engine", engine->spec.url));
    engine->has_generated &= engine->dialect == dialect;
    engine->dialect = dialect;
    engine->breaker.limit = dialect->is_token_exact ? BATCHING_LIMIT : USUAL_LIMIT;
    return true;
}

/* Weights that were loaded from a directory are still the same model. A new name is that of a load
 * unless the engine has been away, and then its mark or its target tells. */
static void name_model(struct ry_engine *engine)
{
    struct ry_engine_facts *facts = &engine->own->facts;
    const struct ry_weight_routes *routes = ry_weight_routes_of(facts);
    const struct ry_weights *weights = &engine->target->weights;
    bool is_path = routes && routes->name_follows_path &&
                   (*facts->mark || engine->breaker.state != RY_BREAKER_TRIPPED ||
                    ry_target_has_had_directory(engine->target, engine->listed));
    const char *name = !is_path          ? engine->listed
                       : *facts->model   ? facts->model
                       : *weights->model ? weights->model
                                         : engine->listed;

    engine->has_new_model |= !engine->is_known || strcmp(name, engine->model) != 0;
    snprintf(engine->model, sizeof engine->model, "%s", name);
    memcpy(facts->model, engine->model, sizeof engine->model);
}

/* Sets the probe that must follow, if one must. */
static bool learn_model(struct ry_engine *engine, const json_t *models, enum ry_probe_kind *next,
                        struct ry_error *problem)
{
    const json_t *first = json_array_get(json_object_get(models, "data"), 0);
    const char *owner = json_string_value(json_object_get(first, "owned_by"));
    const char *model = json_string_value(json_object_get(first, "id"));
    const struct ry_dialect *found = &ry_chat_dialect;

    /* A proxy's 404, while the server behind it restarts, says nothing new. */
    if (!first && engine->is_known && (engine->has_generated || engine->dialect->is_token_exact))
        return true;
    engine->listed_at = engine->probed_at;
    engine->own->facts.is_router = false;
    snprintf(engine->listed, sizeof engine->listed, "%.*s",
             RY_STR_ARG(ry_str_clip(ry_str_of(model ? model : ""), RY_LONGEST_MODEL)));
    engine->context = ry_positive_at(first, "max_model_len");

    for (const struct ry_dialect *const *dialect = ry_dialects; owner && *dialect; dialect++) {
        if (same_text(owner, (*dialect)->owner))
            found = *dialect;
        /* Other servers may give a router's word too. */
        if (same_text(owner, (*dialect)->router_owner) &&
            (!engine->spec.dialect || engine->spec.dialect == *dialect)) {
            engine->probed_dialect = *dialect;
            *next = RY_ASKS_ROUTER;
            return true;
        }
    }
    if (!set_dialect(engine, found, problem))
        return false;
    *next = engine->dialect->limits_route ? RY_ASKS_LIMITS : RY_NO_PROBE;
    return true;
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
        return engine->probe_kind == RY_ASKS_ROUTER && is_failing;
    if (engine->spec.dialect || engine->has_generated)
        return is_failing && engine->breaker.rests < TRIES_TO_DETECT;
    if (is_failing || (outcome == RY_BARRED && status != 404))
        cause = *problem;
    else if (!json_is_array(models) || json_array_size(models))
        return false;
    ry_fail(problem, "%s; its kind is told from its list of models, unless --kind states it",
            cause.message);
    return true;
}

static void learn_keys(struct ry_engine *engine, const json_t *api)
{
    const json_t *schemas = json_object_get(json_object_get(api, "components"), "schemas");
    json_t *keys =
        json_object_get(json_object_get(schemas, engine->dialect->request_schema), "properties");

    json_decref(engine->keys);
    engine->keys = json_object_size(keys) ? json_incref(keys) : json_null();
    if (json_is_null(engine->keys))
        RY_LOG(engine->log, RY_WARNING,
               "an engine ignores keys that it does not know, and has no /openapi.json to check "
               "those of `sampling` and `extra` by",
               ry_log_text("engine", engine->spec.url));
}

static bool learn(struct ry_engine *engine, const json_t *answer, enum ry_probe_kind *next,
                  struct ry_error *problem)
{
    if (engine->probe_kind == RY_ASKS_MODELS)
        return learn_model(engine, answer, next, problem);
    if (engine->probe_kind == RY_ASKS_ROUTER) {
        bool is_router = json_is_array(json_object_get(answer, engine->probed_dialect->router_key));

        engine->own->facts.is_router = is_router;
        return set_dialect(engine, is_router ? engine->probed_dialect : &ry_chat_dialect, problem);
    }
    if (engine->probe_kind == RY_ASKS_KEYS)
        learn_keys(engine, answer);
    if (engine->probe_kind == RY_ASKS_LIMITS) {
        struct ry_engine_limits limits = engine->dialect->read_limits(answer);

        engine->breaker.limit =
            limits.in_flight ? ry_min(limits.in_flight, RY_MOST_IN_FLIGHT) : USUAL_LIMIT;
        engine->context = limits.context;
    }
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
        ry_updater_doubt(engine, outcome == RY_UNREACHABLE && !*engine->own->facts.mark);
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
    engine->own->facts.dialect = engine->dialect;
    name_model(engine);
    engine->is_known = true;
    engine->is_frozen = engine->is_barred = false;
    ry_breaker_reset(&engine->breaker, now);
}

void ry_engine_watch(struct ry_engine *engine, double now)
{
    bool is_shut = engine->breaker.state == RY_BREAKER_TRIPPED;

    /* A proxy that lists nothing may be waiting for the engine behind it to start. */
    bool is_guessed =
        !engine->spec.dialect && engine->dialect == &ry_chat_dialect && !*engine->model;
    /* SGLang generates a token for /health, which it cannot while it is being updated. */
    bool asks_models =
        is_shut || is_guessed || engine->is_paused || ry_updater_needs_engine(engine);
    double quiet = now - fmax(engine->probed_at, asks_models ? -INFINITY : engine->heard_at);
    double period =
        engine->breaker.in_flight || engine->updater.exchange.curl ? WHILE_BUSY : WHILE_IDLE;

    /* Without a mark, only its absence tells of a restart. */
    if (engine->target->weights.version && !*engine->own->facts.mark)
        period = WHILE_BUSY;
    if (is_shut || (is_guessed && !engine->has_generated))
        period = WHILE_SHUT;

    ry_aborts_expire(engine, now - ABORT_LIFETIME);
    ry_breaker_widen(&engine->breaker, now);
    if (engine->probe_kind && now - fmax(engine->probed_at, engine->heard_at) > LONGEST_SILENCE) {
        forget_probe(engine);
        ry_fail(&engine->problem, "it has answered nothing for %g s", LONGEST_SILENCE);
        engine->is_frozen = true;
        shut(engine, now);
    } else if (!engine->probe_kind && !is_shut &&
               (engine->wants_listing || (engine->wants_keys && !engine->keys))) {
        probe(engine, engine->wants_listing ? RY_ASKS_MODELS : RY_ASKS_KEYS, now);
    } else if (!engine->probe_kind && now >= engine->breaker.rests_until && quiet >= period) {
        /* What comes back at this address may be another server. And SGLang's /health waits for
         * the running batch, so that a long prefill would look like a freeze. */
        probe(engine, asks_models || engine->breaker.in_flight ? RY_ASKS_MODELS : RY_ASKS_HEALTH,
              now);
    }
}

const char *ry_engine_adapter(const struct ry_engine *engine)
{
    const char *name = engine->own->facts.adapter;

    return *name && *engine->updater.sync.target.weights.adapter ? name : NULL;
}

json_t *ry_engine_json(const struct ry_engine *engine)
{
    static const char *const states[] = {[RY_BREAKER_TRIPPED] = "down",
                                         [RY_BREAKER_RECOVERING] = "recovering",
                                         [RY_BREAKER_PASSING] = "up"};
    bool is_new = engine->breaker.state == RY_BREAKER_TRIPPED && !*engine->problem.message;

    return json_pack(
        "{ss ss ss? so? sI sI sb sI sI sI so? sb sI ss so ss? so}", "url", engine->spec.url,
        "state", is_new ? "new" : states[engine->breaker.state], "kind",
        engine->is_known ? engine->dialect->name : NULL, "model",
        *engine->model ? json_string(engine->model) : NULL, "in_flight",
        (json_int_t)engine->breaker.in_flight, "max_in_flight", (json_int_t)engine->breaker.limit,
        "has_key", engine->spec.key != NULL, "samples", (json_int_t)engine->samples, "tokens",
        (json_int_t)engine->tokens, "failures", (json_int_t)engine->failures, "last_problem",
        *engine->problem.message ? json_string(engine->problem.message) : NULL, "paused",
        engine->is_paused, "weight_version", (json_int_t)engine->target->weights.version, "weights",
        ry_updater_state(engine), "weights_problem",
        ry_message_or_null(engine->updater.sync.problem.message), "lora", ry_engine_adapter(engine),
        "job", ry_message_or_null(engine->target->weights.job));
}

void ry_engine_free(struct ry_engine *engine)
{
    if (!engine)
        return;
    forget_probe(engine);
    ry_updater_stop(engine);
    ry_aborts_expire(engine, INFINITY);
    json_decref(engine->keys);
    curl_slist_free_all(engine->headers);
    free((char *)engine->spec.key);
    free(engine);
}
