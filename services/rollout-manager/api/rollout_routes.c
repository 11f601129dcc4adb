/* /v1/rollouts: submitting jobs, and asking for more steps. */
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/api/rollout_request.h"

static void begin_submission(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;

    call->max_body =
        ry_min((size_t)manager->score_routes->settings->max_body, manager->score_routes->room);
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

static enum ry_code submit_request(struct ry_manager *manager,
                                   const struct ry_rollout_request *request, const char *id,
                                   struct ry_error *error)
{
    const struct ry_batch *next = &request->prompts;
    struct ry_engine_spec spec;

    if (!ry_check_job_id(id, error))
        return RY_INVALID_ARGUMENT;
    const char *root = ry_manager_root(manager, error);

    if (!root)
        return RY_INTERNAL;
    struct ry_path directory = ry_path_in(ry_path_in(root, RY_ROLLOUTS_FOLDER).text, id);
    enum ry_code code =
        ry_generator_submit(manager->generator,
                            &(struct ry_rollout_submission){id, directory.text, &request->settings,
                                                            read_once, &next, NULL},
                            error);

    for (size_t i = 0; !code && i < json_array_size(request->engines); i++)
        if (ry_engine_spec_read(json_array_get(request->engines, i), &spec, error))
            code = ry_manager_add_engine(manager, &spec, false, error);
    return code;
}

static bool submit(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_rollout_request request = {.prompts.text = call->body};
    struct ry_job_id random_id;
    struct ry_error error;

    call->body = (struct ry_buffer){0};
    bool is_read = ry_rollout_request_read(&request, &error);
    const char *id = request.id ? request.id : ry_implied_job_id(call, &random_id);
    enum ry_code code =
        is_read ? submit_request(manager, &request, id, &error) : RY_INVALID_ARGUMENT;

    ry_answer_with_job(call, &manager->rollout_jobs, id, code, &error);
    ry_rollout_request_free(&request);
    return true;
}

static bool extend(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_job_id id = ry_job_id_of(call);
    json_t *body = ry_read_small_body(call, "steps");
    json_int_t steps = json_integer_value(json_object_get(body, "steps"));
    struct ry_error error = {
        "`steps` must be a whole number from 1: how many there are to be in all"};

    if (body)
        ry_answer_with_job(
            call, &manager->rollout_jobs, id.text,
            steps >= 1 && steps <= RY_MOST_STEPS
                ? ry_generator_extend(manager->generator, id.text, (size_t)steps, &error)
                : RY_INVALID_ARGUMENT,
            &error);
    json_decref(body);
    return true;
}

void ry_rollout_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/rollouts", .is_work = true, .may_block = true, .begin = begin_submission,
         .respond = submit},
        {"POST", "/v1/rollouts/*/steps", .may_block = true, .respond = extend},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
