/* Which route a request is for, and whether it may go ahead. */
#include "common/base/take.h"
#include "common/base/values.h"
#include "common/http/connection.h"
#include "common/net/credential.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char *ry_http_header(const struct ry_http_call *call, const char *name)
{
    return MHD_lookup_connection_value(ry_http_connection_of(call)->mhd, MHD_HEADER_KIND, name);
}

struct query_walk {
    bool (*visit)(void *context, const char *key, struct ry_str value);
    void *context;
};

static enum MHD_Result visit_parameter(void *opaque, enum MHD_ValueKind kind, const char *key,
                                       size_t key_size, const char *value, size_t value_size)
{
    const struct query_walk *walk = opaque;
    struct ry_str text = {value ? value : "", value_size};

    (void)kind;
    return (!key_size && !value_size) || walk->visit(walk->context, key, text) ? MHD_YES : MHD_NO;
}

void ry_http_query(const struct ry_http_call *call,
                   bool (*visit)(void *context, const char *key, struct ry_str value),
                   void *context)
{
    MHD_get_connection_values_n(ry_http_connection_of(call)->mhd, MHD_GET_ARGUMENT_KIND,
                                visit_parameter, &(struct query_walk){visit, context});
}

struct ry_str ry_http_parameter(const struct ry_http_call *call, const char *key)
{
    struct ry_str value = {0};

    if (MHD_lookup_connection_value_n(ry_http_connection_of(call)->mhd, MHD_GET_ARGUMENT_KIND, key,
                                      strlen(key), &value.data, &value.size) == MHD_YES &&
        !value.data)
        return RY_STR("");
    return value;
}

struct query_check {
    struct ry_http_call *call;
    const struct ry_http_route *route;
    uint64_t seen; /* A bit for each of the route's parameters. */
};

static bool check_parameter(void *opaque, const char *key, struct ry_str value)
{
    struct query_check *check = opaque;
    const char *known = check->route->parameters;
    struct ry_str rest = ry_str_of(known ? known : "");

    (void)value;
    if (check->route->takes_url_token && strcmp(key, "token") == 0)
        return true;
    for (uint64_t bit = 1; rest.size; bit <<= 1) {
        struct ry_str form = ry_take_until(&rest, " ");
        bool is_repeated = (check->seen & bit) && !ry_str_ends_with(form, "...");

        if (!ry_str_is(ry_take_until(&form, "..."), key))
            continue;
        check->seen |= bit;
        return !is_repeated ||
               !ry_http_refuse(check->call, 400, "the parameter %s is given twice", key);
    }
    return !ry_http_refuse(check->call, 400, "unknown parameter \"%.64s\"; this route takes %s%s",
                           key, known ? "only: " : "none", known ? known : "");
}

/* False once the call is refused. */
static bool knows_query(const struct ry_http_route *route, struct ry_http_call *call)
{
    ry_http_query(call, check_parameter, &(struct query_check){call, route, 0});
    return !call->status;
}

/* The path from the pattern's '*' on, or NULL if the path is another. */
static const char *match(const char *pattern, const char *path)
{
    size_t fixed = strcspn(pattern, "*");

    if (strncmp(pattern, path, fixed) != 0)
        return NULL;
    size_t segment = pattern[fixed] ? strcspn(path + fixed, "/") : 0;
    bool has_star = pattern[fixed] == '*';

    return has_star == (segment > 0) &&
                   strcmp(pattern + fixed + has_star, path + fixed + segment) == 0
               ? path + fixed
               : NULL;
}

static void find_route(struct ry_http_connection *connection)
{
    const struct ry_http_server *server = connection->server;
    struct ry_http_call *call = &connection->call;
    const char *method = strcmp(call->method, "HEAD") == 0 ? "GET" : call->method;
    char *allowed = connection->allowed_methods;

    for (size_t i = 0; i < server->table_count; i++) {
        for (const struct ry_http_route *route = server->tables[i].routes; route->method; route++) {
            const char *rest = match(route->path, connection->path);

            if (rest && strcmp(route->method, method) == 0) {
                connection->route = route;
                call->route_name = route->name;
                if (route->max_body)
                    call->max_body = route->max_body;
                call->context = server->tables[i].context;
                call->path_rest = rest;
                return;
            }
            if (rest)
                snprintf(allowed + strlen(allowed),
                         sizeof connection->allowed_methods - strlen(allowed), "%s%s",
                         *allowed ? ", " : "", route->method);
        }
    }
}

/* Without a token, any web page that the user has open could otherwise post to loopback. */
static bool is_from_another_site(const struct ry_http_call *call)
{
    const char *origin = ry_http_header(call, "Origin");
    const char *host = ry_http_header(call, "Host");
    const char *site = origin ? strstr(origin, "://") : NULL;

    return origin && !(site && host && strcmp(site + 3, host) == 0);
}

static void read_headers(struct ry_http_connection *connection)
{
    struct ry_http_call *call = &connection->call;
    const char *id = ry_http_header(call, "X-Request-Id");
    const char *size = ry_http_header(call, "Content-Length");

    if (id && ry_is_visible_word(id, RY_HTTP_LONGEST_ID))
        snprintf(call->request_id, sizeof call->request_id, "%s", id);
    else
        snprintf(call->request_id, sizeof call->request_id, "%016" PRIx64,
                 (uint64_t)connection->server->next_id++);
    call->announced_size = size ? strtoull(size, NULL, 10) : 0;
}

void ry_http_check_size(struct ry_http_call *call, uint64_t size)
{
    if (!call->status && size > call->max_body)
        ry_http_refuse(call, 413, "the body is larger than the limit of %s",
                       ry_size_words((double)call->max_body).text);
}

void ry_http_admit(struct ry_http_connection *connection)
{
    struct ry_http_server *server = connection->server;
    struct ry_http_call *call = &connection->call;
    const char *encoding = ry_http_header(call, "Content-Encoding");

    read_headers(connection);
    find_route(connection);
    const struct ry_http_route *route = connection->route;
    enum ry_http_token token = ry_http_check_token(connection);
    struct ry_error problem;
    bool is_certified = ry_https_check_caller(connection, &problem);

    call->is_authorized = is_certified && token == RY_TOKEN_RIGHT;

    /* Counted before the check for draining, so that a drain cannot miss it. */
    server->open_work += route && route->is_work;
    if (!is_certified && !(route && route->is_public)) {
        ry_http_refuse(call, 403, "this client is refused, as %s; see ROLLYARD_TLS_CERT",
                       problem.message);
    } else if (!call->is_authorized && !(route && route->is_public)) {
        ry_http_refuse(call, 401,
                       "the token is %s; %ssend the header \"Authorization: Bearer TOKEN\"",
                       token == RY_TOKEN_WRONG ? "wrong" : "missing",
                       route && route->takes_url_token
                           ? "put it in the URL as http://:TOKEN@HOST/... or ?token=TOKEN, or "
                           : "");
    } else if (!server->config.token && is_from_another_site(call)) {
        ry_http_refuse(call, 403, "requests from other sites' pages are not served");
    } else if (!route && *connection->allowed_methods) {
        ry_http_refuse(call, 405, "%.100s takes %s", connection->path, connection->allowed_methods);
    } else if (!route) {
        ry_http_refuse(call, 404, "this service has no route %.100s", connection->path);
    } else if (server->is_stopping || (route->is_work && server->is_draining)) {
        call->retry_after = 1;
        ry_http_refuse(call, 503, "this service is shutting down");
    } else if (encoding && strcmp(encoding, "identity") != 0) {
        ry_http_refuse(call, 415, "Content-Encoding is not supported; send the body as it is");
    } else if (knows_query(route, call) && route->begin) {
        route->begin(call);
    }
    ry_http_check_size(call, call->announced_size);
}
