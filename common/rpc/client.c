#include "common/rpc/client.h"

#include "common/base/clock.h"
#include "common/rpc/socket.h"
#include "common/rpc/tls_engine.h"
#include "proto/rpc.pb-c.h"

#include <arpa/inet.h>
#include <math.h>
#include <nng/protocol/reqrep0/req.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* After this, a connection is given up and dialled anew. One to a host that has vanished would stay
 * open for a quarter of an hour, and nng 1.5 may never redial: see ry_socket_close. */
static const double LONGEST_SILENCE = 5;

/* TCP tries an unanswered dial ever more seldom, so after a long partition it could be a minute
 * late. This leaves time for a name server that is slow. */
static const double LONGEST_DIAL = 8;

static const double WAIT_FOR_CONNECTION = 0.5;

struct ry_rpc_client {
    const ProtobufCServiceDescriptor *service;
    struct ry_url url;
    const char *token;
    nng_socket socket;
    atomic_uint pipe;         /* 0 while not connected. */
    _Atomic double redial_at; /* If nothing is heard until then. */
    nng_dialer dialer;
    pthread_mutex_t redialling;
};

static void on_pipe(nng_pipe pipe, nng_pipe_ev event, void *opaque)
{
    struct ry_rpc_client *client = opaque;
    unsigned id = pipe.id;

    if (event == NNG_PIPE_EV_REM_POST) {
        atomic_compare_exchange_strong(&client->pipe, &id, 0);
        return;
    }
    client->redial_at = ry_now() + LONGEST_SILENCE;
    client->pipe = id;
}

struct ry_rpc_client *ry_rpc_client_new(const ProtobufCServiceDescriptor *service, const char *url,
                                        const char *token, struct ry_error *error)
{
    struct ry_rpc_client *client = ry_allocate(sizeof *client, error);

    if (!client)
        return NULL;
    client->service = service;
    client->token = token;
    client->redial_at = ry_now() + LONGEST_DIAL;
    pthread_mutex_init(&client->redialling, NULL);
    snprintf(client->url.text, sizeof client->url.text, "%s", url);
    if (ry_socket_check(nng_req0_open(&client->socket), url, error)) {
        nng_socket_set_ms(client->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
        nng_pipe_notify(client->socket, NNG_PIPE_EV_ADD_PRE, on_pipe, client);
        nng_pipe_notify(client->socket, NNG_PIPE_EV_REM_POST, on_pipe, client);
        if (ry_socket_dial(client->socket, url, RY_MAX_MESSAGE_SIZE, &client->dialer, error))
            return client;
    }
    ry_rpc_client_free(client);
    return NULL;
}

static nng_msg *seal_request(const struct ry_rpc_client *client, struct ry_rpc_request request)
{
    Ry__Request envelope = RY__REQUEST__INIT;
    char method[128];

    snprintf(method, sizeof method, "%s/%s", client->service->name, request.method);
    envelope.method = method;
    envelope.request_id = ry_message_text(request.request_id ? request.request_id : "");
    envelope.timeout_ms = (uint32_t)(request.timeout * 1000);
    envelope.credential = ry_message_bytes(ry_str_of(client->token ? client->token : ""));
    return ry_message_seal(&envelope.base, request.input);
}

static int await(void (*start)(nng_ctx, nng_aio *), nng_ctx context, nng_aio *aio, double deadline)
{
    nng_aio_set_timeout(aio, (nng_duration)fmax(1, (deadline - ry_now()) * 1000));
    start(context, aio);
    nng_aio_wait(aio);
    return nng_aio_result(aio);
}

/* Takes `*message`, and on success puts the reply in its place. */
static int exchange(struct ry_rpc_client *client, nng_msg **message, double deadline)
{
    nng_ctx context = NNG_CTX_INITIALIZER;
    nng_aio *aio = NULL;
    int result = nng_aio_alloc(&aio, NULL, NULL);

    if (!result && !(result = nng_ctx_open(&context, client->socket))) {
        do {
            nng_aio_set_msg(aio, *message);
            result =
                await(nng_ctx_send, context, aio, fmin(deadline, ry_now() + WAIT_FOR_CONNECTION));
        } while (result == NNG_ETIMEDOUT && client->pipe && ry_now() < deadline &&
                 ry_now() < client->redial_at);
    }
    if (result)
        nng_msg_free(*message);
    else if (!(result = await(nng_ctx_recv, context, aio, deadline)))
        *message = nng_aio_get_msg(aio);
    nng_ctx_close(context);
    nng_aio_free(aio);
    return result;
}

/* Needs `redialling`. */
static void redial(struct ry_rpc_client *client)
{
    struct ry_error ignored;

    nng_dialer_close(client->dialer);
    client->pipe = 0;
    client->redial_at = ry_now() + LONGEST_DIAL;
    ry_socket_dial(client->socket, client->url.text, RY_MAX_MESSAGE_SIZE, &client->dialer,
                   &ignored);
}

static void redial_if_silent(struct ry_rpc_client *client)
{
    pthread_mutex_lock(&client->redialling);
    if (ry_now() > client->redial_at)
        redial(client);
    pthread_mutex_unlock(&client->redialling);
}

void ry_rpc_client_hang_up(struct ry_rpc_client *client)
{
    pthread_mutex_lock(&client->redialling);
    redial(client);
    pthread_mutex_unlock(&client->redialling);
}

static bool read_own_end(const struct ry_rpc_client *client, struct ry_address *end)
{
    nng_sockaddr address;

    if (nng_pipe_get_addr((nng_pipe){client->pipe}, NNG_OPT_LOCADDR, &address) != 0)
        return false;
    if (address.s_family == NNG_AF_INET)
        return inet_ntop(AF_INET, &address.s_in.sa_addr, end->host, sizeof end->host);
    return address.s_family == NNG_AF_INET6 &&
           inet_ntop(AF_INET6, address.s_in6.sa_addr, end->host, sizeof end->host);
}

bool ry_rpc_client_follow_address(struct ry_rpc_client *client, struct ry_address *own)
{
    struct ry_address end = {0};

    if (!read_own_end(client, &end))
        return false;
    if (ry_address_is_gone(&end)) {
        ry_rpc_client_hang_up(client);
        return false;
    }
    if (own)
        *own = end;
    return true;
}

static enum ry_code explain(struct ry_rpc_client *client, int result, double timeout,
                            struct ry_error *error)
{
    bool was_connected = client->pipe != 0;
    struct ry_error reason;

    redial_if_silent(client);
    if (result != NNG_ETIMEDOUT)
        return ry_refuse(error, RY_UNAVAILABLE, "%s: %s", client->url.text, nng_strerror(result));
    if (!was_connected && ry_tls_engine_last_failure(client->url.text, &reason))
        return ry_refuse(error, RY_UNAVAILABLE, "the TLS handshake with %s failed: %s",
                         client->url.text, reason.message);
    if (!was_connected)
        return ry_refuse(error, RY_UNAVAILABLE, "nothing answers at %s", client->url.text);
    return ry_refuse(error, RY_DEADLINE_EXCEEDED, "%s did not answer within %g s", client->url.text,
                     timeout);
}

static enum ry_code call(struct ry_rpc_client *client, struct ry_rpc_request request,
                         struct ry_arena *arena, void **reply, struct ry_error *error)
{
    const ProtobufCMethodDescriptor *method =
        protobuf_c_service_descriptor_get_method_by_name(client->service, request.method);

    if (!method || method->input != request.input->descriptor)
        return ry_refuse(error, RY_INTERNAL, "%s has no method %s that takes %s",
                         client->service->name, request.method, request.input->descriptor->name);
    nng_msg *message = seal_request(client, request);

    if (!message)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    int result = exchange(client, &message, ry_now() + request.timeout);

    if (result)
        return explain(client, result, request.timeout, error);
    client->redial_at = ry_now() + LONGEST_SILENCE;
    const Ry__Response *response =
        ry_message_unpack(&ry__response__descriptor, ry_message_body(message), arena);

    nng_msg_free(message);
    if (response && response->code)
        return ry_refuse(error, ry_code_of(response->code), "%s", response->message);
    if (response)
        *reply = ry_message_unpack_reply(method->output, ry_bytes_text(response->payload), arena);
    return *reply ? RY_OK
                  : ry_refuse(error, RY_INTERNAL, "%s did not reply with a valid %s",
                              client->url.text, method->output->name);
}

void *ry_rpc_call(struct ry_rpc_client *client, struct ry_rpc_request request,
                  struct ry_arena *arena, enum ry_code *code, struct ry_error *error)
{
    void *reply = NULL;

    *code = call(client, request, arena, &reply, error);
    return reply;
}

bool ry_rpc_client_is_connected(const struct ry_rpc_client *client)
{
    return client->pipe != 0;
}

const char *ry_rpc_client_url(const struct ry_rpc_client *client)
{
    return client->url.text;
}

void ry_rpc_client_free(struct ry_rpc_client *client)
{
    if (client)
        ry_socket_close(client->socket, client);
}
