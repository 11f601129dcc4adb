/* gateway.h: the routes of episodes: leases, agents' turns, and their ends. The manager serves
 * them, and so does `rollyard rollout --agent` for its one job. */
#ifndef RY_MANAGER_API_GATEWAY_H
#define RY_MANAGER_API_GATEWAY_H

#include "common/http/server.h"
#include "rollout-manager/jobs/job_table.h"

enum { RY_GATEWAY_SECRET_BYTES = 32 };

/* The caller keeps it, and the table, until the server has stopped. */
struct ry_gateway {
    struct ry_job_table *rollouts;
    bool is_https;
    unsigned char secret[RY_GATEWAY_SECRET_BYTES]; /* From which the episodes' keys come. */
};

/* Adds the routes, once the first two members are set. The secret is kept in `directory`, so that
 * keys outlive the process, unless that is NULL. */
bool ry_gateway_open(struct ry_gateway *gateway, struct ry_http_server *server,
                     const char *directory, struct ry_error *error);

#endif
