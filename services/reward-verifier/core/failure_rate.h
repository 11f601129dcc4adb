/* failure_rate.h: how a reward function's or a judge's latest calls went, for health. It never
 * affects a result. Safe from any thread. */
#ifndef RY_VERIFIER_CORE_FAILURE_RATE_H
#define RY_VERIFIER_CORE_FAILURE_RATE_H

#include "reward-verifier/core/facility.h"

#include <pthread.h>

struct ry_failure_rate {
    pthread_mutex_t lock;
    uint64_t failures; /* Since the start. */
    uint64_t window;   /* A bit for each recent call, set if it failed. The newest is the lowest. */
    unsigned calls;    /* In the window. */
    double failed_at;
    struct ry_error last_failure;
};

#define RY_FAILURE_RATE_INIT ((struct ry_failure_rate){.lock = PTHREAD_MUTEX_INITIALIZER})

/* `failure` is NULL for a call that succeeded, and is copied. */
void ry_failure_rate_record(struct ry_failure_rate *rate, const char *failure);

/* Adds to the report's failures. Of several callees, the report keeps the highest rate with its
 * last failure, and the first trouble. */
void ry_failure_rate_report(struct ry_failure_rate *rate, struct ry_facility_report *report);

#endif
