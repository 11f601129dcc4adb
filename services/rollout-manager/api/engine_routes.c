/* /v1/engines */
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"

#include <stdlib.h>

static bool list_engines(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;

    return ry_http_reply_json(call, 200, ry_engine_pool_json(manager->pool));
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

static bool start_pause(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    json_t *body = ry_read_small_body(call, "mode");
    const json_t *mode = json_object_get(body, "mode");
    const char *name = json_is_string(mode) ? json_string_value(mode) : "";
    struct ry_error error = {"`mode` must be abort or wait"};

    if (!body)
        return true;
    bool waits = strcmp(name, "wait") == 0;
    enum ry_code code = !mode || waits || strcmp(name, "abort") == 0
                            ? ry_manager_pause(manager, waits, &error)
                            : RY_INVALID_ARGUMENT;

    json_decref(body);
    if (code)
        return ry_refuse_with(call, code, &error);
    if (!(call->state = ry_allocate(sizeof(struct ry_waiter), &error)))
        return ry_refuse_with(call, RY_INTERNAL, &error);
    ry_waiter_init(call->state, ry_wake_call, call);
    return false;
}

static bool pause_engines(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;

    return (!call->state && start_pause(call)) ||
           (ry_engine_pool_is_drained(manager->pool, call->state) && list_engines(call));
}

static void end_pause(struct ry_http_call *call)
{
    ry_engine_pool_withdraw(((struct ry_manager *)call->context)->pool, call->state);
    free(call->state);
}

static bool resume_engines(struct ry_http_call *call)
{
    json_t *body = ry_read_small_body(call, "weight_version");
    const json_t *given = json_object_get(body, "weight_version");
    int64_t version = json_is_integer(given) ? json_integer_value(given) : -1;
    struct ry_error error = {"`weight_version` must be a whole number, from 0"};

    if (!body)
        return true;
    enum ry_code code = !given || version >= 0
                            ? ry_manager_resume(call->context, given ? &version : NULL, &error)
                            : RY_INVALID_ARGUMENT;

    json_decref(body);
    return answer(call, code, &error);
}

void ry_engine_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/engines", .may_block = true, .respond = list_engines},
        {"POST", "/v1/engines", .may_block = true, .respond = add_engine},
        {"DELETE", "/v1/engines", .parameters = "url", .may_block = true, .respond = remove_engine},
        {"POST", "/v1/engines/pause", .may_block = true, .respond = pause_engines,
         .end = end_pause},
        {"POST", "/v1/engines/resume", .may_block = true, .respond = resume_engines},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
