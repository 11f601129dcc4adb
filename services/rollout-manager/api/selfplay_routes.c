/* /v1/selfplay: submitting self-play jobs, and their summaries. */
#include "common/os/host.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/selfplay/queue/queue.h"
#include "rollout-manager/selfplay/run/summary.h"

#include <math.h>

static enum ry_code submit_settings(struct ry_served_jobs *jobs, const char *id, json_t *settings,
                                    struct ry_error *error)
{
    struct ry_path directory;
    enum ry_code code = ry_job_directory(jobs, id, &directory, error);

    return code ? code : ry_selfplay_queue_submit(jobs->table, id, directory.text, settings, error);
}

static bool submit(struct ry_http_call *call)
{
    struct ry_served_jobs *jobs = call->context;
    json_t *body = ry_read_small_body(call, NULL);
    json_t *given_id = json_incref(json_object_get(body, "id"));
    struct ry_job_id random_id;
    struct ry_error error;
    const char *id = given_id && !json_is_null(given_id) ? json_string_value(given_id)
                                                         : ry_implied_job_id(call, &random_id);

    json_object_del(body, "id");
    if (body)
        ry_answer_with_job(call, id, submit_settings(jobs, id, body, &error), &error);
    json_decref(given_id);
    json_decref(body);
    return true;
}

static bool summarise(struct ry_http_call *call)
{
    struct ry_served_jobs *jobs = call->context;
    struct ry_selfplay_results results;
    struct ry_error error;
    enum ry_code code =
        ry_selfplay_queue_results(jobs->table, ry_job_id_of(call).text, &results, &error);
    json_t *summary = code ? NULL : ry_selfplay_read_summary(results.directory.text, &error);

    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, code ? code : RY_INTERNAL, &error);
}

static struct ry_job_table *start(struct ry_served_jobs *jobs, struct ry_error *error)
{
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/selfplay", .is_work = true, .may_block = true, .respond = submit},
        {"GET", "/v1/selfplay/*/summary", .may_block = true, .respond = summarise},
        {0},
    };
    struct ry_service *service = jobs->manager->service;

    ry_http_server_add(service->http, routes, jobs);
    ry_package_routes_add(jobs);
    return ry_selfplay_queue_new(jobs->manager->root.text, &service->log, &service->governor,
                                 error);
}

/* An assignment without an ask is the service's own, from before the scheduler has answered. */
static void assign(struct ry_served_jobs *jobs, const Ry__Assignment *assignment)
{
    const Ry__Quota *quota = assignment->quota;
    const Ry__Ask *ask = assignment->ask;
    bool is_capped = !ask || ry_is_explicit(ask->cpus);
    bool asks_for_gpu = (ask ? ask->gpus : jobs->manager->service->settings.ask.of[RY_GPUS]) > 0;
    struct ry_selfplay_quota share = {
        .threads = (unsigned)fmin(ry_host_usable_cpus(), is_capped ? ceil(quota->cpus) : INFINITY),
        .memory = (double)quota->memory_bytes / 4,
        .gpu = quota->n_devices ? quota->devices[0]->id : NULL,
        .awaits_gpu = asks_for_gpu && !quota->n_devices};

    ry_selfplay_queue_assign(jobs->table, share);
}

const struct ry_job_api ry_selfplay_api = {.name = "selfplay",
                                           .list_key = "jobs",
                                           .redo_key = "replay_lost",
                                           .start = start,
                                           .assign = assign,
                                           .write_metrics = ry_selfplay_queue_write_metrics};
