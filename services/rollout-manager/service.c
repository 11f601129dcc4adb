#include "rollout-manager/service.h"

#include "common/scoring/desk.h"

#include <stdlib.h>

static void stop(void *desk)
{
    ry_desk_close(desk);
    free(desk);
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    struct ry_desk *desk = ry_allocate(sizeof *desk, error);

    if (!desk)
        return NULL;
    desk->service = service;
    if (!ry_desk_open(desk, service->rpc_url.text, error)) {
        stop(desk);
        return NULL;
    }
    service->rpc_port = ry_dispatcher_port(desk->dispatcher);
    return desk;
}

static void assign(void *desk, const Ry__Assignment *assignment)
{
    ry_desk_resize(desk, assignment->quota);
}

static void measure(void *state, Ry__Usage *usage)
{
    struct ry_desk *desk = state;

    usage->backlog = ry_dispatcher_load(desk->dispatcher).waiting_rows;
    usage->items_done = desk->answered_rows;
}

static const char *obstacle(void *state)
{
    struct ry_desk *desk = state;

    return ry_dispatcher_load(desk->dispatcher).verifiers
               ? NULL
               : "no reward-verifier is connected to this manager";
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct ry_desk *desk = state;

    ry_desk_write_metrics(desk, out);
    ry_dispatcher_write_metrics(desk->dispatcher, out);
}

const struct ry_service_type ry_manager_service = {
    .kind = RY_MANAGER,
    .summary = "A trainer's one URL. It shares the rows of POST /v1/score among every verifier.",
    .example = "--http 0.0.0.0:8080 --listen tcp://0.0.0.0:7020 --scheduler tcp://head:7000",
    .shows_cluster = true,
    .locks_data = true,
    .start = start,
    .assign = assign,
    .measure = measure,
    .obstacle = obstacle,
    .write_metrics = write_metrics,
    .stop = stop,
};
