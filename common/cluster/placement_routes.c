#include "common/cluster/placement_routes.h"

#include "common/cluster/cluster_json.h"
#include "common/rpc/message_json.h"

#include <stdlib.h>

static const double CALL_TIMEOUT = 10;

struct ry_placement_routes {
    const char *token;

    pthread_mutex_t lock;
    struct ry_url url;

    pthread_rwlock_t in_use; /* Read for a call, and written to dial anew. */
    struct ry_rpc_client *client;
};

static bool is_dialled(const struct ry_placement_routes *routes, const char *url)
{
    return routes->client && strcmp(ry_rpc_client_url(routes->client), url) == 0;
}

void ry_placement_routes_aim(struct ry_placement_routes *routes, const char *url)
{
    pthread_mutex_lock(&routes->lock);
    bool is_new = *url && strcmp(routes->url.text, url) != 0;

    snprintf(routes->url.text, sizeof routes->url.text, "%s", url);
    pthread_mutex_unlock(&routes->lock);
    if (pthread_rwlock_tryrdlock(&routes->in_use) != 0)
        return;

    /* A call to the old address would hold up every later one until it timed out. */
    if (routes->client && is_new && !is_dialled(routes, url))
        ry_rpc_client_hang_up(routes->client);
    else if (routes->client)
        ry_rpc_client_follow_address(routes->client, NULL);
    pthread_rwlock_unlock(&routes->in_use);
}

static void *call_placement(struct ry_placement_routes *routes, struct ry_rpc_request request,
                            struct ry_arena *arena, enum ry_code *code, struct ry_error *error)
{
    pthread_mutex_lock(&routes->lock);
    struct ry_url url = routes->url;

    pthread_mutex_unlock(&routes->lock);
    *code = ry_refuse(error, RY_UNAVAILABLE, "no placement service is up");
    if (!*url.text)
        return NULL;
    pthread_rwlock_rdlock(&routes->in_use);
    if (!is_dialled(routes, url.text)) {
        pthread_rwlock_unlock(&routes->in_use);
        pthread_rwlock_wrlock(&routes->in_use);
        if (!is_dialled(routes, url.text)) {
            ry_rpc_client_free(routes->client);
            routes->client =
                ry_rpc_client_new(&ry__placement__descriptor, url.text, routes->token, error);
        }
        pthread_rwlock_unlock(&routes->in_use);
        pthread_rwlock_rdlock(&routes->in_use);
    }
    void *reply = routes->client ? ry_rpc_call(routes->client, request, arena, code, error) : NULL;

    pthread_rwlock_unlock(&routes->in_use);
    return reply;
}

static void reply_with(struct ry_http_call *call, const ProtobufCMessage *reply)
{
    if (reply->descriptor == &ry__inventory__descriptor) {
        ry_http_reply_json(call, 200, ry_inventory_json((const Ry__Inventory *)reply));
        return;
    }
    ry_message_write_json(&call->reply, reply);
    ry_buffer_append_char(&call->reply, '\n');
    ry_http_reply(call, 200, "application/json");
}

static bool add_parameter(void *object, const char *key, struct ry_str value)
{
    json_t *text =
        memchr(value.data, '\0', value.size) ? NULL : json_stringn(value.data, value.size);

    /* What is not text becomes a value that every field refuses. */
    json_object_set_new_nocheck(object, key, text ? text : json_string("?"));
    return true;
}

/* The body's keys, the query's, and the path's end as "name". A new reference, or NULL. */
static json_t *gather_input(struct ry_http_call *call, struct ry_error *error)
{
    json_t *input =
        call->body.size ? ry_json_parse(ry_buffer_text(&call->body), error) : json_object();

    if (!json_is_object(input))
        return input;
    ry_http_query(call, add_parameter, input);
    if (*call->path_rest)
        add_parameter(input, "name", ry_str_of(call->path_rest));
    return input;
}

/* Each route is named after the method that it calls. */
static bool forward(struct ry_http_call *call)
{
    const char *method = call->route_name;
    const ProtobufCMessageDescriptor *type =
        protobuf_c_service_descriptor_get_method_by_name(&ry__placement__descriptor, method)->input;
    struct ry_rpc_request request = {method, NULL, CALL_TIMEOUT, call->request_id};
    struct ry_arena arena = {0};
    struct ry_error error = {"out of memory"};
    enum ry_code code = RY_INVALID_ARGUMENT;
    json_t *input = gather_input(call, &error);

    request.input = input ? ry_message_from_json(type, input, &arena, &error) : NULL;
    json_decref(input);
    const ProtobufCMessage *reply =
        request.input ? call_placement(call->context, request, &arena, &code, &error) : NULL;

    if (reply)
        reply_with(call, reply);
    else
        ry_http_refuse_for(call, "placement", code, error.message);
    ry_arena_free(&arena);
    return true;
}

struct ry_placement_routes *ry_placement_routes_new(struct ry_service *service,
                                                    struct ry_error *error)
{
    static const struct ry_http_route table[] = {
        {"POST", "/v1/plan", .may_block = true, .max_body = RY_LARGEST_PLAN_INPUT,
         .name = "MakePlan", .respond = forward},
        {"GET", "/v1/inventory", .may_block = true, .name = "GetInventory", .respond = forward},
        {"GET", "/v1/reservations", .may_block = true, .name = "ListReservations",
         .respond = forward},
        {"POST", "/v1/reservations", .may_block = true, .max_body = RY_LARGEST_PLAN_INPUT,
         .name = "Reserve", .respond = forward},
        {"GET", "/v1/reservations/*", .parameters = "emit only_node", .may_block = true,
         .name = "GetReservation", .respond = forward},
        {"PUT", "/v1/reservations/*", .may_block = true, .name = "Renew", .respond = forward},
        {"DELETE", "/v1/reservations/*", .may_block = true, .name = "Release", .respond = forward},
        {0},
    };
    struct ry_placement_routes *routes = ry_allocate(sizeof *routes, error);

    if (!routes)
        return NULL;
    routes->token = service->settings.token;
    pthread_mutex_init(&routes->lock, NULL);
    pthread_rwlock_init(&routes->in_use, NULL);
    ry_http_server_add(service->http, table, routes);
    return routes;
}

void ry_placement_routes_free(struct ry_placement_routes *routes)
{
    if (routes)
        ry_rpc_client_free(routes->client);
    free(routes);
}
