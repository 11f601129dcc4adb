/* /v1/rollouts: submitting jobs, appending prompts, and asking for more steps. */
#include "rollout-manager/api/cluster_scoring.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/api/rollout_request.h"
#include "rollout-manager/rollouts/rollouts.h"
#include "rollout-manager/settings.h"

static void begin_submission(struct ry_http_call *call)
{
    struct ry_manager *manager = ((struct ry_served_jobs *)call->context)->manager;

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

static enum ry_code submit_request(struct ry_served_jobs *jobs,
                                   const struct ry_rollout_request *request, const char *id,
                                   struct ry_error *error)
{
    const struct ry_batch *next = &request->prompts;
    struct ry_engine_spec spec;
    struct ry_path directory;
    struct ry_rollout_submission submission = {.id = id,
                                               .directory = directory.text,
                                               .settings = &request->settings,
                                               .has_more = request->has_more,
                                               .read = read_once,
                                               .source = &next};
    enum ry_code code = ry_job_directory(jobs, id, &directory, error);

    if (!code)
        code = ry_rollouts_submit(jobs->table, &submission, error);
    for (size_t i = 0; !code && i < json_array_size(request->engines); i++)
        if (ry_engine_spec_read(json_array_get(request->engines, i), &spec, error))
            code = ry_manager_add_engine(jobs->manager, &spec, false, error);
    return code;
}

static bool submit(struct ry_http_call *call)
{
    struct ry_rollout_request request = {.prompts.text = call->body};
    struct ry_job_id random_id;
    struct ry_error error;

    call->body = (struct ry_buffer){0};
    bool is_read = ry_rollout_request_read(&request, &error);
    const char *id = request.id ? request.id : ry_implied_job_id(call, &random_id);
    enum ry_code code =
        is_read ? submit_request(call->context, &request, id, &error) : RY_INVALID_ARGUMENT;

    ry_answer_with_job(call, id, code, &error);
    ry_rollout_request_free(&request);
    return true;
}

static bool append(struct ry_http_call *call)
{
    struct ry_served_jobs *jobs = call->context;
    struct ry_rollout_request request = {.prompts.text = call->body};
    struct ry_job_id id = ry_job_id_of(call);
    struct ry_error error;
    int64_t offset;

    call->body = (struct ry_buffer){0};
    enum ry_code code =
        ry_append_request_read(&request, &offset, &error)
            ? ry_rollouts_append(jobs->table, id.text, &request.prompts,
                                 offset < 0 ? NULL : &(uint64_t){(uint64_t)offset}, &error)
            : RY_INVALID_ARGUMENT;

    ry_answer_with_job(call, id.text, code, &error);
    ry_rollout_request_free(&request);
    return true;
}

static bool extend(struct ry_http_call *call)
{
    struct ry_served_jobs *jobs = call->context;
    struct ry_job_id id = ry_job_id_of(call);
    json_t *body = ry_read_small_body(call, "steps");
    json_int_t steps = json_integer_value(json_object_get(body, "steps"));
    struct ry_error error = {
        "`steps` must be a whole number from 1: how many there are to be in all"};

    if (body)
        ry_answer_with_job(call, id.text,
                           steps >= 1 && steps <= RY_MOST_STEPS
                               ? ry_rollouts_extend(jobs->table, id.text, (size_t)steps, &error)
                               : RY_INVALID_ARGUMENT,
                           &error);
    json_decref(body);
    return true;
}

static struct ry_job_table *start(struct ry_served_jobs *jobs, struct ry_error *error)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/rollouts", .is_work = true, .may_block = true, .begin = begin_submission,
         .respond = submit},
        {"POST", "/v1/rollouts/*/prompts", .is_work = true, .may_block = true,
         .begin = begin_submission, .respond = append},
        {"POST", "/v1/rollouts/*/steps", .may_block = true, .respond = extend},
        {0},
    };
    struct ry_manager *manager = jobs->manager;
    struct ry_rollouts_config config = {.pool = manager->pool,
                                        .scoring = ry_cluster_scoring(manager->score_routes),
                                        .interpreters =
                                            ry_cluster_interpreters(manager->session_leases),
                                        .tools = &ry_manager_settings_of(manager->service)->tools,
                                        .log = &manager->service->log,
                                        .governor = &manager->service->governor};

    ry_http_server_add(manager->service->http, routes, jobs);
    ry_result_routes_add(jobs);
    return ry_rollouts_new(&config, error);
}

static void assign(struct ry_served_jobs *jobs, const Ry__Assignment *assignment)
{
    ry_rollouts_set_room(jobs->table, ry_room_for_samples(assignment));
}

const struct ry_job_api ry_rollouts_api = {.name = "rollouts",
                                           .list_key = "rollouts",
                                           .redo_key = "retry_errors",
                                           .start = start,
                                           .assign = assign,
                                           .write_metrics = ry_rollouts_write_metrics};
