/* server.h: serves a protobuf-c service over nng's request/reply.
 *
 * A handler gets the call as its `closure_data`, and answers it exactly once, then or later and
 * from any thread: through its closure, ry_rpc_reply or ry_rpc_refuse. Its request is valid until
 * it answers. Handlers run on the server's own threads, so they may block. */
#ifndef RY_RPC_SERVER_H
#define RY_RPC_SERVER_H

#include "common/base/code.h"
#include "common/base/error.h"
#include "common/os/governor.h"
#include "common/rpc/message.h"
#include "common/telemetry/log.h"

struct ry_rpc_server;
struct ry_rpc_call;

/* Everything is borrowed until the stop. */
struct ry_rpc_server_config {
    const char *url;
    const char *inner_url; /* A second, inproc:// address; NULL for none. */
    const char *token;     /* NULL to admit anyone. */
    size_t max_request;
    unsigned threads;
    const struct ry_log *log;
    struct ry_governor *governor;
    ProtobufCService *service;
    void (*on_disconnect)(ProtobufCService *service, uint32_t peer); /* May be NULL. */
};

/* NULL on failure. */
struct ry_rpc_server *ry_rpc_server_start(const struct ry_rpc_server_config *config,
                                          struct ry_error *error);

/* 0 over inproc://. */
unsigned ry_rpc_server_port(const struct ry_rpc_server *server);

/* Every call that a handler kept must have been answered. Accepts NULL. */
void ry_rpc_server_stop(struct ry_rpc_server *server);

/* The caller's connection: never 0, and not reused. */
uint32_t ry_rpc_peer(const struct ry_rpc_call *call);

double ry_rpc_deadline(const struct ry_rpc_call *call);
const char *ry_rpc_request_id(const struct ry_rpc_call *call);

/* For building the reply. It lasts until the answer. */
struct ry_arena *ry_rpc_arena(struct ry_rpc_call *call);

/* Neither blocks. If the call's arena has failed, the caller is told that instead. */
void ry_rpc_reply(struct ry_rpc_call *call, const ProtobufCMessage *reply);
void ry_rpc_refuse(struct ry_rpc_call *call, enum ry_code code, const char *message);

#endif
