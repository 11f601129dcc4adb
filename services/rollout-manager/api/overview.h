/* overview.h: what the status page needs of a manager. It serves GET /v1/overview, and answers the
 * scheduler's questions on a thread of its own, so that verifiers' pulls never wait for them. */
#ifndef RY_MANAGER_API_OVERVIEW_H
#define RY_MANAGER_API_OVERVIEW_H

#include "rollout-manager/api/manager.h"

struct ry_overview;

/* Borrows the manager, which is open. NULL on failure. */
struct ry_overview *ry_overview_start(struct ry_manager *manager, struct ry_error *error);

/* After the last HTTP call, and before the manager and its score routes close. Accepts NULL. */
void ry_overview_stop(struct ry_overview *overview);

#endif
