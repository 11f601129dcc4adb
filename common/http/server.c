/* Drives a route's handlers from libmicrohttpd's callbacks. */
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/http/connection.h"
#include "common/os/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_THREADS = 16,
    MOST_CONNECTIONS = 16384,
    CONNECTION_MEMORY = 32 * 1024, /* Limits the headers. It is zeroed for every request. */
    STREAM_BLOCK = 64 * 1024,
    LEAST_PROGRESS = 1024,
    MOST_RESERVED = 256 * 1024, /* For a body that is only announced. */
};

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA"

static const double WATCH_PERIOD = 0.2;

static enum MHD_Result send_whole(struct ry_http_connection *connection)
{
    struct ry_buffer *reply = &connection->call.reply;

    return ry_http_send(connection, MHD_create_response_from_buffer(reply->size, reply->data,
                                                                    MHD_RESPMEM_PERSISTENT));
}

bool ry_http_has_client_left(const struct ry_http_call *call)
{
    struct pollfd socket = {ry_http_connection_of(call)->fd, POLLRDHUP, 0};

    return poll(&socket, 1, 0) > 0;
}

/* libmicrohttpd does not watch a socket while its call waits. */
static bool has_client_left(const struct ry_http_connection *connection)
{
    return ry_now() - connection->started > 1 && ry_http_has_client_left(&connection->call);
}

static ssize_t read_stream(void *opaque, uint64_t position, char *out, size_t room)
{
    struct ry_http_connection *connection = opaque;
    struct ry_buffer *reply = &connection->call.reply;

    (void)position;
    while (connection->streamed == reply->size && !reply->failed) {
        if (connection->is_reply_whole)
            return MHD_CONTENT_READER_END_OF_STREAM;
        connection->streamed = reply->size = 0;
        ry_http_respond(connection);
        if (connection->is_reply_whole || reply->size)
            continue;
        if (connection->server->is_stopping || has_client_left(connection))
            return MHD_CONTENT_READER_END_WITH_ERROR;
        if (ry_http_suspend(connection))
            return 0;
    }
    if (reply->failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = ry_min(room, reply->size - connection->streamed);

    memcpy(out, reply->data + connection->streamed, size);
    connection->streamed += size;
    return (ssize_t)size;
}

static enum MHD_Result respond(struct ry_http_connection *connection)
{
    struct ry_http_call *call = &connection->call;

    if (!ry_http_enter(connection, RY_IS_ANSWERING))
        return MHD_NO;
    while (!call->status) {
        /* If no thread is free for it, it waits and tries again, like any other call. */
        if (call->may_block && ry_http_offload(connection))
            return MHD_YES;
        if (!call->may_block) {
            ry_http_respond(connection);
            if (call->status || call->may_block)
                continue;
        }
        if (has_client_left(connection))
            return MHD_NO;
        if (ry_http_suspend(connection))
            return MHD_YES;
        if (connection->server->is_stopping) {
            call->retry_after = 1;
            ry_http_refuse(call, 503, "this service shut down before the work was done");
            connection->is_reply_whole = true;
        }
    }
    if (connection->is_reply_whole || !connection->has_responded)
        return send_whole(connection);
    return ry_http_send(connection,
                        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK,
                                                          read_stream, connection, NULL));
}

static void keep_piece(struct ry_http_call *call, struct ry_str bytes)
{
    if (!call->body.size)
        ry_buffer_reserve(&call->body, ry_min(call->announced_size, MOST_RESERVED));
    ry_buffer_append(&call->body, bytes);
}

static enum MHD_Result receive(struct ry_http_connection *connection, struct ry_str bytes)
{
    struct ry_http_call *call = &connection->call;
    bool wants_more = true;

    if (connection->route && connection->route->is_work)
        ry_governor_pace(connection->server->config.governor);
    connection->received += bytes.size;
    if (connection->received - connection->received_at_renewal >= LEAST_PROGRESS) {
        connection->received_at_renewal = connection->received;
        ry_http_enter(connection, RY_AWAITS_BODY);
    }
    ry_http_check_size(call, connection->received);
    if (!call->status && connection->route && connection->route->receive)
        wants_more = connection->route->receive(call, bytes);
    else if (!call->status)
        keep_piece(call, bytes);
    if (call->body.failed)
        ry_http_refuse(call, 500, "out of memory");
    if (!call->status) {
        if (!wants_more)
            ry_http_suspend(connection);
        return MHD_YES;
    }
    if (ry_http_enter(connection, RY_IS_CUT)) {
        ry_http_send_raw(connection, call->status, call->retry_after, ry_buffer_text(&call->reply));
        ry_http_linger(connection);
    }
    return MHD_NO;
}

static enum MHD_Result begin(struct ry_http_connection *connection, const char *path,
                             const char *method)
{
    struct ry_http_call *call = &connection->call;

    *call = (struct ry_http_call){.method = method, .max_body = RY_HTTP_SMALL_BODY};
    connection->route = NULL;
    connection->path = path;
    connection->allowed_methods[0] = '\0';
    connection->started = ry_now();
    connection->received = connection->received_at_renewal = connection->streamed = 0;
    connection->is_reply_whole = connection->has_responded = false;
    connection->server->open_calls++;
    if (!ry_http_enter(connection, RY_AWAITS_BODY))
        return MHD_NO;
    ry_http_admit(connection);
    call->may_block = connection->route && connection->route->may_block;

    /* Without a body the refusal can wait for the next callback, which keeps the connection. */
    if (!call->status || !(call->announced_size || ry_http_header(call, "Transfer-Encoding")))
        return MHD_YES;
    if (!ry_http_enter(connection, RY_IS_ANSWERING))
        return MHD_NO;
    ry_http_linger(connection);
    return send_whole(connection);
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *mhd, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **current)
{
    struct ry_http_connection *connection = *current;
    struct ry_str piece = {bytes, *size};

    (void)server, (void)version;
    *size = 0;
    if (connection)
        return piece.size ? receive(connection, piece) : respond(connection);
    *current = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    return *current ? begin(*current, path, method) : MHD_NO;
}

static void on_completed(void *opaque, struct MHD_Connection *mhd, void **current,
                         enum MHD_RequestTerminationCode how)
{
    struct ry_http_server *server = opaque;
    struct ry_http_connection *connection = *current;

    (void)mhd, (void)how;
    if (!connection)
        return;
    struct ry_http_call *call = &connection->call;
    const struct ry_http_route *route = connection->route;
    double seconds = ry_now() - connection->started;

    if (call->state && route->end)
        route->end(call);
    ry_buffer_free(&call->body);
    ry_buffer_free(&call->reply);
    server->replies[call->status % RY_HTTP_STATUSES]++;
    RY_LOG(server->config.log, RY_DEBUG, "served a request",
           ry_log_text("request_id", call->request_id),
           ry_log_text("route", route ? route->path : ""), ry_log_number("status", call->status),
           ry_log_number("seconds", seconds));
    if (route && route->is_work) {
        ry_histogram_add(&server->work_seconds, seconds);
        server->open_work--;
    }
    ry_http_enter(connection, RY_AWAITS_NEXT_REQUEST);
    ry_governor_charge(server->config.governor);
    server->open_calls--;
    *current = NULL;
}

struct ry_http_server *ry_http_server_new(const struct ry_http_config *config,
                                          struct ry_error *error)
{
    struct ry_http_server *server = ry_allocate(sizeof *server, error);

    if (!server)
        return NULL;
    server->config = *config;
    server->next_id = ry_random();
    pthread_mutex_init(&server->lock, NULL);
    ry_link_init(&server->connections);
    ry_ticker_init(&server->watcher, ry_http_watch, server, WATCH_PERIOD);
    return server;
}

void ry_http_server_add(struct ry_http_server *server, const struct ry_http_route *routes,
                        void *context)
{
    if (server->table_count == RY_HTTP_MOST_TABLES)
        abort();
    server->tables[server->table_count].routes = routes;
    server->tables[server->table_count++].context = context;
}

bool ry_http_server_start(struct ry_http_server *server, struct ry_address *address,
                          struct ry_error *error)
{
    int fd = ry_address_listen(address, error);

    if (fd < 0)
        return false;
    const struct ry_tls *tls = server->config.tls;
    struct MHD_OptionItem https[] = {
        {tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificate.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key.data : NULL},
        /* This asks for a certificate, and leaves it to each route whether one is needed. */
        {server->config.requires_certificate ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
         tls ? tls->ca.data : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, (intptr_t)ry_min(ry_host_usable_cpus(), MOST_THREADS), NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, RY_STACK_SIZE, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, RY_HTTP_IDLE_SECONDS, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)ry_http_track, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        {MHD_OPTION_END, 0, NULL},
    };

    server->daemon = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                                          (tls ? MHD_USE_TLS : 0),
                                      0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options,
                                      MHD_OPTION_ARRAY, https, MHD_OPTION_END);
    if (!server->daemon)
        return ry_fail_errno(error, "cannot start the HTTP server");
    return ry_ticker_start(&server->watcher, error);
}

size_t ry_http_server_drain(struct ry_http_server *server, double timeout)
{
    double deadline = ry_now() + timeout;

    server->is_draining = true;
    while (server->open_work && ry_now() < deadline)
        ry_sleep(0.01);
    return server->open_work;
}

void ry_http_server_write_metrics(struct ry_http_server *server, struct ry_buffer *out)
{
    ry_metric_heading(out, "http_replies_total", "Replies, by status; 0 if the client left first.");
    for (unsigned status = 0; status < RY_HTTP_STATUSES; status++) {
        char name[8];

        snprintf(name, sizeof name, "%u", status);
        if (server->replies[status] || status == 200)
            ry_metric_sample(out, "http_replies_total", "status", name,
                             (double)server->replies[status]);
    }
    ry_metric(out, "open_requests", "Work requests in progress.", (double)server->open_work);
    ry_histogram_write(out, "request_seconds", "Work requests, from the headers to the last byte.",
                       &server->work_seconds);
}

static bool has_offloaded_calls(struct ry_http_server *server)
{
    pthread_mutex_lock(&server->lock);
    bool has_any = server->offloaded > 0;

    pthread_mutex_unlock(&server->lock);
    return has_any;
}

void ry_http_server_stop(struct ry_http_server *server)
{
    if (!server)
        return;
    double deadline = ry_now() + 1; /* For the last refusals to be sent. */

    server->is_draining = server->is_stopping = true;
    ry_ticker_stop(&server->watcher);

    /* libmicrohttpd must not be stopped with a connection suspended. */
    ry_http_watch(server);
    while (has_offloaded_calls(server) || (server->open_calls && ry_now() < deadline))
        ry_sleep(0.005);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    ry_http_watch(server);
    free(server);
}
