#include "common/cluster/quota_routes.h"

#include "common/cluster/cluster_json.h"
#include "common/json/json_read.h"
#include "common/service/member.h"

static const double CALL_TIMEOUT = 10;

static bool reply_with_quotas(struct ry_http_call *call, const char *method,
                              const ProtobufCMessage *input)
{
    struct ry_service *service = call->context;
    struct ry_rpc_request request = {method, input, CALL_TIMEOUT, call->request_id};
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;
    const Ry__Cluster *cluster = ry_member_call(service->member, request, &arena, &code, &error);

    if (!cluster)
        ry_http_refuse_for(call, "the scheduler", code, error.message);
    else
        ry_http_reply_json(call, 200,
                           json_pack("{so so so sb}", "services",
                                     ry_members_json(cluster->members, cluster->n_members), "nodes",
                                     ry_nodes_json(cluster->nodes, cluster->n_nodes), "overrides",
                                     ry_overrides_json(cluster->overrides, cluster->n_overrides),
                                     "overrides_are_saved", cluster->saves_overrides));
    ry_arena_free(&arena);
    return true;
}

static bool list_quotas(struct ry_http_call *call)
{
    Ry__Empty nothing = RY__EMPTY__INIT;

    return reply_with_quotas(call, "GetCluster", &nothing.base);
}

static bool send_override(struct ry_http_call *call, struct ry_resource_request ask)
{
    Ry__Override override = RY__OVERRIDE__INIT;
    Ry__Ask message = ry_resource_request_message(ask);

    override.service = ry_message_text(call->path_rest);
    override.ask = &message;
    return reply_with_quotas(call, "SetQuota", &override.base);
}

static bool set_quota(struct ry_http_call *call)
{
    struct ry_error error;
    struct ry_resource_request ask;
    json_t *body = ry_json_parse(ry_buffer_text(&call->body), &error);

    if (!body)
        return ry_http_refuse(call, 400, "%s", error.message);
    bool is_valid =
        ry_resource_request_from_json(body, &ask, &error) &&
        (!ry_resource_request_is_empty(ask) || ry_fail(&error, "state cpus, gpus or memory_bytes"));

    json_decref(body);
    return is_valid ? send_override(call, ask) : ry_http_refuse(call, 400, "%s", error.message);
}

static bool reset_quota(struct ry_http_call *call)
{
    return send_override(call, ry_resource_request_nothing());
}

void ry_quota_add_routes(struct ry_service *service)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/quotas", .may_block = true, .respond = list_quotas},
        {"PUT", "/v1/quotas/*", .may_block = true, .respond = set_quota},
        {"DELETE", "/v1/quotas/*", .may_block = true, .respond = reset_quota},
        {0},
    };

    ry_http_server_add(service->http, routes, service);
}
