/* queue.h: a manager's self-play jobs, as a kind for the job table. They run one at a time, in the
 * order that they were queued. Safe from any thread. */
#ifndef RY_MANAGER_SELFPLAY_QUEUE_QUEUE_H
#define RY_MANAGER_SELFPLAY_QUEUE_QUEUE_H

#include "common/os/files.h"
#include "common/os/governor.h"
#include "rollout-manager/jobs/job_table.h"

struct ry_buffer;

struct ry_selfplay_quota {
    unsigned threads;
    double memory;
    const char *gpu; /* NULL for none. */
    bool awaits_gpu; /* Then no job runs, lest it take days on the CPU. */
};

/* Borrows all three. `root` is the data directory, whose text is needed from the first job on. No
 * job runs before the first quota. Resuming a job `redoes` its lost games. NULL on failure. */
struct ry_job_table *ry_selfplay_queue_new(const char *root, const struct ry_log *log,
                                           struct ry_governor *governor, struct ry_error *error);

/* It does not wait. A running job moves to another GPU by starting again. */
void ry_selfplay_queue_assign(struct ry_job_table *table, struct ry_selfplay_quota quota);

/* The networks have been tried, and the job is on disk, when this returns. One that is there
 * already must agree with the settings (or else it is RY_ALREADY_EXISTS), takes what may change,
 * and goes on unless it has failed or been cancelled. */
enum ry_code ry_selfplay_queue_submit(struct ry_job_table *table, const char *id,
                                      const char *directory, json_t *settings,
                                      struct ry_error *error);

struct ry_selfplay_results {
    struct ry_path directory;
    uint64_t edition;
};

/* RY_FAILED_PRECONDITION unless the job is done. */
enum ry_code ry_selfplay_queue_results(struct ry_job_table *table, const char *id,
                                       struct ry_selfplay_results *results, struct ry_error *error);

/* Whether what has been read of the results since is of one export. It does not wait. */
bool ry_selfplay_results_stand(struct ry_job_table *table, const char *id,
                               const struct ry_selfplay_results *results);

void ry_selfplay_queue_write_metrics(struct ry_job_table *table, struct ry_buffer *out);

#endif
