/* history.h: a manager's scoring over the last quarter of an hour, so that a page which has just
 * been opened can draw it. It has no lock or clock. */
#ifndef RY_MANAGER_API_HISTORY_H
#define RY_MANAGER_API_HISTORY_H

#include "common/scoring/dispatcher.h"

#include <jansson.h>

enum { RY_HISTORY_PERIOD = 2, RY_HISTORY_MOMENTS = 15 * 60 / RY_HISTORY_PERIOD };

struct ry_moment {
    double at;
    struct ry_dispatcher_load load;
};

/* Zero is empty. */
struct ry_history {
    struct ry_moment ring[RY_HISTORY_MOMENTS];
    uint64_t count; /* Ever kept. */
};

/* Keeps it, if a period has passed since the last. */
void ry_history_offer(struct ry_history *history, const struct ry_moment *now);

/* A new reference to the overview's "scoring", or NULL. */
json_t *ry_history_json(const struct ry_history *history, const struct ry_moment *now);

#endif
