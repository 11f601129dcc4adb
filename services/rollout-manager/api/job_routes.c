/* What /v1/rollouts and /v1/selfplay do alike: list, show, cancel, resume and delete. */
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"

/* For a full queue, where a place comes free only when a job ends. */
enum { RETRY_SECONDS = 10 };

static bool show_job(struct ry_http_call *call, const struct ry_jobs *jobs, const char *id,
                     double wait)
{
    struct ry_error error;
    enum ry_code code;
    json_t *status = jobs->generator
                         ? ry_generator_status(jobs->generator, id, wait, &code, &error)
                         : ry_selfplay_queue_status(jobs->queue, id, wait, &code, &error);

    return status ? ry_http_reply_json(call, 200, status) : ry_refuse_with(call, code, &error);
}

bool ry_answer_with_job(struct ry_http_call *call, const struct ry_jobs *jobs, const char *id,
                        enum ry_code code, const struct ry_error *error)
{
    if (code == RY_RESOURCE_EXHAUSTED)
        call->retry_after = RETRY_SECONDS;
    return code ? ry_refuse_with(call, code, error) : show_job(call, jobs, id, 0);
}

static bool list(struct ry_http_call *call)
{
    const struct ry_jobs *jobs = call->context;

    return ry_http_reply_json(
        call, 200,
        jobs->generator ? json_pack("{so}", "rollouts", ry_generator_list(jobs->generator))
                        : json_pack("{so}", "jobs", ry_selfplay_queue_list(jobs->queue)));
}

static bool show(struct ry_http_call *call)
{
    double wait;

    return !ry_read_wait(call, &wait) || show_job(call, call->context, call->path_rest, wait);
}

static bool cancel(struct ry_http_call *call)
{
    const struct ry_jobs *jobs = call->context;
    struct ry_job_id id = ry_job_id_of(call);
    struct ry_error error;
    enum ry_code code = jobs->generator ? ry_generator_cancel(jobs->generator, id.text, &error)
                                        : ry_selfplay_queue_cancel(jobs->queue, id.text, &error);

    return ry_answer_with_job(call, jobs, id.text, code, &error);
}

/* The value of the body's only key, which may be absent. False after a refusal. */
static bool read_switch(struct ry_http_call *call, const char *key, bool *is_on)
{
    json_t *body = ry_read_small_body(call, key);
    const json_t *value = json_object_get(body, key);

    *is_on = json_is_true(value);
    if (value && !json_is_boolean(value))
        ry_http_refuse(call, 400, "`%s` must be true or false", key);
    json_decref(body);
    return !call->status;
}

static bool resume(struct ry_http_call *call)
{
    const struct ry_jobs *jobs = call->context;
    struct ry_job_id id = ry_job_id_of(call);
    struct ry_error error;
    bool redoes;

    if (!read_switch(call, jobs->generator ? "retry_errors" : "replay_lost", &redoes))
        return true;
    enum ry_code code = jobs->generator
                            ? ry_generator_continue(jobs->generator, id.text, redoes, &error)
                            : ry_selfplay_queue_resume(jobs->queue, id.text, redoes, &error);

    return ry_answer_with_job(call, jobs, id.text, code, &error);
}

static bool delete_job(struct ry_http_call *call)
{
    const struct ry_jobs *jobs = call->context;
    struct ry_error error;
    enum ry_code code = jobs->generator
                            ? ry_generator_delete(jobs->generator, call->path_rest, &error)
                            : ry_selfplay_queue_delete(jobs->queue, call->path_rest, &error);

    if (code && code != RY_ABSENT)
        return ry_refuse_with(call, code, &error);
    return ry_http_reply_json(call, 200, json_pack("{sb}", "existed", !code));
}

void ry_job_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route rollout_routes[] = {
        {"GET", "/v1/rollouts", .may_block = true, .respond = list},
        {"GET", "/v1/rollouts/*", .parameters = "wait", .may_block = true, .respond = show},
        {"DELETE", "/v1/rollouts/*", .may_block = true, .respond = delete_job},
        {"POST", "/v1/rollouts/*/cancel", .may_block = true, .respond = cancel},
        {"POST", "/v1/rollouts/*/resume", .may_block = true, .respond = resume},
        {0},
    };
    static const struct ry_http_route selfplay_routes[] = {
        {"GET", "/v1/selfplay", .may_block = true, .respond = list},
        {"GET", "/v1/selfplay/*", .parameters = "wait", .may_block = true, .respond = show},
        {"DELETE", "/v1/selfplay/*", .may_block = true, .respond = delete_job},
        {"POST", "/v1/selfplay/*/cancel", .may_block = true, .respond = cancel},
        {"POST", "/v1/selfplay/*/resume", .may_block = true, .respond = resume},
        {0},
    };

    ry_http_server_add(manager->service->http, rollout_routes, &manager->rollout_jobs);
    ry_http_server_add(manager->service->http, selfplay_routes, &manager->selfplay_jobs);
}
