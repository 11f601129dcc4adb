/* connection.h: what the files of the HTTP server share. Nothing else includes it. */
#ifndef RY_HTTP_CONNECTION_H
#define RY_HTTP_CONNECTION_H

#include "common/base/list.h"
#include "common/base/thread.h"
#include "common/http/server.h"
#include "common/telemetry/metrics.h"

#include <microhttpd.h>
#include <poll.h>

enum { RY_HTTP_MOST_TABLES = 32, RY_HTTP_MOST_LINGERING = 256, RY_HTTP_STATUSES = 600 };

/* How long a connection is kept between requests, or for a client that does not read its reply. */
enum { RY_HTTP_IDLE_SECONDS = 300 };

enum ry_http_phase {
    RY_AWAITS_FIRST_REQUEST,
    RY_AWAITS_BODY,
    RY_IS_ANSWERING,
    RY_AWAITS_NEXT_REQUEST,
    RY_IS_CUT, /* We have written to the socket behind libmicrohttpd's back. */
};

struct ry_http_connection {
    struct ry_http_call call;
    struct ry_http_server *server;
    struct MHD_Connection *mhd;
    int fd;
    gnutls_session_t session; /* NULL for plain HTTP. */
    bool speaks_tls;
    bool is_certified;

    /* Of the current call. */
    const struct ry_http_route *route;
    const char *path;
    char allowed_methods[64];
    double started;
    uint64_t received;
    uint64_t received_at_renewal;
    size_t streamed; /* How much of `call.reply` has been handed over. */
    bool has_responded;
    bool is_reply_whole;

    /* Under the server's lock. */
    struct ry_link link;
    enum ry_http_phase phase;
    double phase_since;
    bool is_suspended;
    bool is_woken;
    bool is_offloaded;
};

struct ry_http_server {
    struct ry_http_config config;
    struct {
        const struct ry_http_route *routes;
        void *context;
    } tables[RY_HTTP_MOST_TABLES];
    size_t table_count;
    struct MHD_Daemon *daemon;
    struct ry_ticker watcher;

    atomic_bool is_draining;
    atomic_bool is_stopping;
    atomic_size_t open_calls;
    atomic_size_t open_work;
    atomic_uint_least64_t next_id;
    atomic_uint_least64_t replies[RY_HTTP_STATUSES];
    struct ry_histogram work_seconds;

    pthread_mutex_t lock;
    struct ry_link connections;
    double checked_at;
    unsigned offloaded;
    struct pollfd lingering[RY_HTTP_MOST_LINGERING];
    double linger_until[RY_HTTP_MOST_LINGERING];
    size_t lingering_count;
};

static inline struct ry_http_connection *ry_http_connection_of(const struct ry_http_call *call)
{
    return RY_OWNER(call, struct ry_http_connection, call);
}

static inline void ry_http_respond(struct ry_http_connection *connection)
{
    connection->call.is_on_own_thread = connection->call.may_block;
    connection->call.may_block = false;
    connection->has_responded = true;
    connection->is_reply_whole = connection->route->respond(&connection->call);
}

/* admit.c: finds the call's route and begins it, or refuses. */
void ry_http_admit(struct ry_http_connection *connection);

/* Refuses if a body of `size` is past the call's limit. */
void ry_http_check_size(struct ry_http_call *call, uint64_t size);

/* token.c: after the route is found. Where the server has no token, any is right. */
enum ry_http_token { RY_TOKEN_MISSING, RY_TOKEN_WRONG, RY_TOKEN_RIGHT };
enum ry_http_token ry_http_check_token(const struct ry_http_connection *connection);

/* https.c */
void ry_https_begin(struct ry_http_connection *connection);

/* True, too, where no certificate is required. */
bool ry_https_check_caller(struct ry_http_connection *connection, struct ry_error *error);

/* reply.c */

/* Takes `response`, which may be NULL. */
enum MHD_Result ry_http_send(struct ry_http_connection *connection, struct MHD_Response *response);

/* libmicrohttpd cannot reply in the middle of a request, so this writes to the socket itself. With
 * HTTPS, only the connection's own thread may. */
void ry_http_send_raw(const struct ry_http_connection *connection, unsigned status,
                      unsigned retry_after, struct ry_str body);

/* watch.c: who waits for whom, and for how long. */
void ry_http_track(void *server, struct MHD_Connection *mhd, void **connection,
                   enum MHD_ConnectionNotificationCode event);

/* Also restarts the phase's clock. False if the connection has been cut. */
bool ry_http_enter(struct ry_http_connection *connection, enum ry_http_phase phase);

/* Stops serving the connection until a wake. False if one came first, or the server is stopping. */
bool ry_http_suspend(struct ry_http_connection *connection);

/* Runs the route's `respond` on a thread of its own. False if there are too many already. */
bool ry_http_offload(struct ry_http_connection *connection);

/* Goes on reading from a client that was refused while it was sending. If the socket were simply
 * closed, the client would see a reset and not the reply. */
void ry_http_linger(struct ry_http_connection *connection);

/* The watcher's step. */
void ry_http_watch(void *server);

#endif
