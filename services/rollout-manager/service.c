#include "rollout-manager/service.h"

#include "common/cluster/placement_routes.h"
#include "common/scoring/score_routes.h"
#include "rollout-manager/api/gateway.h"
#include "rollout-manager/api/overview.h"
#include "rollout-manager/settings.h"

#include <stdlib.h>

struct manager {
    struct ry_score_routes score_routes;
    struct ry_manager manager;
    struct ry_gateway gateway;
    struct ry_overview *overview;
    struct ry_placement_routes *placement;
};

static void stop(void *state)
{
    struct manager *manager = state;

    ry_overview_stop(manager->overview);
    ry_manager_close(&manager->manager);
    ry_session_leases_stop(manager->manager.session_leases);
    ry_score_routes_close(&manager->score_routes);
    ry_placement_routes_free(manager->placement);
    free(manager);
}

static bool open_gateway(struct manager *manager, struct ry_error *error)
{
    struct ry_service *service = manager->manager.service;

    manager->gateway.rollouts = ry_rollouts_table(&manager->manager);
    manager->gateway.is_https = service->tls && ry_uses_tls_on(&service->settings, RY_TLS_ON_REST);
    return ry_gateway_open(&manager->gateway, service->http, service->settings.data, error);
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    struct manager *manager = ry_allocate(sizeof *manager, error);

    if (!manager)
        return NULL;
    manager->score_routes.service = manager->manager.service = service;
    manager->score_routes.settings = &ry_manager_settings_of(service)->scoring;
    manager->manager.score_routes = &manager->score_routes;
    if (!ry_score_routes_open(&manager->score_routes, service->rpc_url.text, error) ||
        !(manager->manager.session_leases =
              ry_session_leases_start(manager->score_routes.dispatcher,
                                      manager->score_routes.settings, &service->log, error)) ||
        !ry_manager_open(&manager->manager, error) || !open_gateway(manager, error) ||
        !(manager->overview = ry_overview_start(&manager->manager, error)) ||
        !(manager->placement = ry_placement_routes_new(service, error))) {
        stop(manager);
        return NULL;
    }
    service->rpc_port = ry_dispatcher_port(manager->score_routes.dispatcher);
    return manager;
}

static void assign(void *state, const Ry__Assignment *assignment)
{
    struct manager *manager = state;

    ry_score_routes_resize(&manager->score_routes, assignment->quota);
    ry_engine_pool_set_room(manager->manager.pool, ry_room_for_samples(assignment));
    for (size_t i = 0; i < manager->manager.kind_count; i++)
        manager->manager.kinds[i].api->assign(&manager->manager.kinds[i], assignment);
    ry_placement_routes_aim(manager->placement, manager->score_routes.service->is_embedded
                                                    ? RY_INNER_PLACEMENT
                                                    : assignment->placement);
}

static void measure(void *state, Ry__Usage *usage, struct ry_arena *arena)
{
    struct manager *manager = state;

    (void)arena;
    usage->backlog = ry_dispatcher_load(manager->score_routes.dispatcher).waiting_rows;
    usage->items_done = manager->score_routes.answered_rows;
}

static const char *obstacle(void *state)
{
    struct manager *manager = state;

    return ry_dispatcher_load(manager->score_routes.dispatcher).verifiers
               ? NULL
               : "no reward-verifier is connected to this manager";
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct manager *manager = state;

    ry_score_routes_write_metrics(&manager->score_routes, out);
    ry_dispatcher_write_metrics(manager->score_routes.dispatcher, out);
    ry_session_leases_write_metrics(manager->manager.session_leases, out);
    ry_engine_pool_write_metrics(manager->manager.pool, out);
    for (size_t i = 0; i < manager->manager.kind_count; i++)
        manager->manager.kinds[i].api->write_metrics(manager->manager.kinds[i].table, out);
}

const struct ry_service_type ry_manager_service = {
    .kind = RY_MANAGER,
    .summary =
        "A trainer's one URL. It runs rollouts on a pool of engines, plays self-play games,\n"
        "and shares the rows of POST /v1/score among every verifier.",
    .example = "--http 0.0.0.0:8080 --listen tcp://0.0.0.0:7020 --scheduler tcp://head:7000",
    .settings = &ry_manager_own_settings,
    .http_port = 8080,
    .rpc_port = 7020,
    .shows_cluster = true,
    .locks_data = true,
    .space_advice = "Delete jobs that are over (rollyard rollouts delete), give training jobs "
                    "keep_steps, or enlarge the disk",
    .start = start,
    .assign = assign,
    .measure = measure,
    .obstacle = obstacle,
    .write_metrics = write_metrics,
    .stop = stop,
};
