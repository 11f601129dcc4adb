/* updater.h: decides when an engine's weights are checked, and takes the steps of sync.h over HTTP.
 * It needs the pool's lock, and never waits. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_UPDATER_H
#define RY_MANAGER_INFERENCE_WEIGHTS_UPDATER_H

#include "rollout-manager/inference/transport.h"
#include "rollout-manager/inference/weights/marks.h"
#include "rollout-manager/inference/weights/sync.h"

struct ry_engine;

/* Zero is an engine that has not been looked at. */
struct ry_updater {
    struct ry_sync sync;
    struct ry_marks marks;
    struct ry_exchange exchange;
    double sent_at;
    double due_at; /* Of the next try of a step, or of the next pass. */

    uint64_t followed; /* When its target was changed, as far as the state takes that in. */
    uint64_t settled;  /* The same, for the latest pass that has ended. */
    double followed_at;
    bool is_doubted;       /* A pass must begin before it gets more requests. */
    double confirmed_at;   /* Requests that began before then have had the right weights. */
    double unconfirmed_at; /* A client sets it, to have a request that began then confirmed soon. */
    double hurried_at;
    double unseen_since; /* It was taken to have its weights then, without being asked. */
    uint64_t named_at;   /* The pool's `fact_changes` when its model was told. */
    bool is_name_saved;
    bool has_news; /* For the pool: its facts or its state have changed. */
};

/* After its target may have changed. */
void ry_updater_follow(struct ry_engine *engine, double now);

/* In every turn. */
void ry_updater_work(struct ry_engine *engine, double now);

/* Something suggests that it has restarted. `is_certain` needs no version string to bear it out. */
void ry_updater_doubt(struct ry_engine *engine, bool is_certain);

bool ry_updater_is_ready(const struct ry_engine *engine);

/* Its requests must be taken back. */
bool ry_updater_needs_engine(const struct ry_engine *engine);

/* Whether it is changing the engine, as opposed to looking at it. */
bool ry_updater_is_busy(const struct ry_engine *engine);

/* Static: "ready", "checking", "loading", "missing" or "asleep". */
const char *ry_updater_state(const struct ry_engine *engine);

void ry_updater_stop(struct ry_engine *engine);

#endif
