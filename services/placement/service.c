#include "placement/service.h"

#include "common/list.h"
#include "common/service/cluster_json.h"
#include "placement/grants.h"

#include <stdlib.h>

enum { LARGEST_REQUEST = 16 * 1024 * 1024 };

struct placement {
    Ry__Placement_Service rpc;
    struct ry_rpc_server *server;

    pthread_mutex_t lock;
    Ry__GpuClaims *claims; /* The last ones, with the inventory; NULL before the first. */
    Ry__GpuGrants *grants;
};

static void handle_grant_gpus(Ry__Placement_Service *rpc, const Ry__GpuClaims *claims,
                              Ry__GpuGrants_Closure reply, void *call)
{
    struct placement *placement = RY_OWNER(rpc, struct placement, rpc);
    Ry__GpuGrants grants;

    ry_grant_gpus(claims, &grants, ry_rpc_arena(call));
    pthread_mutex_lock(&placement->lock);
    ry_message_free(placement->claims);
    ry_message_free(placement->grants);
    placement->claims = ry_message_copy(&claims->base);
    placement->grants = ry_message_copy(&grants.base);
    pthread_mutex_unlock(&placement->lock);
    reply(&grants, call);
}

static json_t *grants_json(const Ry__GpuClaims *claims, const Ry__GpuGrants *grants)
{
    json_t *list = json_array();

    for (size_t i = 0; claims && grants && i < grants->n_grants; i++) {
        const Ry__GpuGrant *grant = grants->grants[i];

        for (size_t k = 0; k < grant->n_devices; k++)
            json_array_append_new(list,
                                  json_pack("{ss ss ss sf}", "owner", grant->owner, "node",
                                            claims->claims[i]->node, "gpu", grant->devices[k]->id,
                                            "share", grant->devices[k]->share));
    }
    return list;
}

static bool show_inventory(struct ry_http_call *call)
{
    struct placement *placement = call->context;

    pthread_mutex_lock(&placement->lock);
    const Ry__GpuClaims *claims = placement->claims;
    json_t *inventory = json_pack(
        "{so so}", "nodes", claims ? ry_nodes_json(claims->nodes, claims->n_nodes) : json_array(),
        "grants", grants_json(claims, placement->grants));

    pthread_mutex_unlock(&placement->lock);
    return ry_http_reply_json(call, 200, inventory);
}

static void stop(void *state)
{
    struct placement *placement = state;

    ry_rpc_server_stop(placement->server);
    ry_message_free(placement->claims);
    ry_message_free(placement->grants);
    free(placement);
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/inventory", .respond = show_inventory}, {0}};
    struct placement *placement = ry_allocate(sizeof *placement, error);
    struct ry_rpc_server_config rpc = ry_service_rpc_config(service);

    if (!placement)
        return NULL;
    pthread_mutex_init(&placement->lock, NULL);
    placement->rpc = (Ry__Placement_Service)RY__PLACEMENT__INIT(handle_);
    rpc.service = &placement->rpc.base;
    rpc.max_request = LARGEST_REQUEST;
    rpc.threads = 1;
    if (!(placement->server = ry_rpc_server_start(&rpc, error))) {
        stop(placement);
        return NULL;
    }
    service->rpc_port = ry_rpc_server_port(placement->server);
    ry_http_server_add(service->http, routes, placement);
    return placement;
}

const struct ry_service_type ry_placement_service = {
    .kind = RY_PLACEMENT,
    .summary =
        "Keeps the inventory of nodes and GPUs, and turns the scheduler's GPU quotas into devices.",
    .example = "--listen tcp://0.0.0.0:7010 --scheduler tcp://head:7000",
    .start = start,
    .stop = stop,
};
