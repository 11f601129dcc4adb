/* engine.h: one inference server: what it is, whether it is well, and how it is reached. */
#ifndef RY_MANAGER_INFERENCE_ENGINE_H
#define RY_MANAGER_INFERENCE_ENGINE_H

#include "common/telemetry/log.h"
#include "rollout-manager/inference/aborts.h"
#include "rollout-manager/inference/engine_spec.h"
#include "rollout-manager/inference/routing.h"
#include "rollout-manager/inference/transport.h"
#include "rollout-manager/inference/variety.h"
#include "rollout-manager/inference/weights/updater.h"

enum ry_probe_kind {
    RY_NO_PROBE,
    RY_ASKS_MODELS,
    RY_ASKS_ROUTER,
    RY_ASKS_LIMITS,
    RY_ASKS_KEYS,
    RY_ASKS_HEALTH
};

struct ry_engine {
    struct ry_engine_spec spec; /* Its key is the engine's own copy. */
    struct ry_transport *transport;
    const struct ry_log *log;
    struct curl_slist *headers;

    const struct ry_dialect *dialect;
    size_t context;        /* Tokens; 0 if it does not say. */
    size_t learnt_context; /* From a refusal; 0 for none. */
    double listed_at;
    char model[RY_LONGEST_MODEL + 1];  /* Empty if it does not say. */
    char listed[RY_LONGEST_MODEL + 1]; /* The same, or the directory that it has loaded since. */
    bool is_known;                     /* Its dialect, context and model are set. */
    bool has_generated;                /* In this dialect, which is then not doubted. */
    bool has_new_model;                /* So its target must be worked out again. */

    /* A client sets these two, to have it asked. */
    bool wants_listing;
    bool wants_keys;
    json_t *keys; /* Owned. Those of a request, as an object; null if it does not say; or NULL. */
    struct ry_variety variety;

    /* The pool sets these two. They point into its targets. */
    struct ry_target *own;          /* With what is known of this engine. */
    const struct ry_target *target; /* What is asked of it. */
    struct ry_updater updater;

    struct ry_breaker breaker;
    size_t tokenisings; /* In flight, beside the breaker's. */
    bool was_reached;
    bool is_paused;
    bool is_drain_awaited; /* These two by a caller. */
    bool is_pass_awaited;
    bool is_barred;
    bool is_frozen;          /* What it holds should be taken back. */
    struct ry_error problem; /* The latest; empty for none. */
    double heard_at;
    double produced_at;

    struct ry_exchange probe;
    enum ry_probe_kind probe_kind;
    const struct ry_dialect *probed_dialect; /* Whose route that asks. */
    double probed_at;

    uint64_t last_request_id; /* From a random start, as other managers may share it. */
    struct ry_aborts aborts;

    uint64_t samples;
    uint64_t tokens;
    uint64_t failures;
};

/* Copies `spec`, and borrows the others. NULL on failure. */
struct ry_engine *ry_engine_new(const struct ry_engine_spec *spec, struct ry_transport *transport,
                                const struct ry_log *log, struct ry_error *error);

/* Whether it was made from the same description. */
bool ry_engine_matches(const struct ry_engine *engine, const struct ry_engine_spec *spec);

/* `route` is as a dialect returns it. Otherwise as ry_transport_start. */
bool ry_engine_send(struct ry_engine *engine, struct ry_exchange *exchange, const char *route);

/* How an exchange ended, as far as HTTP tells. The engine's key is blanked in `problem`. */
enum ry_call_outcome ry_engine_classify(const struct ry_engine *engine,
                                        struct ry_exchange *exchange, struct ry_error *problem);

void ry_engine_blank_key(const struct ry_engine *engine, char *text, size_t size);

/* What a request in `dialect` says about the engine. `is_repeat` is as for ry_breaker_record. */
void ry_engine_record(struct ry_engine *engine, const struct ry_dialect *dialect,
                      enum ry_call_outcome outcome, const struct ry_error *problem,
                      double retry_after, bool is_repeat);

/* A few times a second. It probes an engine that is new, shut or silent. */
void ry_engine_watch(struct ry_engine *engine, double now);

/* The name by which requests select its adapter, or NULL. */
const char *ry_engine_adapter(const struct ry_engine *engine);

/* A new reference, without the key. */
json_t *ry_engine_json(const struct ry_engine *engine);

/* It must hold no request. Accepts NULL. */
void ry_engine_free(struct ry_engine *engine);

#endif
