/* Each kind of redo fills the temporary table `lost`, and ry_redo_lost does the rest. */

#include "rollout-manager/rollouts/store/redo.h"

#include "rollout-manager/rollouts/store/tables.h"
#include "rollout-manager/rollouts/store/turns.h"

struct ry_database *ry_redo_begin(struct ry_journal *journal)
{
    struct ry_database *database = ry_journal_writer(journal);

    ry_database_script(database,
                       "CREATE TEMP TABLE IF NOT EXISTS lost (group_number INT,"
                       "  sample INT, keeps_response INT);"
                       "CREATE TEMP TABLE IF NOT EXISTS reopened (number INTEGER PRIMARY KEY)");
    return database;
}

/* Returns how many there were. */
static uint64_t forget_samples(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    uint64_t count = 0;

    for (sqlite3_stmt *row =
             ry_database_run(database,
                             "SELECT group_number, " RY_FACT_COLUMNS " FROM lost CROSS JOIN samples"
                             " USING (group_number, sample) WHERE +status >= 0",
                             "");
         row; row = ry_database_next(database, row), count++) {
        struct ry_sample_facts facts = ry_column_facts(row, 1);

        ry_totals_add(&journal->counts, (uint64_t)sqlite3_column_int64(row, 0), &facts, -1);
    }
    ry_database_run(database,
                    "UPDATE samples SET status = ? WHERE (group_number, sample) IN"
                    " (SELECT group_number, sample FROM lost WHERE keeps_response)",
                    "i", (int64_t)RY_PARTIAL_STATUS);
    ry_database_script(database,
                       "DELETE FROM samples WHERE (group_number, sample) IN"
                       "  (SELECT group_number, sample FROM lost WHERE NOT keeps_response);"
                       "INSERT OR IGNORE INTO reopened SELECT group_number FROM lost;"
                       "DELETE FROM lost");
    return count;
}

static void reopen_groups(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;

    ry_database_script(database, "INSERT OR IGNORE INTO reopened SELECT number FROM groups"
                                 " WHERE sequence >= (SELECT min(+sequence) FROM groups"
                                 "                    WHERE number IN reopened)");
    for (sqlite3_stmt *row = ry_database_run(
             database, "SELECT fate FROM groups WHERE number IN reopened AND fate IS NOT NULL", "");
         row; row = ry_database_next(database, row))
        journal->counts.groups[(unsigned)sqlite3_column_int(row, 0) % RY_FATE_COUNT]--;
    ry_database_script(database, "UPDATE groups SET (fate, step, sequence) = (NULL, NULL, NULL)"
                                 "  WHERE number IN reopened;"
                                 "DELETE FROM solved WHERE group_number IN reopened;"
                                 "DELETE FROM reopened");
    ry_sources_revive(journal);
}

uint64_t ry_redo_lost(struct ry_journal *journal)
{
    uint64_t count = forget_samples(journal);

    reopen_groups(journal);
    return count;
}

void ry_redo_damaged(struct ry_journal *journal)
{
    ry_journal_recover(journal, RY_CHECK_ALL);
}

void ry_redo_errors(struct ry_journal *journal, enum ry_errors_to_redo errors)
{
    ry_database_run(ry_redo_begin(journal),
                    "INSERT INTO lost SELECT group_number, sample, status = ?1 FROM samples"
                    " JOIN groups ON number = group_number"
                    " WHERE (status = ?2 OR status >= ?3) AND (?4 OR sequence IS NULL)",
                    "iiii", ry_error_status(RY_SCORER_OUTAGE), (int64_t)RY_ERROR,
                    ry_error_status(RY_REWARDED_ERROR), (int64_t)(errors == RY_ALL_ERRORS));
    ry_redo_lost(journal);
}

void ry_redo_outage(struct ry_journal *journal, uint64_t step)
{
    ry_database_run(ry_redo_begin(journal),
                    "INSERT INTO lost SELECT group_number, sample, status != ? FROM samples"
                    " JOIN groups ON number = group_number"
                    " WHERE status > ? AND sequence IS NULL AND (step IS NULL OR step >= ?)",
                    "iii", ry_error_status(RY_ENGINE_REFUSAL), ry_error_status(RY_REWARDED_ERROR),
                    (int64_t)step);
    ry_redo_lost(journal);
}

/* The steps after a pruned one keep their samples, and are decided again. */
void ry_redo_pruned(struct ry_journal *journal, uint64_t step)
{
    ry_database_script(ry_redo_begin(journal),
                       "INSERT INTO reopened SELECT number FROM groups WHERE step IS NOT NULL");
    reopen_groups(journal);
    ry_steps_unprune(journal, step);
}

/* Groups that were dropped beside void ones come back too, as the run that dropped them is
 * abandoned. */
void ry_redo_abandoned(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                       int64_t version)
{
    struct ry_database *database = ry_redo_begin(journal);
    struct ry_job_counts *counts = &journal->counts;
    uint64_t next = ry_next_sequence(counts);

    ry_database_run(
        database,
        "INSERT INTO lost SELECT group_number, sample, 0 FROM samples WHERE group_number"
        " IN (SELECT group_number FROM samples WHERE newest_version > ?)",
        "i", version);
    counts->stale_samples += ry_redo_lost(journal);
    if (ry_next_sequence(counts) < next) {
        ry_database_run(database,
                        "INSERT INTO reopened SELECT number FROM groups"
                        " WHERE step >= ? AND +sequence IS NULL",
                        "i", (int64_t)(ry_next_sequence(counts) / settings->groups));
        reopen_groups(journal);
    }
    sqlite3_stmt *pruned = ry_database_run(
        database, "SELECT step FROM steps WHERE newest_version > ? ORDER BY step", "i", version);

    if (pruned)
        ry_redo_pruned(journal, (uint64_t)ry_database_number(pruned));
    if (settings->has_agent)
        ry_journal_forget_episodes_after(journal, version);
    ry_database_run(database, "DELETE FROM versions WHERE version > ?", "i", version);
    if (version < (int64_t)counts->newest_version)
        counts->newest_version = version < 0 ? 0 : (uint64_t)version;
}

#define STALE_SAMPLES                                                                              \
    "SELECT group_number, sample, 0 FROM groups CROSS JOIN samples ON number = group_number"       \
    " WHERE sequence >= ? AND oldest_version < ? AND +status != ? AND +status <= ?"

bool ry_has_stale_groups(struct ry_journal *journal, uint64_t sequence, int64_t version)
{
    sqlite3_stmt *row =
        ry_database_run(&journal->database, STALE_SAMPLES, "iiii", (int64_t)sequence, version,
                        (int64_t)RY_ERROR, ry_error_status(RY_REWARDED_ERROR));

    sqlite3_reset(row);
    /* After a failure the redo is tried, and its commit tells of it. */
    return row || journal->database.code;
}

void ry_redo_stale(struct ry_journal *journal, uint64_t sequence, int64_t version)
{
    ry_database_run(ry_redo_begin(journal), "INSERT INTO lost " STALE_SAMPLES, "iiii",
                    (int64_t)sequence, version, (int64_t)RY_ERROR,
                    ry_error_status(RY_REWARDED_ERROR));
    journal->counts.stale_samples += ry_redo_lost(journal);
}
