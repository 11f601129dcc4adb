/* local_gateway.h: the routes of episodes for a job in this process. They are served on a free port
 * of loopback, behind a token that only this process knows. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_LOCAL_GATEWAY_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_LOCAL_GATEWAY_H

#include "rollout-manager/api/gateway.h"

enum { RY_LOCAL_TOKEN_BYTES = 24 };

struct ry_local_gateway {
    struct ry_url url;
    char token[2 * RY_LOCAL_TOKEN_BYTES + 1];

    /* Private. */
    struct ry_governor governor;
    struct ry_gateway routes;
    struct ry_http_server *server;
};

/* Into one that is zero. It borrows `jobs` and `log` until the close, which is due after a failure
 * too. */
bool ry_local_gateway_open(struct ry_local_gateway *gateway, struct ry_job_table *jobs,
                           const struct ry_log *log, struct ry_error *error);

/* Harmless for one that is zero. */
void ry_local_gateway_close(struct ry_local_gateway *gateway);

#endif
