#include "reward-verifier/service.h"

#include "common/host.h"
#include "common/metrics.h"
#include "common/scoring/desk.h"
#include "reward-verifier/serving/pool.h"

#include <math.h>
#include <stdlib.h>

/* Requests to its own /v1/score are pulled from here, just as a manager's are. */
#define OWN_DESK "inproc://own-desk"

struct verifier_service {
    struct ry_desk desk;
    struct ry_shop shop;
    struct ry_pool *pool;
    unsigned usable_cpus;
};

static enum ry_code score_at_once(void *context, const Ry__Scoring *scoring,
                                  const struct ry_batch *batch, struct ry_buffer *json_lines,
                                  struct ry_error *error)
{
    struct verifier_service *verifier = context;
    struct ry_str lines = {0};
    enum ry_code code = ry_score_here(scoring, batch, &verifier->shop, &lines, error);

    ry_buffer_append(json_lines, lines);
    return code;
}

static void stop(void *state)
{
    struct verifier_service *verifier = state;

    if (verifier->desk.dispatcher)
        ry_dispatcher_close(verifier->desk.dispatcher);
    ry_pool_free(verifier->pool);
    ry_desk_close(&verifier->desk);
    ry_facilities_stop(verifier->shop.facilities);
    free(verifier);
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    struct verifier_service *verifier = ry_allocate(sizeof *verifier, error);

    if (!verifier)
        return NULL;
    verifier->usable_cpus = ry_host_usable_cpus();
    verifier->desk.service = service;
    verifier->desk.shortcut = score_at_once;
    verifier->desk.context = verifier;
    verifier->shop.facilities =
        ry_facilities_start(&service->settings.facilities, NULL,
                            (struct ry_allowance){.cpus = verifier->usable_cpus}, error);
    if (verifier->shop.facilities && ry_desk_open(&verifier->desk, OWN_DESK, error) &&
        (verifier->pool = ry_pool_new(service, OWN_DESK, &verifier->shop, error)))
        return verifier;
    stop(verifier);
    return NULL;
}

static void assign(void *state, const Ry__Assignment *assignment)
{
    struct verifier_service *verifier = state;

    ry_desk_resize(&verifier->desk, assignment->quota);
    ry_pool_assign(verifier->pool,
                   (unsigned)fmin(verifier->usable_cpus, ceil(assignment->quota->cpu_limit)),
                   assignment->managers, assignment->n_managers);
}

static void measure(void *state, Ry__Usage *usage)
{
    struct verifier_service *verifier = state;
    struct ry_pool_load load = ry_pool_load(verifier->pool);

    usage->unreached_managers = load.unreached;
    usage->backlog = load.backlog + ry_dispatcher_load(verifier->desk.dispatcher).waiting_rows;
    usage->items_done = 0;
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        usage->items_done += verifier->shop.rows[status];
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct verifier_service *verifier = state;
    struct ry_pool_load load = ry_pool_load(verifier->pool);

    ry_desk_write_metrics(&verifier->desk, out);
    ry_metric(out, "pool_threads", "Threads that may score at once.", load.size);
    ry_metric(out, "managers", "Managers that this verifier is connected to.", load.managers);
    ry_metric_heading(out, "scored_rows_total", "Rows scored here, second copies included.");
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        ry_metric_sample(out, "scored_rows_total", "status", ry_status_name(status),
                         (double)verifier->shop.rows[status]);
}

static void drain(void *state)
{
    struct verifier_service *verifier = state;

    ry_pool_drain(verifier->pool);
}

const struct ry_service_type ry_verifier_service = {
    .kind = RY_VERIFIER,
    .summary = "Scores rows for every manager that the scheduler knows, and serves POST /v1/score "
               "itself.\n"
               "It keeps no state: to score more, start more.",
    .example = "--http 127.0.0.1:0 --scheduler tcp://head:7000 --num-cpus 4",
    .start = start,
    .assign = assign,
    .measure = measure,
    .write_metrics = write_metrics,
    .drain = drain,
    .stop = stop,
};
