/* queue_state.h: what the queue's own files share. The table's lock guards all of it. */
#ifndef RY_MANAGER_SELFPLAY_QUEUE_QUEUE_STATE_H
#define RY_MANAGER_SELFPLAY_QUEUE_QUEUE_STATE_H

#include "common/service/gpus.h"
#include "rollout-manager/selfplay/queue/queue.h"
#include "rollout-manager/selfplay/run/runner.h"

/* What queued.json holds. A job that is being played is still RY_JOB_QUEUED here, so an
 * interruption has nothing to undo. */
struct ry_queue_record {
    struct ry_job_identity identity; /* Owned. */
    enum ry_job_state state;
    struct ry_error problem;
    bool replays_lost;
    double created; /* Both are Unix times. */
    double queued_at;
    uint64_t games; /* These two are as its last run ended. */
    uint64_t samples;
};

/* While it is being played only the worker changes it; otherwise, whoever has its `control`. */
struct ry_queued_job {
    struct ry_job job;
    struct ry_queue_record record;
    uint64_t edition;
};

struct ry_selfplay_totals {
    uint64_t games, samples, simulations, positions, batches;
};

struct ry_selfplay_queue {
    struct ry_job_table table;
    const char *root;
    struct ry_governor *governor;
    pthread_t worker;
    pthread_mutex_t trial_lock; /* Submissions try their networks one at a time. */
    uint64_t editions;
    struct ry_selfplay_totals totals; /* Of the runs that have ended. */

    unsigned threads; /* 0 before the first quota. */
    double memory;
    char gpu[RY_LONGEST_GPU_ID + 1];
    bool awaits_gpu;

    struct ry_queued_job *current;
    struct ry_runner *runner; /* The current job's, while it is open. */
    bool is_interrupted;      /* The current job is to stop. */
    size_t holds;             /* No job starts while there are any. */
};

/* worker.c. The first two need the lock. */
struct ry_resources ry_queue_resources(const struct ry_selfplay_queue *queue,
                                       const struct ry_selfplay_settings *settings);
void ry_queue_set_record(struct ry_queued_job *job, const struct ry_queue_record *record);

/* The worker thread, given the queue. */
void *ry_queue_work(void *opaque);
void ry_queue_stop(struct ry_job_table *table);

/* Returns when the job is not being played, and starts none until the release. */
void ry_queue_hold(struct ry_queued_job *job);
void ry_queue_release(struct ry_queued_job *job);

/* record.c. The load is RY_ABSENT if the record was never saved. */
bool ry_queue_record_save(const struct ry_queue_record *record, const char *directory,
                          struct ry_error *error);
enum ry_code ry_queue_record_load(struct ry_queue_record *record, const char *directory,
                                  struct ry_error *error);

#endif
