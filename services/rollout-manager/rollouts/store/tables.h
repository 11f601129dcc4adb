/* tables.h: the inside of a journal, for journal.c, journal_read.c and recovery.c. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_TABLES_H
#define RY_MANAGER_ROLLOUTS_STORE_TABLES_H

#include "rollout-manager/jobs/database.h"
#include "rollout-manager/rollouts/store/journal.h"

#include <pthread.h>

#define RY_JOURNAL_SHARDS "jsonl"

extern const struct ry_job_format RY_JOURNAL_FORMAT;

/* The `status` of a sample that is not finished, and of an error that has a reward. Otherwise it is
 * an enum ry_status. */
enum { RY_PARTIAL_STATUS = -1, RY_REWARDED_ERROR_STATUS = 64 };

static inline enum ry_status ry_status_of_stored(int stored)
{
    return stored >= 0 && stored < RY_STATUS_COUNT ? (enum ry_status)stored : RY_ERROR;
}

struct ry_journal {
    pthread_mutex_t lock;
    struct ry_job_paths paths;
    struct ry_database database;
    struct ry_shards shards;
    struct ry_job_counts counts;
    struct ry_job_counts committed;
    bool is_writing;
};

/* These need the lock. */

/* Starts a transaction, unless one is open. */
struct ry_database *ry_journal_writer(struct ry_journal *journal);

/* Cuts off what was never committed, and forgets samples that are not whole. Unless it is
 * `is_thorough` it trusts a shard whose last record is. Then it counts. */
void ry_journal_recover(struct ry_journal *journal, bool is_thorough, bool forgets_errors);

#endif
