#include "scheduler/relay.h"

#include "common/service/member.h"
#include "proto/rollout_manager.pb-c.h"

enum { LARGEST_TRIAL = 1024 * 1024 };

static const double OVERVIEW_TIMEOUT = 2;
static const double TRIAL_TIMEOUT = 30;

/* The one that ?manager= names, or else the first. NULL once the call is refused. */
static const Ry__Member *find_manager(struct ry_http_call *call, struct ry_arena *arena)
{
    struct ry_service *service = call->context;
    Ry__Empty nothing = RY__EMPTY__INIT;
    struct ry_rpc_request request = {"GetCluster", &nothing.base, OVERVIEW_TIMEOUT,
                                     call->request_id};
    struct ry_str wanted = ry_http_parameter(call, "manager");
    struct ry_error error;
    enum ry_code code;
    const Ry__Cluster *cluster = ry_member_call(service->member, request, arena, &code, &error);

    if (!cluster) {
        ry_http_refuse_for(call, "the scheduler", code, error.message);
        return NULL;
    }
    for (size_t i = 0; i < cluster->n_members; i++) {
        const Ry__Member *member = cluster->members[i];

        if (strcmp(member->kind, ry_kind_name(RY_MANAGER)) == 0 &&
            strcmp(member->state, "lost") != 0 && (!wanted.size || ry_str_is(wanted, member->id)))
            return member;
    }
    ry_http_refuse(call, 503, "no rollout-manager%s is up", wanted.size ? " with that id" : "");
    return NULL;
}

/* Calls are seconds apart, and may be for any manager, so each has a connection of its own. */
static bool relay(struct ry_http_call *call, struct ry_rpc_request request)
{
    struct ry_service *service = call->context;
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code = RY_UNAVAILABLE;
    const Ry__Member *manager = find_manager(call, &arena);
    struct ry_rpc_client *client =
        manager ? ry_rpc_client_new(&ry__dispatcher__descriptor, manager->address,
                                    service->settings.token, &error)
                : NULL;
    const Ry__Document *reply = client ? ry_rpc_call(client, request, &arena, &code, &error) : NULL;

    if (reply) {
        ry_buffer_append(&call->reply, ry_bytes_text(reply->json));
        ry_buffer_append_char(&call->reply, '\n');
        ry_http_reply(call, 200, "application/json");
    } else if (manager && code == RY_INVALID_ARGUMENT) {
        ry_http_refuse(call, 400, "%s", error.message);
    } else if (manager) {
        ry_http_refuse(call, 503, "%s gave no answer: %s", manager->id, error.message);
    }
    ry_rpc_client_free(client);
    ry_arena_free(&arena);
    return true;
}

static bool relay_overview(struct ry_http_call *call)
{
    Ry__Empty nothing = RY__EMPTY__INIT;

    return relay(call, (struct ry_rpc_request){"GetOverview", &nothing.base, OVERVIEW_TIMEOUT,
                                               call->request_id});
}

static bool relay_trial(struct ry_http_call *call)
{
    Ry__Document body = RY__DOCUMENT__INIT;

    body.json = ry_message_bytes(ry_buffer_text(&call->body));
    return relay(call, (struct ry_rpc_request){"Try", &body.base, TRIAL_TIMEOUT, call->request_id});
}

void ry_relay_add_routes(struct ry_service *service)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/overview", .parameters = "manager", .may_block = true,
         .respond = relay_overview},
        {"POST", "/v1/try", .parameters = "manager", .may_block = true, .max_body = LARGEST_TRIAL,
         .respond = relay_trial},
        {0},
    };

    ry_http_server_add(service->http, routes, service);
}
