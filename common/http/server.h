/* server.h: REST over libmicrohttpd, with the token, size and time limits that every route needs.
 */
#ifndef RY_HTTP_SERVER_H
#define RY_HTTP_SERVER_H

#include "common/http/call.h"
#include "common/net/address.h"
#include "common/net/tls.h"
#include "common/os/governor.h"
#include "common/telemetry/log.h"

struct ry_http_server;

/* Everything is borrowed until the stop. */
struct ry_http_config {
    const char *token; /* NULL to admit anyone. */
    double client_timeout;
    const struct ry_log *log;
    struct ry_governor *governor;
    const struct ry_tls *tls;  /* NULL for plain HTTP. */
    bool requires_certificate; /* Of callers, except on public routes. */
};

/* NULL on failure. */
struct ry_http_server *ry_http_server_new(const struct ry_http_config *config,
                                          struct ry_error *error);

/* Before the start. `routes` is borrowed until the stop, and ends with a NULL method. */
void ry_http_server_add(struct ry_http_server *server, const struct ry_http_route *routes,
                        void *context);

/* Port 0 in `address` is replaced by the one that was bound. */
bool ry_http_server_start(struct ry_http_server *server, struct ry_address *address,
                          struct ry_error *error);

/* Refuses new work from now on. Returns how many calls have not ended after `timeout`. */
size_t ry_http_server_drain(struct ry_http_server *server, double timeout);

void ry_http_server_write_metrics(struct ry_http_server *server, struct ry_buffer *out);

/* Ends every call, and frees the server. Accepts NULL. */
void ry_http_server_stop(struct ry_http_server *server);

#endif
