/* score_source.h: who scores a job's samples: a cluster's verifiers, or the library in this
 * process. */
#ifndef RY_MANAGER_ROLLOUTS_SCORE_SOURCE_H
#define RY_MANAGER_ROLLOUTS_SCORE_SOURCE_H

#include "common/base/code.h"
#include "common/rows/batch.h"
#include "proto/rollout_manager.pb-c.h"

struct ry_scoring_order {
    const Ry__Scoring *scoring;
    const char *name;
    void (*wake)(void *owner); /* For any thread to call when there are new results. */
    void *owner;
};

/* One thread uses it at a time, and nothing here may wait for long. */
struct ry_scoring_source {
    /* Borrows what the order points to until the close. NULL on failure. */
    void *(*open)(void *context, const struct ry_scoring_order *order, struct ry_error *error);

    /* It may take the batch's memory, and leave it zeroed. */
    bool (*add)(void *state, struct ry_batch *batch, struct ry_error *error);

    /* Appends the lines of the results that are next in order. */
    bool (*collect)(void *state, struct ry_buffer *lines, struct ry_error *error);

    void (*close)(void *state);
    void *context;
};

#endif
