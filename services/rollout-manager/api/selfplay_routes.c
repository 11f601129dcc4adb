/* /v1/selfplay: submitting self-play jobs, and their summaries. */
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/selfplay/run/summary.h"

static enum ry_code submit_settings(struct ry_manager *manager, const char *id, json_t *settings,
                                    struct ry_error *error)
{
    if (!ry_check_job_id(id, error))
        return RY_INVALID_ARGUMENT;
    const char *root = ry_manager_root(manager, error);

    return root ? ry_selfplay_queue_submit(manager->selfplay, root, id, settings, error)
                : RY_INTERNAL;
}

static bool submit(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    json_t *body = ry_read_small_body(call, NULL);
    json_t *given_id = json_incref(json_object_get(body, "id"));
    struct ry_job_id random_id;
    struct ry_error error;
    const char *id = given_id && !json_is_null(given_id) ? json_string_value(given_id)
                                                         : ry_implied_job_id(call, &random_id);

    json_object_del(body, "id");
    if (body)
        ry_answer_with_job(call, &manager->selfplay_jobs, id,
                           submit_settings(manager, id, body, &error), &error);
    json_decref(given_id);
    json_decref(body);
    return true;
}

static bool summarise(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_selfplay_results results;
    struct ry_error error;
    enum ry_code code =
        ry_selfplay_queue_results(manager->selfplay, ry_job_id_of(call).text, &results, &error);
    json_t *summary = code ? NULL : ry_selfplay_read_summary(results.directory.text, &error);

    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, code ? code : RY_INTERNAL, &error);
}

void ry_selfplay_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/selfplay", .is_work = true, .may_block = true, .respond = submit},
        {"GET", "/v1/selfplay/*/summary", .may_block = true, .respond = summarise},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
