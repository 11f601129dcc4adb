/* tables.h: the inside of a journal, for this folder alone. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_TABLES_H
#define RY_MANAGER_ROLLOUTS_STORE_TABLES_H

#include "rollout-manager/jobs/database.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/store/query.h"

#define RY_JOURNAL_SHARDS "jsonl"

extern const struct ry_job_format RY_JOURNAL_FORMAT;

/* The `status` of a sample that has no score yet, and of an error that has a reward. Otherwise it
 * is an enum ry_status. */
enum { RY_PARTIAL_STATUS = -1, RY_REWARDED_ERROR_STATUS = 64 };

/* What ry_column_facts reads. */
#define RY_FACT_COLUMNS                                                                            \
    "status, score, reward, tokens, is_truncated, oldest_version, newest_version, engine, turns"

/* Its number, prompt, step and sequence. Each prompt is used once, so the first two are equal. */
#define RY_NEXT_OPEN_GROUP                                                                         \
    "SELECT number, number, 0, 0 FROM prompts WHERE number >= ?"                                   \
    " AND number NOT IN (SELECT number FROM groups) ORDER BY number LIMIT 1"

struct ry_journal {
    struct ry_job_paths paths;
    struct ry_database database;
    struct ry_shards shards;
    json_t *engines;
    struct ry_job_counts counts;
    bool is_writing;
    bool ends_shard; /* At the next commit. */
    bool met_damage;
};

struct ry_sample_facts ry_column_facts(sqlite3_stmt *row, int first);

/* Starts a transaction, unless one is open. */
struct ry_database *ry_journal_writer(struct ry_journal *journal);

enum ry_shard_check {
    RY_CHECK_NONE,
    RY_CHECK_TAILS, /* The last record of each of the latest shards. */
    RY_CHECK_ALL,
};

/* Cuts off what was never committed, and forgets the samples that are lost or are to be. */
void ry_journal_recover(struct ry_journal *journal, enum ry_shard_check check,
                        enum ry_errors_to_forget errors);

/* schema.c, for a file of version 1. The first changes nothing in it, and lets only its header be
 * read. The second migrates it, whole or not at all. */
void ry_schema_view_old(struct ry_database *database, struct ry_job_counts *counts);
void ry_schema_migrate(struct ry_database *database);

/* totals.c. The counts are stored with every commit, so that opening a job need not count. */
void ry_totals_add(struct ry_job_counts *counts, uint64_t group,
                   const struct ry_sample_facts *facts, int sign);
void ry_totals_load(struct ry_database *database, struct ry_job_counts *counts);
void ry_totals_save(struct ry_database *database, struct ry_job_counts *counts);

/* From the whole index. Only `stale_samples` stays. */
void ry_totals_recount(struct ry_database *database, struct ry_job_counts *counts);

#endif
