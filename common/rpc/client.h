/* client.h: calls to one service. It connects, and reconnects, by itself; it never resends. */
#ifndef RY_RPC_CLIENT_H
#define RY_RPC_CLIENT_H

#include "common/base/code.h"
#include "common/base/error.h"
#include "common/net/address.h"
#include "common/rpc/message.h"

struct ry_rpc_client;

struct ry_rpc_request {
    const char *method; /* As the .proto file names it. */
    const ProtobufCMessage *input;
    double timeout;
    const char *request_id; /* NULL for none. */
};

/* Borrows `token`, which may be NULL. The server need not be there yet. NULL on failure. */
struct ry_rpc_client *ry_rpc_client_new(const ProtobufCServiceDescriptor *service, const char *url,
                                        const char *token, struct ry_error *error);

/* Blocks. Any number of threads may call at once. Returns the reply, in `arena`; or NULL, with
 * `code` and `error` set. */
void *ry_rpc_call(struct ry_rpc_client *client, struct ry_rpc_request request,
                  struct ry_arena *arena, enum ry_code *code, struct ry_error *error);

/* Fails the calls that await a reply, and dials anew. */
void ry_rpc_client_hang_up(struct ry_rpc_client *client);

/* To be called now and then. Hangs up if this host has lost the connection's address, as its calls
 * could only time out. True if it has put an address that still holds in `own`, which may be NULL.
 */
bool ry_rpc_client_follow_address(struct ry_rpc_client *client, struct ry_address *own);

bool ry_rpc_client_is_connected(const struct ry_rpc_client *client);
const char *ry_rpc_client_url(const struct ry_rpc_client *client);

/* No call may be in progress. Accepts NULL. */
void ry_rpc_client_free(struct ry_rpc_client *client);

#endif
