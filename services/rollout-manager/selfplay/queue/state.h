/* state.h: what the queue's own files share. */
#ifndef RY_MANAGER_SELFPLAY_QUEUE_STATE_H
#define RY_MANAGER_SELFPLAY_QUEUE_STATE_H

#include "common/base/list.h"
#include "common/service/gpus.h"
#include "common/service/settings.h"
#include "rollout-manager/selfplay/queue/queue.h"
#include "rollout-manager/selfplay/run/runner.h"

/* The one that is being played is still RY_SELFPLAY_QUEUED here and on disk, so an interruption has
 * nothing to undo. Only the worker changes that one. */
struct ry_queued_job {
    struct ry_link link;
    const char *root;
    char id[RY_LONGEST_NAME + 1];
    struct ry_job_identity identity;
    enum ry_selfplay_state state;
    struct ry_error problem;
    bool replays_lost;
    double created; /* Both by the calendar. */
    double queued_at;
    struct ry_selfplay_tally tally; /* As its last run ended. */
    uint64_t edition;
};

struct ry_selfplay_totals {
    uint64_t games, samples, simulations, positions, batches;
};

struct ry_selfplay_queue {
    const struct ry_log *log;
    struct ry_governor *governor;
    pthread_t worker;
    pthread_mutex_t trial_lock;   /* Submissions try their networks one at a time. */
    pthread_mutex_t control_lock; /* For all of a change, which may wait for the worker. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ry_link jobs;
    uint64_t editions;
    struct ry_selfplay_totals totals; /* Of the runs that have ended. */

    unsigned threads; /* 0 before the first quota. */
    double memory;
    char gpu[RY_LONGEST_GPU_ID + 1];
    bool awaits_gpu;

    struct ry_queued_job *current;
    struct ry_runner *runner; /* The current job's, while it is open. */
    bool is_interrupted;      /* The current job is to stop. */
    bool is_held;             /* No job is to start. */
    bool is_stopping;
};

/* These four need the lock. */
struct ry_queued_job *ry_queue_find(struct ry_selfplay_queue *queue, const char *id,
                                    struct ry_error *error);
size_t ry_queue_count(struct ry_selfplay_queue *queue, enum ry_selfplay_state state);
struct ry_resources ry_queue_resources(const struct ry_selfplay_queue *queue,
                                       const struct ry_selfplay_settings *settings,
                                       const char *root);

/* Returns when the job is not being played. It lets go of the lock meanwhile. */
void ry_queue_halt(struct ry_selfplay_queue *queue, const struct ry_queued_job *job);

void ry_selfplay_totals_add(struct ry_selfplay_totals *totals,
                            const struct ry_selfplay_tally *tally);

struct ry_path ry_queued_job_directory(const struct ry_queued_job *job);
bool ry_queued_job_save(const struct ry_queued_job *job, struct ry_error *error);

/* Given its root and id. RY_ABSENT if it was never saved. */
enum ry_code ry_queued_job_load(struct ry_queued_job *job, struct ry_error *error);

/* Accepts NULL. */
void ry_queued_job_free(struct ry_queued_job *job);

#endif
