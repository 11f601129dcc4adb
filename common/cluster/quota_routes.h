/* quota_routes.h: /v1/quotas, as calls to the scheduler. */
#ifndef RY_CLUSTER_QUOTA_ROUTES_H
#define RY_CLUSTER_QUOTA_ROUTES_H

#include "common/service/service.h"

void ry_quota_add_routes(struct ry_service *service);

#endif
