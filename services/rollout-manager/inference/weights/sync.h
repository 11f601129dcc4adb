/* sync.h: brings one engine to its target, a step at a time. It has no socket or clock: its owner
 * takes each step, and reports how that ended. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_SYNC_H
#define RY_MANAGER_INFERENCE_WEIGHTS_SYNC_H

#include "rollout-manager/inference/weights/targets.h"

/* Zero is an engine that has not been looked at. */
struct ry_sync {
    enum ry_weights_state {
        RY_WEIGHTS_UNCHECKED,
        RY_WEIGHTS_LOADING, /* It must hold no request. Also while it falls asleep or wakes. */
        RY_WEIGHTS_READY,   /* Only then does it get requests. */
        RY_WEIGHTS_MISSING, /* It must hold no request, and `problem` says why. */
        RY_WEIGHTS_ASLEEP,
    } state;
    struct ry_error problem;
    bool has_failed;      /* A step of the last pass did. */
    bool was_unreachable; /* That is why. */
    unsigned failed_passes;
    uint64_t foreign_mark; /* A hash of the last that another manager had set. */
    bool must_read;        /* The owner sets it, for a pass to read though no version is stated. */

    /* The pass in progress. It keeps to the target that it began with. */
    unsigned steps; /* Those that are left, as bits. */
    unsigned tries;
    struct ry_target target;
    uint64_t nonce;
    bool is_covered;
    bool is_planned_to_hold;
    bool was_empty;
    char path[RY_LONGEST_WEIGHTS_PATH + 1]; /* For the load. */
};

/* How a step ended. The texts are borrowed, and never NULL. */
struct ry_sync_result {
    enum {
        RY_STEP_DONE,
        RY_STEP_UNAVAILABLE, /* The engine lacks the route, or bars it. */
        RY_STEP_FAILED,
        RY_STEP_UNREACHABLE,
    } outcome;
    const char *problem;

    /* What a read has told; empty where it has not. */
    const char *version;
    const char *path;
    const char *model;
};

/* `own` is the engine's own target, whose facts have its dialect, and `target` what that resolves
 * to. `nonce` is random. The pass may be over at once. */
void ry_sync_begin(struct ry_sync *sync, struct ry_target *own, const struct ry_target *target,
                   uint64_t nonce);

/* The step to take, or RY_SYNC_STEPS when the pass is over. */
enum ry_sync_step ry_sync_step(const struct ry_sync *sync);

/* What $name and $path stand for in that step. They are borrowed until the next call. */
const char *ry_sync_name(const struct ry_sync *sync, const struct ry_engine_facts *facts);
const char *ry_sync_path(const struct ry_sync *sync);

void ry_sync_advance(struct ry_sync *sync, struct ry_engine_facts *facts,
                     const struct ry_sync_result *result);

/* NULL for an engine that cannot be given weights. */
const struct ry_weight_routes *ry_weight_routes_of(const struct ry_engine_facts *facts);

#endif
