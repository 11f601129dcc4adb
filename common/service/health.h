/* health.h: GET /health, /ready and /metrics. */
#ifndef RY_SERVICE_HEALTH_H
#define RY_SERVICE_HEALTH_H

#include "common/service/service.h"

void ry_health_add_routes(struct ry_service *service);

#endif
