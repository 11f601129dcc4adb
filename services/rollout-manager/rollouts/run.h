/* run.h: a rollout job at work, from one start to the next stop. It joins the core to the engines,
 * the scorer and the journal. All that outlives it is in the journal. One thread uses it at a time.
 */
#ifndef RY_MANAGER_ROLLOUTS_RUN_H
#define RY_MANAGER_ROLLOUTS_RUN_H

#include "common/scoring/row_scorers.h"
#include "rollout-manager/inference/client.h"
#include "rollout-manager/rollouts/score_source.h"
#include "rollout-manager/rollouts/store/journal.h"

struct ry_run;

/* What the runs of a process share. Borrowed by each. */
struct ry_run_resources {
    struct ry_engine_pool *pool;
    struct ry_scoring_source scoring;
    bool is_command; /* Someone is watching, so runs give up sooner on engines. */

    /* No more groups are begun while the prompts and golds of those in progress fill the room. */
    atomic_size_t prompt_room;
    atomic_size_t prompt_bytes;
};

/* All of it is borrowed until the close. The settings' `steps` may be raised between calls. */
struct ry_run_config {
    struct ry_run_resources *resources;
    const char *name;
    const struct ry_rollout_settings *settings;
    struct ry_journal *journal;
    struct ry_row_scorers *row_scorers; /* With NULL, options are not checked for use. */
    bool is_first;                      /* Of the job, in this process. */
    void (*wake)(void *owner);          /* For any thread, when an advance is due. */

    /* For a job with an agent. Each moves a list of struct ry_episode_call. */
    void (*take_calls)(void *owner, struct ry_link *calls);
    void (*return_calls)(void *owner, struct ry_link *calls);
    void *owner;
};

struct ry_run_status {
    enum {
        RY_RUN_GOING,
        RY_RUN_FINISHED,
        RY_RUN_SHORT, /* The prompts ran out before the steps were filled. */
        RY_RUN_FAILED,
    } state;
    struct ry_error problem; /* Why it has ended, or what holds it back; empty for nothing. */
    bool has_new_weights;    /* Its engines' version has moved since the last advance. */
    size_t in_flight;
    size_t open_episodes;
    uint64_t tokens; /* Generated since the start, whatever became of them. */
    double rest;     /* The least time until the next advance, even if it is woken. */
    double wait;     /* Until the next advance, unless it is woken. */
};

/* NULL on failure. `status` says what holds it back from the start, if anything. */
struct ry_run *ry_run_open(const struct ry_run_config *config, struct ry_run_status *status,
                           struct ry_error *error);

/* Others who write to its journal commit through it. If that fails, so has the run. */
bool ry_run_commit(struct ry_run *run, struct ry_error *error);

/* After the settings that may change have changed, prompts were added, or the job was named. */
void ry_run_adjust(struct ry_run *run);

/* Takes in samples and scores, settles groups, takes up prompts, and commits when that is due.
 * Unless the run is still going, everything is committed. */
void ry_run_advance(struct ry_run *run, struct ry_run_status *status);

/* Cancels its requests, and leaves unfinished samples in the journal for its next commit, where the
 * job keeps them. Accepts NULL. */
void ry_run_close(struct ry_run *run);

#endif
