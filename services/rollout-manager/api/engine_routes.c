/* /v1/engines */
#include "common/json/json_read.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/rollouts/engine_scope.h"
#include "rollout-manager/rollouts/rollouts.h"

#include <stdlib.h>

enum { LARGEST_ORDER = 1024 * 1024 };

static bool list_engines(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;

    return ry_http_reply_json(call, 200,
                              ry_engine_pool_json(manager->pool, (struct ry_engine_scope){0}));
}

static bool answer(struct ry_http_call *call, enum ry_code code, const struct ry_error *error)
{
    return code ? ry_refuse_with(call, code, error) : list_engines(call);
}

static bool add_engine(struct ry_http_call *call)
{
    json_t *body = ry_read_small_body(call, NULL);
    struct ry_engine_spec spec;
    struct ry_error error;

    if (!body)
        return true;
    enum ry_code code = ry_engine_spec_read(body, &spec, &error)
                            ? ry_manager_add_engine(call->context, &spec, true, &error)
                            : RY_INVALID_ARGUMENT;

    json_decref(body);
    return answer(call, code, &error);
}

static bool remove_engine(struct ry_http_call *call)
{
    struct ry_str given = ry_http_parameter(call, "url");
    json_t *url = json_stringn(given.data, given.size);
    struct ry_engine_spec spec;
    struct ry_error error = {"name the engine, as in /v1/engines?url=http://HOST:PORT"};
    enum ry_code code = url && ry_engine_spec_read(url, &spec, &error)
                            ? ry_manager_remove_engine(call->context, spec.url, &error)
                            : RY_INVALID_ARGUMENT;

    json_decref(url);
    return answer(call, code, &error);
}

/* A call that gives an order. It waits first for jobs to be read, and then for the engines. */
struct order_call {
    struct ry_engine_order order; /* It borrows from the next two. */
    json_t *body;
    json_t *job;
    json_t *answer;
    struct ry_job_watch watch;
    struct ry_waiter waiter;
};

static const struct order_route {
    const char *name;
    const char *keys[6];
} order_routes[] = {
    [RY_PAUSE] = {"pause", {"job", "engines", "mode"}},
    [RY_RESUME] = {"resume", {"job", "engines", "weight_version"}},
    [RY_LOAD] = {"weights", {"job", "engines", "weight_version", "path", "lora"}},
    [RY_SLEEP] = {"sleep", {"job", "engines"}},
    [RY_WAKE] = {"wake", {"job", "engines"}},
};

static bool check_keys(const struct order_route *route, json_t *body, struct ry_error *error)
{
    const char *key;
    json_t *value;

    json_object_foreach (body, key, value) {
        const char *const *known = route->keys;

        while (*known && strcmp(*known, key) != 0)
            known++;
        if (!*known)
            return ry_fail(error, "%s takes no key \"%.*s\"", route->name,
                           RY_STR_ARG(ry_str_clip(ry_str_of(key), RY_LONGEST_NAME)));
    }
    return true;
}

/* Each URL becomes the name that the pool knows it by. */
static bool read_scope(json_t *body, struct ry_engine_scope *scope, struct ry_error *error)
{
    const json_t *job = json_object_get(body, "job");
    json_t *engines = json_object_get(body, "engines");
    struct ry_engine_spec spec;

    *scope = (struct ry_engine_scope){.engines = engines, .job = json_string_value(job)};
    if (job && engines)
        return ry_fail(error, "name a `job` or `engines`, not both");
    if (job && !scope->job)
        return ry_fail(error, "`job` must be a job's id");
    if (engines && (!json_array_size(engines) || json_array_size(engines) > RY_MOST_ENGINES))
        return ry_fail(error, "`engines` must be a list of 1 to %d URLs", RY_MOST_ENGINES);
    for (size_t i = 0; i < json_array_size(engines); i++) {
        if (!ry_engine_spec_read(json_array_get(engines, i), &spec, error))
            return false;
        if (json_array_set_new(engines, i, json_string(spec.url)) != 0)
            return ry_fail(error, "out of memory");
    }
    return true;
}

static bool read_directory(const json_t *body, struct ry_engine_order *order,
                           struct ry_error *error)
{
    order->is_adapter = json_object_get(body, "lora") != NULL;
    order->path = ry_text_at(body, order->is_adapter ? "lora" : "path");
    if (order->version < 0)
        return ry_fail(error, "weights need their `weight_version`");
    if (order->is_adapter == (json_object_get(body, "path") != NULL))
        return ry_fail(error, "give either `path` or `lora`");
    return (*order->path && strlen(order->path) <= RY_LONGEST_WEIGHTS_PATH) ||
           ry_fail(error, "`%s` must be a directory as the engines see it, of 1 to %d bytes",
                   order->is_adapter ? "lora" : "path", RY_LONGEST_WEIGHTS_PATH);
}

static bool read_order(const char *name, json_t *body, struct ry_engine_order *order,
                       struct ry_error *error)
{
    const json_t *mode = json_object_get(body, "mode");
    const json_t *version = json_object_get(body, "weight_version");

    while (strcmp(order_routes[order->kind].name, name) != 0)
        order->kind++;
    order->lets_requests_finish = strcmp(ry_text_at(body, "mode"), "wait") == 0;
    order->version = json_is_integer(version) ? json_integer_value(version) : -1;
    if (!check_keys(&order_routes[order->kind], body, error))
        return false;
    if (mode && !order->lets_requests_finish && strcmp(ry_text_at(body, "mode"), "abort") != 0)
        return ry_fail(error, "`mode` must be abort or wait");
    if (version && order->version < 0)
        return ry_fail(error, "`weight_version` must be a whole number, from 0");
    return (order->kind != RY_LOAD || read_directory(body, order, error)) &&
           read_scope(body, &order->scope, error);
}

/* False after a refusal. */
static bool start_order(struct ry_http_call *call)
{
    struct ry_error error;
    struct order_call *state = call->state = ry_allocate(sizeof *state, &error);

    if (!state)
        return !ry_refuse_with(call, RY_INTERNAL, &error);
    ry_waiter_init(&state->watch.waiter, ry_wake_call, call);
    ry_waiter_init(&state->waiter, ry_wake_call, call);
    return (state->body = ry_read_small_body(call, NULL)) &&
           (read_order(call->route_name, state->body, &state->order, &error) ||
            !ry_refuse_with(call, RY_INVALID_ARGUMENT, &error));
}

/* With RY_OK and no stamp in the order, a job has yet to be read. */
static enum ry_code give_order(struct ry_manager *manager, struct order_call *state,
                               struct ry_error *error)
{
    struct ry_engine_scope *scope = &state->order.scope;
    struct ry_job_table *jobs = ry_rollouts_table(manager);

    if (scope->job) {
        enum ry_code code = ry_rollout_scope(jobs, scope->job, &state->watch, &state->job, error);

        if (!state->job)
            return code;
        *scope = ry_scope_of(state->job);
    } else if (!scope->engines && !ry_job_table_is_read(jobs, &state->watch)) {
        return RY_OK;
    }
    ry_job_unwatch(jobs, &state->watch);
    enum ry_code code = ry_manager_order(manager, &state->order, error);

    /* A job that is named goes by each version that is stated for it, and so must see each. */
    return code || !scope->job || state->order.version < 0
               ? code
               : ry_rollouts_follow_weights(jobs, scope->job, error);
}

/* With RY_OK and no answer, the engines are still at it. */
static enum ry_code await_engines(struct ry_manager *manager, struct order_call *state,
                                  struct ry_error *error)
{
    json_t *failures = json_array();
    enum ry_code code;

    if (ry_engine_pool_is_done(manager->pool, &state->order, &state->waiter, failures, &code,
                               error) &&
        !code) {
        state->answer = ry_engine_pool_json(manager->pool, state->order.scope);
        if (json_object_set(state->answer, "failed", failures) != 0)
            code = ry_refuse(error, RY_INTERNAL, "out of memory");
    }
    json_decref(failures);
    return code;
}

static bool respond_to_order(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_error error;
    enum ry_code code = RY_OK;

    if (!call->state && !start_order(call))
        return true;
    struct order_call *state = call->state;

    if (!state->order.stamp && call->is_on_own_thread) {
        code = give_order(manager, state, &error);
        if (!code && !state->order.stamp)
            return false;
    }
    if (!code && state->order.stamp && !state->answer)
        code = await_engines(manager, state, &error);
    if (code)
        return ry_refuse_with(call, code, &error);
    if (state->order.stamp && !state->answer)
        return false;
    /* The order is saved at the start, and what came of it at the end. Both need a thread. */
    if (!call->is_on_own_thread) {
        call->may_block = true;
        return false;
    }
    ry_manager_save_facts(manager);
    return ry_http_reply_json(call, 200, json_incref(state->answer));
}

static void end_order(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct order_call *state = call->state;

    ry_job_unwatch(ry_rollouts_table(manager), &state->watch);
    ry_engine_pool_withdraw(manager->pool, &state->waiter);
    json_decref(state->body);
    json_decref(state->job);
    json_decref(state->answer);
    free(state);
}

#define ORDER                                                                                      \
    .max_body = LARGEST_ORDER, .may_block = true, .respond = respond_to_order, .end = end_order

void ry_engine_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/engines", .may_block = true, .respond = list_engines},
        {"POST", "/v1/engines", .may_block = true, .respond = add_engine},
        {"DELETE", "/v1/engines", .parameters = "url", .may_block = true, .respond = remove_engine},
        {"POST", "/v1/engines/pause", .name = "pause", ORDER},
        {"POST", "/v1/engines/resume", .name = "resume", ORDER},
        {"POST", "/v1/engines/weights", .name = "weights", ORDER},
        {"POST", "/v1/engines/sleep", .name = "sleep", ORDER},
        {"POST", "/v1/engines/wake", .name = "wake", ORDER},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
