/* queue.h: a manager's self-play jobs, which run one at a time in the order that they were queued.
 * Safe from any thread. `root` is the data directory, which is borrowed until the stop. */
#ifndef RY_MANAGER_SELFPLAY_QUEUE_QUEUE_H
#define RY_MANAGER_SELFPLAY_QUEUE_QUEUE_H

#include "common/base/code.h"
#include "common/os/files.h"
#include "common/os/governor.h"
#include "common/telemetry/log.h"

#include <jansson.h>

#define RY_SELFPLAY_FOLDER "selfplay"

struct ry_buffer;
struct ry_selfplay_queue;

struct ry_selfplay_quota {
    unsigned threads;
    double memory;
    const char *gpu; /* NULL for none. */
    bool awaits_gpu; /* Then no job runs, lest it take days on the CPU. */
};

/* Borrows both. No job runs before the first quota. NULL on failure. */
struct ry_selfplay_queue *ry_selfplay_queue_start(const struct ry_log *log,
                                                  struct ry_governor *governor,
                                                  struct ry_error *error);

/* It does not wait. A running job moves to another GPU by starting again. */
void ry_selfplay_queue_assign(struct ry_selfplay_queue *queue, struct ry_selfplay_quota quota);

/* Unfinished jobs go on when they are next adopted. Accepts NULL. */
void ry_selfplay_queue_stop(struct ry_selfplay_queue *queue);

/* Takes over a job that an earlier process left. RY_ABSENT if its submission never finished. */
enum ry_code ry_selfplay_queue_adopt(struct ry_selfplay_queue *queue, const char *root,
                                     const char *id, struct ry_error *error);

/* The networks have been tried, and the job is on disk, when this returns. One that is there
 * already must agree with the settings (or else it is RY_ALREADY_EXISTS), takes what may change,
 * and goes on unless it has failed or been cancelled. */
enum ry_code ry_selfplay_queue_submit(struct ry_selfplay_queue *queue, const char *root,
                                      const char *id, json_t *settings, struct ry_error *error);

/* These three are harmless when repeated. */
enum ry_code ry_selfplay_queue_cancel(struct ry_selfplay_queue *queue, const char *id,
                                      struct ry_error *error);
enum ry_code ry_selfplay_queue_resume(struct ry_selfplay_queue *queue, const char *id,
                                      bool replays_lost, struct ry_error *error);
enum ry_code ry_selfplay_queue_delete(struct ry_selfplay_queue *queue, const char *id,
                                      struct ry_error *error);

/* A new reference, or NULL. It first waits up to `seconds` for the job to end. */
json_t *ry_selfplay_queue_status(struct ry_selfplay_queue *queue, const char *id, double seconds,
                                 enum ry_code *code, struct ry_error *error);
json_t *ry_selfplay_queue_list(struct ry_selfplay_queue *queue);

/* A new reference to {"count", "jobs"}, or NULL. The jobs are the newest `most` and the one that
 * plays, newest first. */
json_t *ry_selfplay_queue_digest(struct ry_selfplay_queue *queue, size_t most);

/* What was read from `directory` is of one export if `edition` is the same afterwards. */
struct ry_selfplay_results {
    struct ry_path directory;
    uint64_t edition;
};

/* RY_FAILED_PRECONDITION unless the job is done. */
enum ry_code ry_selfplay_queue_results(struct ry_selfplay_queue *queue, const char *id,
                                       struct ry_selfplay_results *results, struct ry_error *error);

void ry_selfplay_queue_write_metrics(struct ry_selfplay_queue *queue, struct ry_buffer *out);

#endif
