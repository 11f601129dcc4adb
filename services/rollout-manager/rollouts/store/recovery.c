/* What opening a journal takes: its tables, the repair of its shards, and its counts. */
#include "rollout-manager/rollouts/store/tables.h"

const struct ry_job_format RY_JOURNAL_FORMAT = {
    RY_GENERATION_JOB, .version = 1,
    .schema =
        "CREATE TABLE job (one INTEGER PRIMARY KEY, settings TEXT, prompts_hash INT, created REAL,"
        "  state INT, is_paced INT, problem TEXT, stale_samples INT);"
        "CREATE TABLE prompts (number INTEGER PRIMARY KEY, id TEXT, content TEXT, grading TEXT,"
        "  problem TEXT, token_ids TEXT);"
        "CREATE TABLE engines (number INTEGER PRIMARY KEY, url TEXT, model TEXT,"
        "  UNIQUE (url, model));"
        /* A shard's last record, which also tells where it ends. */
        "CREATE TABLE shards (shard INTEGER PRIMARY KEY, start INT, size INT, checksum INT);"
        "CREATE TABLE samples (prompt INT, sample INT, shard INT, start INT, size INT,"
        "  checksum INT, status INT, score REAL, reward REAL, tokens INT, is_truncated INT,"
        "  oldest_version INT, newest_version INT, engine INT, PRIMARY KEY (prompt, sample))"
        "  WITHOUT ROWID;"
        "CREATE TABLE groups (prompt INTEGER PRIMARY KEY, fate INT, step INT, sequence INT UNIQUE);"
        "CREATE INDEX kept_groups ON groups (step, prompt) WHERE sequence IS NOT NULL"};

/* A record that cannot be read at the moment is not given up. */
static bool is_damaged(struct ry_journal *journal, struct ry_place place, struct ry_buffer *scratch)
{
    struct ry_error error;

    scratch->size = 0;
    enum ry_record_state reading = ry_shards_read(&journal->shards, place, scratch, &error);

    if (reading == RY_RECORD_UNREADABLE)
        ry_database_fail(&journal->database, RY_INTERNAL, &error);
    return reading == RY_RECORD_DAMAGED;
}

static void find_losses(struct ry_journal *journal, int64_t shard, struct ry_buffer *scratch)
{
    struct ry_database *database = ry_journal_writer(journal);
    struct ry_place last = {.shard = shard};

    for (sqlite3_stmt *row = ry_database_run(
             database,
             "SELECT prompt, sample, shard, start, size, checksum FROM samples WHERE shard = ?",
             "i", shard);
         row; row = ry_database_next(database, row)) {
        struct ry_place place = ry_column_place(row, 2);

        if (is_damaged(journal, place, scratch))
            ry_database_run(database, "INSERT INTO lost VALUES (?, ?)", "ii",
                            (int64_t)sqlite3_column_int64(row, 0),
                            (int64_t)sqlite3_column_int64(row, 1));
        else if (place.start >= last.start)
            last = place;
    }
    ry_database_run(database, "UPDATE shards SET start = ?, size = ?, checksum = ? WHERE shard = ?",
                    "iiii", last.start, last.size, last.checksum, shard);
}

/* The kept groups stay numbered without a gap: those after a lost one are decided again. */
static void forget_losses(struct ry_journal *journal)
{
    ry_database_script(
        ry_journal_writer(journal),
        "DELETE FROM groups WHERE sequence >="
        "  (SELECT min(sequence) FROM groups WHERE prompt IN (SELECT prompt FROM lost));"
        "DELETE FROM groups WHERE prompt IN (SELECT prompt FROM lost);"
        "DELETE FROM samples WHERE (prompt, sample) IN lost;"
        "UPDATE job SET state = 0 WHERE state = 1; DELETE FROM lost");
}

static void count(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    struct ry_job_counts *counts = &journal->counts;

    *counts = (struct ry_job_counts){.prompts = (uint64_t)ry_database_number(ry_database_run(
                                         database, "SELECT max(number) + 1 FROM prompts", "")),
                                     .stale_samples = (uint64_t)ry_database_number(ry_database_run(
                                         database, "SELECT stale_samples FROM job", ""))};
    for (sqlite3_stmt *row = ry_database_run(database, "SELECT fate FROM groups", ""); row;
         row = ry_database_next(database, row))
        counts->groups[(unsigned)sqlite3_column_int(row, 0) % RY_FATE_COUNT]++;
    for (sqlite3_stmt *row = ry_database_run(
             database, "SELECT status, reward, tokens, prompt FROM samples WHERE status >= 0", "");
         row; row = ry_database_next(database, row)) {
        counts->samples[ry_status_of_stored(sqlite3_column_int(row, 0))]++;
        counts->rewards += sqlite3_column_int(row, 0) != RY_ERROR;
        counts->reward_sum += sqlite3_column_double(row, 1);
        counts->tokens += (uint64_t)sqlite3_column_int64(row, 2);
        if (sqlite3_column_int(row, 0) != RY_ERROR)
            ry_reward_curve_add(&counts->curve, (uint64_t)sqlite3_column_int64(row, 3),
                                sqlite3_column_double(row, 1));
    }
}

void ry_journal_recover(struct ry_journal *journal, bool is_thorough, bool forgets_errors)
{
    struct ry_database *database = &journal->database;
    struct ry_buffer scratch = {0};
    int64_t shard = 0;
    sqlite3_stmt *row;

    ry_database_script(database, "CREATE TEMP TABLE IF NOT EXISTS lost (prompt INT, sample INT)");
    while ((row = ry_database_run(database,
                                  "SELECT * FROM shards WHERE shard > ? ORDER BY shard LIMIT 1",
                                  "i", shard))) {
        struct ry_place last = ry_column_place(row, 0);

        sqlite3_reset(row);
        shard = last.shard;
        if (is_thorough || (last.size && is_damaged(journal, last, &scratch)))
            find_losses(journal, shard, &scratch);
        int64_t end = ry_database_number(ry_database_run(
            database, "SELECT start + size FROM shards WHERE shard = ?", "i", shard));

        if (!database->code)
            ry_shards_cut(&journal->shards, shard, end);
    }
    ry_buffer_free(&scratch);
    if (forgets_errors)
        ry_database_run(
            ry_journal_writer(journal),
            "INSERT INTO lost SELECT prompt, sample FROM samples WHERE status IN (?, ?)", "ii",
            (int64_t)RY_ERROR, (int64_t)RY_REWARDED_ERROR_STATUS);
    if (ry_database_number(ry_database_run(database, "SELECT count(*) FROM lost", "")))
        forget_losses(journal);
    count(journal);
    if (database->code)
        return;
    ry_shards_close(&journal->shards);
    ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS, shard + 1);
    ry_shards_cut(&journal->shards, shard + 1, 0);
}
