#include "common/rpc/server.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/thread.h"
#include "common/base/values.h"
#include "common/net/credential.h"
#include "common/rpc/socket.h"
#include "proto/rpc.pb-c.h"

#include <nng/protocol/reqrep0/rep.h>
#include <stdlib.h>

enum { MOST_THREADS = 8, SEND_TIMEOUT_MS = 30000, LONGEST_ID = 128 };

/* One nng context. There are as many as there have been unanswered calls at once. */
struct ry_rpc_call {
    struct ry_rpc_server *server;
    struct ry_rpc_call *older;
    struct ry_link idle;
    nng_ctx context;
    nng_aio *receiving;
    nng_aio *sending;
    struct ry_arena arena;
    uint32_t peer;
    double deadline;
    const char *request_id;
};

struct ry_rpc_server {
    struct ry_rpc_server_config config;
    nng_socket socket;
    unsigned port;
    pthread_t threads[MOST_THREADS];
    unsigned thread_count;

    pthread_mutex_t lock;
    struct ry_rpc_call *newest;
    struct ry_link idle;
    atomic_bool is_stopping;
    pthread_mutex_t notifying; /* So that no on_disconnect runs after the stop. */
};

static void retire(struct ry_rpc_call *call)
{
    pthread_mutex_lock(&call->server->lock);
    ry_list_append(&call->server->idle, &call->idle);
    pthread_mutex_unlock(&call->server->lock);
}

static void on_sent(void *opaque)
{
    struct ry_rpc_call *call = opaque;

    if (nng_aio_result(call->sending) != 0)
        nng_msg_free(nng_aio_get_msg(call->sending));
    retire(call);
}

static void free_call(struct ry_rpc_call *call)
{
    nng_aio_free(call->sending); /* Waits for on_sent. */
    nng_aio_free(call->receiving);
    ry_arena_free(&call->arena);
    free(call);
}

static struct ry_rpc_call *new_call(struct ry_rpc_server *server)
{
    struct ry_rpc_call *call = calloc(1, sizeof *call);

    if (!call)
        return NULL;
    call->server = server;
    if (nng_aio_alloc(&call->receiving, NULL, NULL) ||
        nng_aio_alloc(&call->sending, on_sent, call) ||
        nng_ctx_open(&call->context, server->socket)) {
        free_call(call);
        return NULL;
    }
    pthread_mutex_lock(&server->lock);
    call->older = server->newest;
    server->newest = call;
    pthread_mutex_unlock(&server->lock);
    return call;
}

static struct ry_rpc_call *take_call(struct ry_rpc_server *server)
{
    pthread_mutex_lock(&server->lock);
    struct ry_link *idle = ry_list_take(&server->idle);

    pthread_mutex_unlock(&server->lock);
    return idle ? RY_OWNER(idle, struct ry_rpc_call, idle) : new_call(server);
}

static void answer(struct ry_rpc_call *call, enum ry_code code, const char *message,
                   const ProtobufCMessage *reply)
{
    Ry__Response response = RY__RESPONSE__INIT;

    response.code = code;
    response.message = ry_message_text(message);
    nng_msg *sealed = ry_message_seal(&response.base, reply);

    ry_arena_reset(&call->arena);
    if (!sealed) {
        retire(call); /* The caller's deadline will tell it. */
        return;
    }
    nng_aio_set_timeout(call->sending, SEND_TIMEOUT_MS);
    nng_aio_set_msg(call->sending, sealed);
    nng_ctx_send(call->context, call->sending);
}

void ry_rpc_refuse(struct ry_rpc_call *call, enum ry_code code, const char *message)
{
    RY_LOG(call->server->config.log, code == RY_UNAVAILABLE ? RY_DEBUG : RY_WARNING,
           "refused a call", ry_log_text("request_id", call->request_id),
           ry_log_text("reason", message));
    answer(call, code, message, NULL);
}

void ry_rpc_reply(struct ry_rpc_call *call, const ProtobufCMessage *reply)
{
    if (call->arena.failed)
        ry_rpc_refuse(call, RY_INTERNAL, "out of memory");
    else
        answer(call, RY_OK, "", reply);
}

static void reply_as_closure(const ProtobufCMessage *reply, void *call)
{
    ry_rpc_reply(call, reply);
}

static const ProtobufCMethodDescriptor *find_method(const ProtobufCServiceDescriptor *service,
                                                    const char *name)
{
    size_t prefix = strlen(service->name);

    if (strncmp(name, service->name, prefix) != 0 || name[prefix] != '/')
        return NULL;
    return protobuf_c_service_descriptor_get_method_by_name(service, name + prefix + 1);
}

static enum ry_code open_request(struct ry_rpc_call *call, struct ry_str bytes,
                                 const ProtobufCMethodDescriptor **method,
                                 const ProtobufCMessage **input, struct ry_error *error)
{
    const struct ry_rpc_server_config *config = &call->server->config;

    if (bytes.size > config->max_request)
        return ry_refuse(error, RY_OUT_OF_RANGE, "the request is larger than the limit of %s",
                         ry_size_words((double)config->max_request).text);
    const Ry__Request *request = ry_message_unpack(&ry__request__descriptor, bytes, &call->arena);

    if (!request)
        return ry_refuse(error, RY_INVALID_ARGUMENT, "the message is not a valid ry.Request");
    if (ry_is_visible_word(request->request_id, LONGEST_ID))
        call->request_id = request->request_id;
    call->deadline = ry_now() + (request->timeout_ms ? request->timeout_ms : SEND_TIMEOUT_MS) / 1e3;
    if (!ry_token_admits(config->token, ry_bytes_text(request->credential)))
        return ry_refuse(error, RY_UNAUTHENTICATED,
                         "the token is %s; give every service the same ROLLYARD_TOKEN",
                         request->credential.len ? "wrong" : "missing");
    *method = find_method(config->service->descriptor, request->method);
    if (!*method)
        return ry_refuse(error, RY_UNIMPLEMENTED, "this port serves %s, which has no method %.100s",
                         config->service->descriptor->name, request->method);
    *input = ry_message_unpack((*method)->input, ry_bytes_text(request->payload), &call->arena);
    return *input ? RY_OK
                  : ry_refuse(error, RY_INVALID_ARGUMENT, "the payload is not a valid %s",
                              (*method)->input->name);
}

static void handle(struct ry_rpc_call *call, nng_msg *message)
{
    ProtobufCService *service = call->server->config.service;
    const ProtobufCMethodDescriptor *method = NULL;
    const ProtobufCMessage *input = NULL;
    struct ry_error error;

    call->peer = (uint32_t)nng_pipe_id(nng_msg_get_pipe(message));
    call->request_id = "";
    enum ry_code code = open_request(call, ry_message_body(message), &method, &input, &error);

    nng_msg_free(message);
    if (code)
        ry_rpc_refuse(call, code, error.message);
    else
        service->invoke(service, (unsigned)(method - service->descriptor->methods), input,
                        reply_as_closure, call);
}

static void *serve(void *opaque)
{
    struct ry_rpc_server *server = opaque;

    for (;;) {
        struct ry_rpc_call *call = take_call(server);

        /* Checked after the call is listed, so that a stop either sees it or is seen. */
        if (server->is_stopping)
            return NULL;
        if (!call) {
            ry_sleep(0.01);
            continue;
        }
        nng_ctx_recv(call->context, call->receiving);
        nng_aio_wait(call->receiving);
        if (nng_aio_result(call->receiving))
            retire(call);
        else
            handle(call, nng_aio_get_msg(call->receiving));
        ry_governor_charge(server->config.governor);
    }
}

static void on_pipe_removed(nng_pipe pipe, nng_pipe_ev event, void *opaque)
{
    struct ry_rpc_server *server = opaque;

    (void)event;
    pthread_mutex_lock(&server->notifying);
    if (server->config.on_disconnect && !server->is_stopping)
        server->config.on_disconnect(server->config.service, (uint32_t)nng_pipe_id(pipe));
    pthread_mutex_unlock(&server->notifying);
}

static bool open_server(struct ry_rpc_server *server, struct ry_error *error)
{
    const struct ry_rpc_server_config *config = &server->config;

    /* Up to this size, a request that is too large can still be told so. */
    size_t hard_limit = 2 * config->max_request;

    if (!ry_socket_check(nng_rep0_open(&server->socket), config->url, error))
        return false;
    nng_pipe_notify(server->socket, NNG_PIPE_EV_REM_POST, on_pipe_removed, server);
    if (!ry_socket_listen(server->socket, config->url, hard_limit, &server->port, error) ||
        (config->inner_url &&
         !ry_socket_listen(server->socket, config->inner_url, hard_limit, NULL, error)))
        return false;
    for (; server->thread_count < ry_min(config->threads, MOST_THREADS); server->thread_count++)
        if (!ry_thread_start(&server->threads[server->thread_count], serve, server, error))
            return false;
    return true;
}

struct ry_rpc_server *ry_rpc_server_start(const struct ry_rpc_server_config *config,
                                          struct ry_error *error)
{
    struct ry_rpc_server *server = ry_allocate(sizeof *server, error);

    if (!server)
        return NULL;
    server->config = *config;
    pthread_mutex_init(&server->lock, NULL);
    pthread_mutex_init(&server->notifying, NULL);
    ry_link_init(&server->idle);
    if (open_server(server, error))
        return server;
    ry_rpc_server_stop(server);
    return NULL;
}

unsigned ry_rpc_server_port(const struct ry_rpc_server *server)
{
    return server->port;
}

void ry_rpc_server_stop(struct ry_rpc_server *server)
{
    if (!server)
        return;
    pthread_mutex_lock(&server->notifying);
    server->is_stopping = true;
    pthread_mutex_unlock(&server->notifying);
    pthread_mutex_lock(&server->lock);
    struct ry_rpc_call *newest = server->newest;

    pthread_mutex_unlock(&server->lock);

    for (struct ry_rpc_call *call = newest; call; call = call->older)
        nng_aio_stop(call->receiving);
    for (unsigned i = 0; i < server->thread_count; i++)
        pthread_join(server->threads[i], NULL);
    for (struct ry_rpc_call *call = server->newest; call; call = call->older)
        nng_aio_stop(call->sending);
    for (struct ry_rpc_call *call; (call = server->newest);) {
        server->newest = call->older;
        free_call(call);
    }
    ry_socket_close(server->socket, server);
}

uint32_t ry_rpc_peer(const struct ry_rpc_call *call)
{
    return call->peer;
}

double ry_rpc_deadline(const struct ry_rpc_call *call)
{
    return call->deadline;
}

const char *ry_rpc_request_id(const struct ry_rpc_call *call)
{
    return call->request_id;
}

struct ry_arena *ry_rpc_arena(struct ry_rpc_call *call)
{
    return &call->arena;
}
