/* relay.h: GET /v1/overview and POST /v1/try, as calls to a manager, for the status page. They cost
 * nothing while no page is open. */
#ifndef RY_SCHEDULER_RELAY_H
#define RY_SCHEDULER_RELAY_H

#include "common/service/service.h"

void ry_relay_add_routes(struct ry_service *service);

#endif
