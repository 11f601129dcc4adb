/* service.h: what every service has in common: settings, a log, REST with health and metrics,
 * membership of the cluster under a quota, and a clean end. A kind adds its own work by hooks. */
#ifndef RY_SERVICE_SERVICE_H
#define RY_SERVICE_SERVICE_H

#include "common/http/server.h"
#include "common/rpc/server.h"
#include "common/service/disk_monitor.h"
#include "common/service/settings.h"

/* Where the scheduler also listens, for the services in its own process. */
#define RY_INNER_SCHEDULER "inproc://scheduler"
#define RY_INNER_NOTICES "inproc://notices"

struct ry_service;

/* Only `start` and `stop` are required. The others are called from several threads at once. */
struct ry_service_type {
    enum ry_kind kind;
    const char *summary;
    const char *example;
    const struct ry_own_settings *settings;
    unsigned http_port;
    unsigned rpc_port;       /* 0 if it takes no calls from other services. */
    bool hosts_scheduler;    /* It reaches the scheduler within its own process. */
    bool works_alone;        /* It misses a scheduler only if one was named, or has answered. */
    bool takes_shared_quota; /* In a process with other kinds, it gets the quota that names no kind.
                              */
    bool shows_cluster; /* Its /health describes every service, and it serves / and /v1/quotas. */
    bool locks_data;
    const char *space_advice; /* How to make room in its data directory; NULL if it holds little. */

    /* Adds its routes, and starts its own threads. Returns its state, or NULL. */
    void *(*start)(struct ry_service *service, struct ry_error *error);

    /* At the start, and after every heartbeat. Never two at once. */
    void (*assign)(void *state, const Ry__Assignment *assignment);

    /* Sets the backlog and the items done. What else it tells is in `arena`. */
    void (*measure)(void *state, Ry__Usage *usage, struct ry_arena *arena);

    /* Why it cannot serve work now, as static text; NULL if it can. */
    const char *(*obstacle)(void *state);

    void (*write_metrics)(void *state, struct ry_buffer *out);

    /* Stops taking work from other services, and finishes what it holds. */
    void (*drain)(void *state);

    /* After the last HTTP call and heartbeat. Frees the state. */
    void (*stop)(void *state);
};

/* A kind reads these, and sets only `rpc_port`. */
struct ry_service {
    const struct ry_service_type *type;
    struct ry_settings settings; /* With the id filled in. */
    bool is_embedded;            /* It shares the process with the other kinds. */
    bool serves_http;
    atomic_bool is_draining;
    struct ry_url rpc_url;
    unsigned rpc_port; /* What `rpc_url` was bound to. */
    int data_lock;
    struct ry_disk_monitor *disk; /* NULL without a data directory of its own. */
    const struct ry_tls *tls;     /* NULL for none. */
    struct ry_log log;
    struct ry_governor governor;
    struct ry_http_server *http;
    struct ry_member *member;
    void *state;
    struct ry_arena arena;
};

/* For the kind's own RPC server; it adds the protobuf service, the size limit and the threads. */
struct ry_rpc_server_config ry_service_rpc_config(struct ry_service *service);

/* All of a service's `main`. */
int ry_service_main(const struct ry_service_type *type, int argc, char **argv);

/* Runs one service, or several in one process, until SIGTERM or SIGINT. They drain in the order
 * given. Of several, the first serves HTTP. Returns the exit status. */
int ry_services_run(const struct ry_service_type *const *types, const struct ry_settings *settings,
                    size_t count);

#endif
