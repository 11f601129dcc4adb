/* state.h: the inside of a generator. Its lock guards all of it, and its thread lets go of that
 * only to wait. Every function here needs the lock. */
#ifndef RY_MANAGER_ROLLOUTS_STATE_H
#define RY_MANAGER_ROLLOUTS_STATE_H

#include "common/service/settings.h"
#include "rollout-manager/rollouts/generator.h"
#include "rollout-manager/rollouts/run/run.h"

#include <pthread.h>

struct ry_merge {
    pthread_t thread;
    bool is_started;
    atomic_bool is_stopped;
    atomic_bool is_over;
    bool is_saved;
    struct ry_error error;
};

struct ry_rollout {
    struct ry_link link;      /* In the generator's `rollouts`. */
    struct ry_link open_link; /* In its `open`, while the journal is. */
    struct ry_generator *generator;
    char id[RY_LONGEST_NAME + 1];
    char *directory;
    char *samples_path;
    struct ry_rollout_settings settings;
    struct ry_job_header header;
    struct ry_job_counts counts; /* As committed. */

    /* Owned. NULL unless the job was submitted to this process with options. One that is found on
     * disk may have begun, and can go on only with the options that it has. */
    struct ry_row_scorers *row_scorers;

    struct ry_journal *journal;
    struct ry_link holds;
    double used_at;

    struct ry_run *run;
    double started;
    double progress_at_start;
    struct ry_merge merge;
    struct ry_error shortfall; /* What it ends with, after the merge; empty for nothing. */

    /* For readers, who must not wait for the generator's lock. */
    pthread_mutex_t outlook_lock;
    enum ry_rollout_state outlook;
    struct ry_error outlook_problem;
};

struct ry_generator {
    struct ry_generator_config config;
    pthread_t thread;
    pthread_mutex_t submit_lock; /* Taken first. Submissions and deletions go one at a time. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_stopping;

    struct ry_engine_pool pool;
    struct ry_link rollouts; /* Oldest first. */
    size_t rollout_count;
    struct ry_link open;

    atomic_size_t room;
    size_t most_in_flight; /* By the limit on open files. */
    const char *restraint; /* Static: what last held generation back. */
    double restrained_at;
    double watch_at;
};

/* Takes the lock; and gives it back, with a nudge for the thread. */
void ry_generator_enter(struct ry_generator *generator);
void ry_generator_leave(struct ry_generator *generator);

/* Waits for a change or the deadline. False if that has passed. */
bool ry_generator_await(struct ry_generator *generator, double deadline);

/* The one after `previous`, or the first for NULL, of those that have a run. */
struct ry_rollout *ry_generator_next_running(struct ry_generator *generator,
                                             struct ry_rollout *previous);

struct ry_rollout *ry_generator_find(struct ry_generator *generator, const char *id,
                                     struct ry_error *error);

/* Not yet in any list. NULL on failure. */
struct ry_rollout *ry_rollout_new(struct ry_generator *generator, const char *id,
                                  const char *directory, struct ry_error *error);
void ry_rollout_free(struct ry_rollout *rollout);

enum ry_code ry_rollout_open(struct ry_rollout *rollout, struct ry_error *error);
void ry_rollout_close(struct ry_rollout *rollout);

static inline bool ry_rollout_is_active(const struct ry_rollout *rollout)
{
    return rollout->run || rollout->merge.is_started;
}

/* After a failure the job has failed. */
enum ry_code ry_rollout_start(struct ry_rollout *rollout, struct ry_error *error);

/* Ends its run or merge, and records the state. RY_ROLLOUT_RUNNING leaves it for a later start. */
void ry_rollout_stop(struct ry_rollout *rollout, enum ry_rollout_state state, const char *problem);

/* A turn of the thread, for an active job. */
void ry_rollout_advance(struct ry_rollout *rollout, double now);

/* Tells readers of what is committed, and whether more may come. */
void ry_rollout_publish(struct ry_rollout *rollout, enum ry_rollout_state state,
                        const char *problem);

/* From 0 to 1. */
double ry_rollout_progress(const struct ry_rollout *rollout);

#endif
