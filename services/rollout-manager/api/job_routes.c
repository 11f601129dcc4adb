/* What every kind of job has: list, show, cancel, resume and delete. */

#include "common/base/clock.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"

#include <stdlib.h>

/* For a full queue, where a place comes free only when a job ends. */
enum { RETRY_SECONDS = 10 };

static struct ry_job_table *table_of(const struct ry_http_call *call)
{
    return ((const struct ry_served_jobs *)call->context)->table;
}

bool ry_answer_with_job(struct ry_http_call *call, const char *id, enum ry_code code,
                        const struct ry_error *error)
{
    struct ry_error absence;
    json_t *status;

    if (code == RY_RESOURCE_EXHAUSTED)
        call->retry_after = RETRY_SECONDS;
    if (code)
        return ry_refuse_with(call, code, error);
    code = ry_job_status(table_of(call), id, NULL, false, &status, &absence);
    return code ? ry_refuse_with(call, code, &absence) : ry_http_reply_json(call, 200, status);
}

static void begin_watch(struct ry_http_call *call)
{
    struct ry_error error;
    struct ry_job_watch *watch = call->state = ry_allocate(sizeof *watch, &error);
    double wait;

    if (!watch) {
        ry_refuse_with(call, RY_INTERNAL, &error);
        return;
    }
    ry_waiter_init(&watch->waiter, ry_wake_call, call);
    if (ry_read_wait(call, &wait))
        call->sleeps_until = ry_now() + wait;
}

static void end_watch(struct ry_http_call *call)
{
    ry_job_unwatch(table_of(call), call->state);
    free(call->state);
}

static bool show(struct ry_http_call *call)
{
    struct ry_error error;
    json_t *status;
    enum ry_code code = ry_job_status(table_of(call), call->path_rest, call->state,
                                      ry_now() < call->sleeps_until, &status, &error);

    return code ? ry_refuse_with(call, code, &error)
                : status && ry_http_reply_json(call, 200, status);
}

static bool list(struct ry_http_call *call)
{
    const struct ry_served_jobs *jobs = call->context;

    /* A list of thousands is too much work for a shared thread. */
    if (!call->is_on_own_thread) {
        call->may_block = ry_job_table_is_read(jobs->table, call->state);
        return false;
    }
    return ry_http_reply_json(
        call, 200, json_pack("{so}", jobs->api->list_key, ry_job_table_list(jobs->table)));
}

static bool cancel(struct ry_http_call *call)
{
    struct ry_job_id id = ry_job_id_of(call);
    struct ry_error error;

    return ry_answer_with_job(call, id.text, ry_job_cancel(table_of(call), id.text, &error),
                              &error);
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
    const struct ry_served_jobs *jobs = call->context;
    struct ry_job_id id = ry_job_id_of(call);
    struct ry_error error;
    bool redoes;

    return !read_switch(call, jobs->api->redo_key, &redoes) ||
           ry_answer_with_job(call, id.text, ry_job_resume(jobs->table, id.text, redoes, &error),
                              &error);
}

static bool delete_job(struct ry_http_call *call)
{
    const struct ry_served_jobs *jobs = call->context;
    struct ry_path directory;
    struct ry_error error;
    bool may_be_on_disk = jobs->manager->service->settings.data &&
                          ry_job_directory(jobs, call->path_rest, &directory, &error) == RY_OK;
    enum ry_code code =
        ry_job_delete(jobs->table, call->path_rest, may_be_on_disk ? directory.text : NULL, &error);

    if (code && code != RY_ABSENT)
        return ry_refuse_with(call, code, &error);
    return ry_http_reply_json(call, 200, json_pack("{sb}", "existed", !code));
}

void ry_job_routes_add(struct ry_served_jobs *jobs)
{
    static const struct ry_http_route routes[RY_JOB_ROUTES] = {
        {"GET", "", .begin = begin_watch, .respond = list, .end = end_watch},
        {"GET", "/*", .parameters = "wait", .begin = begin_watch, .respond = show,
         .end = end_watch},
        {"DELETE", "/*", .may_block = true, .respond = delete_job},
        {"POST", "/*/cancel", .may_block = true, .respond = cancel},
        {"POST", "/*/resume", .may_block = true, .respond = resume},
    };

    for (size_t i = 0; i < RY_JOB_ROUTES; i++) {
        snprintf(jobs->paths[i], sizeof jobs->paths[i], "/v1/%s%s", jobs->api->name,
                 routes[i].path);
        jobs->routes[i] = routes[i];
        jobs->routes[i].path = jobs->paths[i];
    }
    ry_http_server_add(jobs->manager->service->http, jobs->routes, jobs);
}
