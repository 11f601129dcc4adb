/* /v1/rollouts: submitting jobs, and asking after them. */
#include "rollout-manager/serving/job_request.h"
#include "rollout-manager/serving/requests.h"
#include "rollout-manager/serving/workshop.h"

static struct ry_generator *generator_of(const struct ry_http_call *call)
{
    return ((struct ry_workshop *)call->context)->generator;
}

static bool answer(struct ry_http_call *call, const char *id, double wait, enum ry_code code,
                   struct ry_error *error)
{
    json_t *status = code ? NULL : ry_generator_status(generator_of(call), id, wait, &code, error);

    return status ? ry_http_reply_json(call, 200, status) : ry_refuse_with(call, code, error);
}

static void begin_submission(struct ry_http_call *call)
{
    struct ry_workshop *workshop = call->context;

    call->max_body = ry_min((size_t)workshop->service->settings.max_body, workshop->desk->room);
}

static const struct ry_batch *read_once(void *source, struct ry_error *error)
{
    static const struct ry_batch nothing;
    const struct ry_batch **next = source;
    const struct ry_batch *batch = *next;

    (void)error;
    *next = &nothing;
    return batch;
}

static enum ry_code submit_request(struct ry_workshop *workshop,
                                   const struct ry_job_request *request, const char *id,
                                   struct ry_error *error)
{
    const struct ry_batch *next = &request->prompts;
    struct ry_engine_spec spec;

    if (!ry_check_rollout_id(id, error))
        return RY_INVALID_ARGUMENT;
    const char *root = ry_workshop_root(workshop, error);

    if (!root)
        return RY_INTERNAL;
    struct ry_path directory = ry_path_in(ry_path_in(root, RY_ROLLOUTS_FOLDER).text, id);
    enum ry_code code = ry_generator_submit(
        workshop->generator,
        &(struct ry_submission){id, directory.text, &request->settings, read_once, &next}, error);

    for (size_t i = 0; !code && i < json_array_size(request->engines); i++)
        if (ry_engine_spec_read(json_array_get(request->engines, i), &spec, error))
            code = ry_workshop_add_engine(workshop, &spec, false, error);
    return code;
}

static bool submit(struct ry_http_call *call)
{
    struct ry_job_request request = {.prompts.text = call->body};
    struct ry_rollout_id random_id;
    struct ry_error error;

    call->body = (struct ry_buffer){0};
    bool is_read = ry_job_request_read(&request, &error);
    const char *id = request.id ? request.id : ry_implied_job_id(call, &random_id);

    answer(call, id, 0,
           is_read ? submit_request(call->context, &request, id, &error) : RY_INVALID_ARGUMENT,
           &error);
    ry_job_request_free(&request);
    return true;
}

static bool list(struct ry_http_call *call)
{
    return ry_http_reply_json(call, 200,
                              json_pack("{so}", "rollouts", ry_generator_list(generator_of(call))));
}

static bool show(struct ry_http_call *call)
{
    struct ry_error error;
    double wait;

    return !ry_read_wait(call, &wait) || answer(call, call->path_rest, wait, RY_OK, &error);
}

static bool cancel(struct ry_http_call *call)
{
    struct ry_rollout_id id = ry_rollout_id_of(call);
    struct ry_error error;

    return answer(call, id.text, 0, ry_generator_cancel(generator_of(call), id.text, &error),
                  &error);
}

static bool resume(struct ry_http_call *call)
{
    struct ry_rollout_id id = ry_rollout_id_of(call);
    json_t *body = ry_read_small_body(call, "retry_errors");
    const json_t *retry = json_object_get(body, "retry_errors");
    struct ry_error error = {"`retry_errors` must be true or false"};

    if (body)
        answer(call, id.text, 0,
               !retry || json_is_boolean(retry)
                   ? ry_generator_continue(generator_of(call), id.text, json_is_true(retry), &error)
                   : RY_INVALID_ARGUMENT,
               &error);
    json_decref(body);
    return true;
}

static bool extend(struct ry_http_call *call)
{
    struct ry_rollout_id id = ry_rollout_id_of(call);
    json_t *body = ry_read_small_body(call, "steps");
    json_int_t steps = json_integer_value(json_object_get(body, "steps"));
    struct ry_error error = {
        "`steps` must be a whole number from 1: how many there are to be in all"};

    if (body)
        answer(call, id.text, 0,
               steps >= 1 && steps <= RY_MOST_STEPS
                   ? ry_generator_extend(generator_of(call), id.text, (size_t)steps, &error)
                   : RY_INVALID_ARGUMENT,
               &error);
    json_decref(body);
    return true;
}

static bool delete_job(struct ry_http_call *call)
{
    struct ry_error error;
    enum ry_code code = ry_generator_delete(generator_of(call), call->path_rest, &error);

    if (code && code != RY_ABSENT)
        return ry_refuse_with(call, code, &error);
    return ry_http_reply_json(call, 200, json_pack("{sb}", "existed", !code));
}

void ry_rollout_routes_add(struct ry_workshop *workshop)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/rollouts", .is_work = true, .may_block = true, .begin = begin_submission,
         .respond = submit},
        {"GET", "/v1/rollouts", .may_block = true, .respond = list},
        {"GET", "/v1/rollouts/*", .may_block = true, .respond = show},
        {"DELETE", "/v1/rollouts/*", .may_block = true, .respond = delete_job},
        {"POST", "/v1/rollouts/*/cancel", .may_block = true, .respond = cancel},
        {"POST", "/v1/rollouts/*/resume", .may_block = true, .respond = resume},
        {"POST", "/v1/rollouts/*/steps", .may_block = true, .respond = extend},
        {0},
    };

    ry_http_server_add(workshop->service->http, routes, workshop);
}
