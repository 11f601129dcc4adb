#include "reward-verifier/service.h"

#include "common/os/host.h"
#include "common/rpc/message.h"
#include "common/scoring/facility_settings.h"
#include "common/scoring/score_routes.h"
#include "common/telemetry/metrics.h"
#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/sandbox/sessions/pool.h"
#include "reward-verifier/scorers/judge/judge_facility.h"
#include "reward-verifier/serving/pullers.h"

#include <math.h>
#include <stdlib.h>

/* Requests to its own /v1/score are pulled from here, just as a manager's are. */
#define OWN_ROUTES "inproc://own-queue"

/* A verifier's own queue is mostly empty, as its rows wait at the managers. */
static const double CHILDRENS_SHARE_OF_MEMORY = 0.75;

struct settings {
    struct ry_score_settings scoring;
    struct ry_facility_settings facilities;
};

struct verifier_service {
    struct ry_score_routes score_routes;
    struct ry_scoring_context context;
    struct ry_pullers *pool;
    unsigned usable_cpus;
};

static void stop(void *state)
{
    struct verifier_service *verifier = state;

    if (verifier->score_routes.dispatcher)
        ry_dispatcher_close(verifier->score_routes.dispatcher);
    ry_pullers_free(verifier->pool);
    ry_score_routes_close(&verifier->score_routes);
    ry_facilities_stop(verifier->context.facilities);
    free(verifier);
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    const struct settings *own = service->settings.own;
    struct verifier_service *verifier = ry_allocate(sizeof *verifier, error);

    if (!verifier)
        return NULL;
    verifier->usable_cpus = ry_host_usable_cpus();
    verifier->score_routes.service = service;
    verifier->score_routes.settings = &own->scoring;
    verifier->score_routes.shortcut = ry_score_here;
    verifier->score_routes.context = &verifier->context;
    verifier->context.facilities =
        ry_facilities_start(&own->facilities, &ry_judge_facility,
                            (struct ry_allowance){.cpus = verifier->usable_cpus}, error);
    if (verifier->context.facilities)
        verifier->context.facilities->are_in_a_cluster = true;
    if (verifier->context.facilities &&
        ry_score_routes_open(&verifier->score_routes, OWN_ROUTES, error) &&
        (verifier->pool = ry_pullers_new(service, OWN_ROUTES, &verifier->context, error)))
        return verifier;
    stop(verifier);
    return NULL;
}

static void assign(void *state, const Ry__Assignment *assignment)
{
    struct verifier_service *verifier = state;
    const Ry__Quota *quota = assignment->quota;
    unsigned cpus = (unsigned)fmin(verifier->usable_cpus, ceil(quota->cpu_limit));

    ry_score_routes_resize(&verifier->score_routes, quota);
    ry_facilities_resize(
        verifier->context.facilities,
        (struct ry_allowance){cpus, (double)quota->memory_bytes * CHILDRENS_SHARE_OF_MEMORY});
    ry_pullers_assign(verifier->pool, cpus, quota->memory_bytes, assignment->managers,
                      assignment->n_managers);
}

static void measure_pools(struct ry_facilities *facilities, Ry__Usage *usage,
                          struct ry_arena *arena)
{
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++) {
        struct ry_facility_report report = ry_facilities_report(facilities, lane);
        Ry__PoolUsage *pool =
            ry_facility_state(facilities, lane)
                ? ry_message_add(&ry__pool_usage__descriptor, &usage->pools, &usage->n_pools, arena)
                : NULL;

        if (!pool)
            continue;
        pool->name = ry_message_text(ry_lane_name(lane));
        pool->workers = facilities->of[lane].semaphore.width;
        pool->failures = report.failures;
        pool->failure_rate = report.failure_rate;
        pool->last_failure =
            ry_message_text(ry_arena_format(arena, "%s", report.last_failure.message));
        pool->trouble = ry_message_text(ry_arena_format(arena, "%s", report.trouble.message));
    }
}

static void measure(void *state, Ry__Usage *usage, struct ry_arena *arena)
{
    struct verifier_service *verifier = state;
    struct ry_pullers_load load = ry_pullers_load(verifier->pool);

    measure_pools(verifier->context.facilities, usage, arena);
    usage->unreached_managers = load.unreached;
    usage->backlog =
        load.backlog + ry_dispatcher_load(verifier->score_routes.dispatcher).waiting_rows;
    usage->items_done = 0;
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        usage->items_done += verifier->context.rows[status];
}

static void write_pool_metrics(struct ry_facilities *facilities, struct ry_buffer *out)
{
    ry_metric_heading(out, "scorer_failures_total",
                      "Rows on which a costly scorer hung, crashed or could not be reached.");
    for (enum ry_lane lane = RY_LANE_QUICK + 1; lane < RY_LANE_COUNT; lane++)
        ry_metric_sample(out, "scorer_failures_total", "lane", ry_lane_name(lane),
                         (double)ry_facilities_report(facilities, lane).failures);
    ry_metric_heading(out, "scorer_failure_ratio",
                      "The share of its last 50 calls that failed, for the judge and for the "
                      "reward function that fails most.");
    for (enum ry_lane lane = RY_LANE_PYTHON; lane < RY_LANE_COUNT; lane++)
        ry_metric_sample(out, "scorer_failure_ratio", "lane", ry_lane_name(lane),
                         ry_facilities_report(facilities, lane).failure_rate);
}

static void write_session_metrics(struct ry_facilities *facilities, struct ry_buffer *out)
{
    struct ry_session_pool *pool = ry_sandbox_sessions(ry_facility_state(facilities, RY_LANE_CODE));
    struct ry_session_load load = pool ? ry_session_pool_load(pool) : (struct ry_session_load){0};

    ry_metric(out, "python_sessions", "Sessions of the python tool that are open here.",
              (double)load.open);
    ry_metric(out, "python_session_limit", "How many may be open.", (double)load.most_open);
    ry_metric(out, "python_session_bytes", "Their resident memory.",
              pool ? ry_session_pool_memory(pool) : 0);
    ry_metric(out, "python_runs_total", "Calls of the python tool that ran here.",
              (double)load.runs);
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct verifier_service *verifier = state;
    struct ry_pullers_load load = ry_pullers_load(verifier->pool);

    ry_score_routes_write_metrics(&verifier->score_routes, out);
    write_pool_metrics(verifier->context.facilities, out);
    write_session_metrics(verifier->context.facilities, out);
    ry_metric(out, "pool_threads", "Threads that may score at once.", load.size);
    ry_metric(out, "managers", "Managers that this verifier is connected to.", load.managers);
    ry_metric_heading(out, "scored_rows_total", "Rows scored here, second copies included.");
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        ry_metric_sample(out, "scored_rows_total", "status", ry_status_name(status),
                         (double)verifier->context.rows[status]);
}

static void drain(void *state)
{
    struct verifier_service *verifier = state;

    ry_pullers_drain(verifier->pool);
}

static bool list_private_paths(const struct ry_settings *settings, struct ry_error *error)
{
    const char **paths = ((struct settings *)settings->own)->facilities.private_paths;

    (void)error;
    paths[0] = settings->config;
    paths[1] = settings->token_file;
    paths[2] = settings->data ? settings->data : settings->state_home;
    paths[3] = settings->tls.key;
    return true;
}

static const struct ry_own_settings own_settings = {
    .size = sizeof(struct settings),
    .groups = {{.table = ry_score_setting_table, .offset = offsetof(struct settings, scoring)},
               {.table = ry_facility_setting_table,
                .offset = offsetof(struct settings, facilities)}},
    .finish = list_private_paths,
};

const struct ry_service_type ry_verifier_service = {
    .kind = RY_VERIFIER,
    .summary = "Scores rows for every manager that the scheduler knows, and serves POST /v1/score "
               "itself.\n"
               "It keeps no state: to score more, start more.",
    .example = "--http 127.0.0.1:0 --scheduler tcp://head:7000 --num-cpus 4",
    .settings = &own_settings,
    .http_port = 8083,
    .works_alone = true,
    .takes_shared_quota = true,
    .start = start,
    .assign = assign,
    .measure = measure,
    .write_metrics = write_metrics,
    .drain = drain,
    .stop = stop,
};
