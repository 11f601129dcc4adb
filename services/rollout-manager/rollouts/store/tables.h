/* tables.h: the inside of a journal, for this folder alone. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_TABLES_H
#define RY_MANAGER_ROLLOUTS_STORE_TABLES_H

#include "rollout-manager/jobs/database.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/order.h"
#include "rollout-manager/rollouts/store/query.h"

#define RY_JOURNAL_SHARDS "jsonl"

extern const struct ry_job_format RY_JOURNAL_FORMAT;

/* A sample's `status` is an enum ry_status, or this while it has no score, or that of its kind of
 * error. */
enum { RY_PARTIAL_STATUS = -1 };

static inline int64_t ry_error_status(enum ry_error_kind kind)
{
    return kind ? 63 + (int64_t)kind : RY_ERROR;
}

/* What ry_column_facts reads. */
#define RY_FACT_COLUMNS                                                                            \
    "status, score, reward, tokens, is_truncated, oldest_version, newest_version, engine, turns"

struct ry_journal {
    struct ry_job_paths paths;
    struct ry_database database;
    struct ry_shards shards;
    json_t *engines;
    struct ry_job_counts counts;
    struct ry_job_counts saved_counts; /* As the table `totals` has them. */
    struct ry_buffer sources;          /* Of struct ry_prompt_source. */
    bool have_sources_changed;
    bool is_writing;
    bool ends_shard; /* At the next commit. */
    bool met_damage;
};

struct ry_sample_facts ry_column_facts(sqlite3_stmt *row, int first);

/* Adds the groups of that step to `fates`. */
void ry_count_fates(struct ry_database *database, uint64_t step, uint64_t *fates);

/* Starts a transaction, unless one is open. */
struct ry_database *ry_journal_writer(struct ry_journal *journal);

enum ry_shard_check {
    RY_CHECK_NONE,
    RY_CHECK_TAILS, /* The last record of each of the latest shards. */
    RY_CHECK_ALL,
};

/* Cuts off what was never committed, and forgets the samples that are lost. */
void ry_journal_recover(struct ry_journal *journal, enum ry_shard_check check);

/* redo.c. Between the two, the caller inserts (group_number, sample, keeps_response) into `lost`.
 * The second returns how many of those had a score. */
struct ry_database *ry_redo_begin(struct ry_journal *journal);
uint64_t ry_redo_lost(struct ry_journal *journal);

/* prune.c. The groups of the pruned steps from `step` on are open again. No later one may have a
 * fate. */
void ry_steps_unprune(struct ry_journal *journal, uint64_t step);

/* draws.c. A source whose prompts were all retired is looked at again after a revival. */
void ry_sources_load(struct ry_journal *journal);
void ry_sources_save(struct ry_journal *journal);
void ry_sources_revive(struct ry_journal *journal);

/* schema.c, for a file of version 1. The first changes nothing in it, and lets only its header be
 * read. The second migrates it, whole or not at all. */
void ry_schema_view_old(struct ry_database *database, struct ry_job_counts *counts);
void ry_schema_migrate(struct ry_database *database);

/* totals.c. The counts are stored with every commit, so that opening a job need not count. */
void ry_totals_add(struct ry_job_counts *counts, uint64_t group,
                   const struct ry_sample_facts *facts, int sign);
void ry_totals_load(struct ry_database *database, struct ry_job_counts *counts);
void ry_totals_save(struct ry_database *database, const struct ry_job_counts *counts);

/* The counts that add up over groups, as JSON. */
void ry_totals_write_sums(struct ry_buffer *out, const struct ry_job_counts *counts);
void ry_totals_subtract_sums(struct ry_database *database, struct ry_job_counts *counts,
                             struct ry_str json);

/* From the whole index of a job of version 1. Only `stale_samples` stays. */
void ry_totals_recount(struct ry_database *database, struct ry_job_counts *counts);

#endif
