/* lookout.h: what the status page needs of a manager. It serves GET /v1/overview, and answers the
 * scheduler's questions on a thread of its own, so that verifiers' pulls never wait for them. */
#ifndef RY_MANAGER_WATCHING_LOOKOUT_H
#define RY_MANAGER_WATCHING_LOOKOUT_H

#include "rollout-manager/serving/workshop.h"

struct ry_lookout;

/* Borrows the workshop, which is open. NULL on failure. */
struct ry_lookout *ry_lookout_start(struct ry_workshop *workshop, struct ry_error *error);

/* After the last HTTP call, and before the workshop and its score routes close. Accepts NULL. */
void ry_lookout_stop(struct ry_lookout *lookout);

#endif
