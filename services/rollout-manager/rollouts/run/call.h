/* call.h: one request of a run to an engine: for a sample, or for a prompt's token ids. */
#ifndef RY_MANAGER_ROLLOUTS_RUN_CALL_H
#define RY_MANAGER_ROLLOUTS_RUN_CALL_H

#include "rollout-manager/rollouts/run/sample.h"

struct ry_call {
    struct ry_link link; /* In the run's `calls`. */
    struct ry_run *run;
    struct ry_live_group *group;
    struct ry_sample *sample; /* NULL when it asks for the prompt's ids. */
    struct ry_engine *engine;
    struct ry_exchange exchange;
    struct ry_reply reply;
    uint64_t request_id;
    bool is_finished;
    double started;
    double heard_at;
    int64_t version; /* The weights' at its start. */
    int64_t later_version;
    size_t later_token; /* The first that came after the weights changed. */
};

/* NULL, and the run has failed, when out of memory. */
struct ry_call *ry_call_new(struct ry_run *run, struct ry_live_group *group,
                            struct ry_sample *sample, struct ry_engine *engine, double now);

/* The call is gone if this fails, and so is the run. */
void ry_call_send(struct ry_call *call, const char *route);

/* Each ends the call, and decides what becomes of its sample or group. */
void ry_generating_conclude(struct ry_call *call, enum ry_call_outcome outcome,
                            const struct ry_error *problem);
void ry_encoding_conclude(struct ry_call *call, enum ry_call_outcome outcome,
                          const struct ry_error *problem);

/* Makes an error of the sample, or for NULL of all that wait in the group. */
void ry_call_blame(struct ry_run *run, struct ry_live_group *group, struct ry_sample *sample,
                   const struct ry_engine *engine, enum ry_call_outcome outcome,
                   const struct ry_error *problem);

#endif
