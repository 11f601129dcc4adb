/* run.h: a job at work, from one start to the next stop. All that outlives it is in the journal.
 *
 * A run, and the pool that it uses, belong to one thread at a time. */
#ifndef RY_MANAGER_ROLLOUTS_RUN_RUN_H
#define RY_MANAGER_ROLLOUTS_RUN_RUN_H

#include "common/scoring/row_scorers.h"
#include "rollout-manager/inference/pool.h"
#include "rollout-manager/rollouts/score_source.h"
#include "rollout-manager/rollouts/store/journal.h"

struct ry_run;

/* All of it is borrowed until the close. The settings' `steps` may be raised at any time. */
struct ry_run_config {
    const char *name;
    const struct ry_rollout_settings *settings;
    struct ry_journal *journal;
    struct ry_engine_pool *pool;
    const struct ry_scoring_source *scoring;
    bool is_command; /* It waits less for engines, above all for those that have never answered. */
    struct ry_row_scorers
        *row_scorers; /* Of all prompts. With NULL, options are not checked for use. */
};

/* How the problem of a run that is short begins. */
#define RY_RAN_OUT "the prompts ran out"

enum ry_run_state {
    RY_RUN_GOING,
    RY_RUN_FINISHED,
    RY_RUN_SHORT, /* The prompts ran out before the steps were filled. */
    RY_RUN_FAILED,
};

struct ry_run_load {
    size_t in_flight;
    size_t waiting;
    size_t scoring;
    size_t bytes;    /* Of text that is not on disk. */
    uint64_t tokens; /* Generated since the start, whatever became of them. */
    bool is_hurried; /* It has more to do at once. */
};

/* NULL on failure. */
struct ry_run *ry_run_open(const struct ry_run_config *config, struct ry_error *error);

/* Takes scores in, settles groups, takes new prompts up, and commits when that is due. Unless the
 * run is still going, everything is committed, and `problem` says what went wrong, if anything. */
enum ry_run_state ry_run_advance(struct ry_run *run, double now, struct ry_error *problem);

bool ry_run_has_waiting_samples(const struct ry_run *run);

/* Sends one waiting sample to an engine. False if none could go. */
bool ry_run_dispatch(struct ry_run *run, double now);

/* A few times a second, for deadlines. */
void ry_run_watch(struct ry_run *run, double now);

/* After the dispatching, when what still waits has no engine. */
void ry_run_check_patience(struct ry_run *run);

/* Cancels the requests at `engine`, or at all for NULL. Their samples wait again. */
void ry_run_take_back(struct ry_run *run, const struct ry_engine *engine);

/* Takes them back from an engine that answers nothing, unless it is worth waiting for. */
void ry_run_leave_frozen(struct ry_run *run, const struct ry_engine *engine);

/* Before an engine is freed. */
void ry_run_forget_engine(struct ry_run *run, const struct ry_engine *engine);

/* After the pool's weight version has changed. */
void ry_run_change_version(struct ry_run *run);

struct ry_run_load ry_run_load(const struct ry_run *run);

/* False if nothing holds it up. */
bool ry_run_obstacle(const struct ry_run *run, struct ry_error *obstacle);

/* Cancels its requests, and leaves unfinished samples in the journal for its next commit, where the
 * job keeps them. Accepts NULL. */
void ry_run_close(struct ry_run *run);

#endif
