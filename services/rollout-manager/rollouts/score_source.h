/* score_source.h: who scores a job's samples: a cluster's verifiers, or the library in this
 * process. */
#ifndef RY_MANAGER_ROLLOUTS_SCORE_SOURCE_H
#define RY_MANAGER_ROLLOUTS_SCORE_SOURCE_H

#include "common/base/blob.h"
#include "common/base/code.h"
#include "common/rows/row.h"
#include "proto/rollout_manager.pb-c.h"

struct ry_scoring_order {
    const Ry__Scoring *scoring;
    const char *name;
    void (*wake)(void *owner); /* For any thread to call when there are new results. */
    void *owner;
};

/* One thread makes all the calls for a state, and none of them waits for a slow row. Different
 * states may be used at the same time. */
struct ry_scoring_source {
    /* Borrows what the order points to until the close. NULL on failure. */
    void *(*open)(void *context, const struct ry_scoring_order *order, struct ry_error *error);

    /* Queues a row: the members of two JSON objects. `own` (response, tool_calls, prompt_ending) is
     * copied. `shared` (prompt, ground_truth, tools, scorer, data_source, extra_info, options) is
     * the same blob for all samples of a prompt, and is retained while it is needed. */
    bool (*add)(void *state, uint64_t ticket, struct ry_str own, struct ry_blob *shared,
                struct ry_error *error);

    /* Starts what has been added, and hands over every result that is ready, in any order. A result
     * is borrowed for the call, and an error's reason names no line. */
    bool (*collect)(void *state,
                    void (*take)(void *owner, uint64_t ticket, const struct ry_result *result),
                    void *owner, struct ry_error *error);

    /* For how long rows have been waiting with no verifier at work for them. 0 while any is being
     * scored, or while they only wait behind other work at a live verifier. */
    double (*unattended_seconds)(void *state);

    /* There is no wake after it. */
    void (*close)(void *state);
    void *context;
};

#endif
