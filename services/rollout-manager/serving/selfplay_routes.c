/* /v1/selfplay: submitting self-play jobs, and asking after them. */
#include "rollout-manager/selfplay/jobs/summary.h"
#include "rollout-manager/serving/requests.h"
#include "rollout-manager/serving/workshop.h"

enum { RETRY_SECONDS = 10 };

static struct ry_selfplay_queue *queue_of(const struct ry_http_call *call)
{
    return ((struct ry_workshop *)call->context)->selfplay;
}

static bool answer(struct ry_http_call *call, const char *id, double wait, enum ry_code code,
                   struct ry_error *error)
{
    json_t *status = code ? NULL : ry_selfplay_queue_status(queue_of(call), id, wait, &code, error);

    if (code == RY_RESOURCE_EXHAUSTED)
        call->retry_after = RETRY_SECONDS;
    return status ? ry_http_reply_json(call, 200, status) : ry_refuse_with(call, code, error);
}

static enum ry_code submit_settings(struct ry_workshop *workshop, const char *id, json_t *settings,
                                    struct ry_error *error)
{
    if (!ry_check_rollout_id(id, error))
        return RY_INVALID_ARGUMENT;
    const char *root = ry_workshop_root(workshop, error);

    return root ? ry_selfplay_queue_submit(workshop->selfplay, root, id, settings, error)
                : RY_INTERNAL;
}

static bool submit(struct ry_http_call *call)
{
    json_t *body = ry_read_small_body(call, NULL);
    json_t *given_id = json_incref(json_object_get(body, "id"));
    struct ry_rollout_id random_id;
    struct ry_error error;
    const char *id = given_id && !json_is_null(given_id) ? json_string_value(given_id)
                                                         : ry_implied_job_id(call, &random_id);

    json_object_del(body, "id");
    if (body)
        answer(call, id, 0, submit_settings(call->context, id, body, &error), &error);
    json_decref(given_id);
    json_decref(body);
    return true;
}

static bool list(struct ry_http_call *call)
{
    return ry_http_reply_json(call, 200,
                              json_pack("{so}", "jobs", ry_selfplay_queue_list(queue_of(call))));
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

    return answer(call, id.text, 0, ry_selfplay_queue_cancel(queue_of(call), id.text, &error),
                  &error);
}

static bool resume(struct ry_http_call *call)
{
    struct ry_rollout_id id = ry_rollout_id_of(call);
    json_t *body = ry_read_small_body(call, "replay_lost");
    const json_t *replay = json_object_get(body, "replay_lost");
    struct ry_error error = {"`replay_lost` must be true or false"};

    if (body)
        answer(call, id.text, 0,
               !replay || json_is_boolean(replay)
                   ? ry_selfplay_queue_resume(queue_of(call), id.text, json_is_true(replay), &error)
                   : RY_INVALID_ARGUMENT,
               &error);
    json_decref(body);
    return true;
}

static bool delete_job(struct ry_http_call *call)
{
    struct ry_error error;
    enum ry_code code = ry_selfplay_queue_delete(queue_of(call), call->path_rest, &error);

    if (code && code != RY_ABSENT)
        return ry_refuse_with(call, code, &error);
    return ry_http_reply_json(call, 200, json_pack("{sb}", "existed", !code));
}

static bool summarise(struct ry_http_call *call)
{
    struct ry_selfplay_results results;
    struct ry_error error;
    enum ry_code code =
        ry_selfplay_queue_results(queue_of(call), ry_rollout_id_of(call).text, &results, &error);
    json_t *summary = code ? NULL : ry_selfplay_read_summary(results.directory.text, &error);

    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, code ? code : RY_INTERNAL, &error);
}

void ry_selfplay_routes_add(struct ry_workshop *workshop)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/selfplay", .is_work = true, .may_block = true, .respond = submit},
        {"GET", "/v1/selfplay", .may_block = true, .respond = list},
        {"GET", "/v1/selfplay/*", .may_block = true, .respond = show},
        {"DELETE", "/v1/selfplay/*", .may_block = true, .respond = delete_job},
        {"POST", "/v1/selfplay/*/cancel", .may_block = true, .respond = cancel},
        {"POST", "/v1/selfplay/*/resume", .may_block = true, .respond = resume},
        {"GET", "/v1/selfplay/*/summary", .may_block = true, .respond = summarise},
        {0},
    };

    ry_http_server_add(workshop->service->http, routes, workshop);
}
