/* facilities.h: the facilities that an operator asked for. Safe from any thread. */
#ifndef RY_VERIFIER_CORE_FACILITIES_H
#define RY_VERIFIER_CORE_FACILITIES_H

#include "reward-verifier/core/facility.h"
#include "reward-verifier/workers/semaphore.h"
#include "reward-verifier/workers/thread_pool.h"

struct ry_facility {
    const struct ry_facility_type *type;
    void *state; /* NULL if it is off. */
    struct ry_semaphore semaphore;
    struct ry_thread_pool thread_pool;
};

struct ry_facilities {
    struct ry_facility_settings settings;
    struct ry_facility of[RY_LANE_COUNT];
    unsigned lanes; /* Those that have one. */
    const struct ry_scorer *scorers;
    size_t scorer_count;
    bool are_in_a_cluster; /* Then another verifier may have one that is off here. */
};

/* registry.c defines this list, which ends with NULL. */
extern const struct ry_facility_type *const ry_facility_types[];

/* Borrows the settings' text. The judge's type is passed in, and may be NULL, as only it needs a
 * network library. NULL on failure. */
struct ry_facilities *ry_facilities_start(const struct ry_facility_settings *settings,
                                          const struct ry_facility_type *judge,
                                          struct ry_allowance allowance, struct ry_error *error);

void ry_facilities_resize(struct ry_facilities *facilities, struct ry_allowance allowance);

/* Runs it on the lane's thread pool, for callers that have no threads of their own for the lane. */
void ry_facilities_add_task(struct ry_facilities *facilities, enum ry_lane lane,
                            struct ry_task *task);

/* Tells them that quick rows are coming in. */
void ry_facilities_give_way(struct ry_facilities *facilities);

/* Zeros for a lane that has none. */
struct ry_facility_report ry_facilities_report(const struct ry_facilities *facilities,
                                               enum ry_lane lane);

double ry_facilities_child_seconds(const struct ry_facilities *facilities);

/* After the last row. Accepts NULL. */
void ry_facilities_stop(struct ry_facilities *facilities);

/* NULL if it is off. Accepts NULL. */
static inline void *ry_facility_state(const struct ry_facilities *facilities, enum ry_lane lane)
{
    return facilities ? facilities->of[lane].state : NULL;
}

#endif
