/* placement_routes.h: /v1/plan, /v1/reservations and /v1/inventory, as calls to placement. */
#ifndef RY_CLUSTER_PLACEMENT_ROUTES_H
#define RY_CLUSTER_PLACEMENT_ROUTES_H

#include "common/rpc/client.h"
#include "common/service/service.h"

/* Where placement also listens, for callers in its own process. */
#define RY_INNER_PLACEMENT "inproc://placement"

/* Of a request, an inventory file or a config.json. */
enum { RY_LARGEST_PLAN_INPUT = 8 * 1024 * 1024 };

struct ry_placement_routes;

/* Adds them to the service, which is borrowed. NULL on failure. */
struct ry_placement_routes *ry_placement_routes_new(struct ry_service *service,
                                                    struct ry_error *error);

/* Where placement is now; empty if none is up. Does not block. */
void ry_placement_routes_aim(struct ry_placement_routes *routes, const char *url);

/* After the last HTTP call. Accepts NULL. */
void ry_placement_routes_free(struct ry_placement_routes *routes);

#endif
