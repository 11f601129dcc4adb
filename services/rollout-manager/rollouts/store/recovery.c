/* The repair of a journal whose shards are torn or damaged. */
#include "rollout-manager/rollouts/store/tables.h"

/* Only the last shard can be torn by a crash. A few more are checked, for a copy that was cut
 * short; damage in any other is found by whoever reads it. */
enum { SHARDS_CHECKED = 16 };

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
    struct ry_database *database = ry_redo_begin(journal);
    struct ry_place last = {.shard = shard};

    for (sqlite3_stmt *row = ry_database_run(database,
                                             "SELECT group_number, sample, shard, start, size, "
                                             "checksum FROM samples WHERE shard = ?",
                                             "i", shard);
         row; row = ry_database_next(database, row)) {
        struct ry_place place = ry_column_place(row, 2);

        if (is_damaged(journal, place, scratch))
            ry_database_run(database, "INSERT INTO lost VALUES (?, ?, 0)", "ii",
                            (int64_t)sqlite3_column_int64(row, 0),
                            (int64_t)sqlite3_column_int64(row, 1));
        else if (place.start >= last.start)
            last = place;
    }
    ry_database_run(database, "UPDATE shards SET start = ?, size = ?, checksum = ? WHERE shard = ?",
                    "iiii", last.start, last.size, last.checksum, shard);
}

void ry_journal_recover(struct ry_journal *journal, enum ry_shard_check check)
{
    struct ry_database *database = &journal->database;
    struct ry_buffer scratch = {0};
    bool has_looked = false;
    bool is_thorough = check == RY_CHECK_ALL;
    int64_t last_shard =
        ry_database_number(ry_database_run(database, "SELECT max(shard) FROM shards", ""));
    int64_t shard = is_thorough ? 0 : last_shard - (check == RY_CHECK_TAILS ? SHARDS_CHECKED : 0);
    sqlite3_stmt *row;

    while ((row = ry_database_run(database,
                                  "SELECT shard, start, size, checksum FROM shards WHERE shard > ?"
                                  " ORDER BY shard LIMIT 1",
                                  "i", shard))) {
        struct ry_place last = ry_column_place(row, 0);

        sqlite3_reset(row);
        shard = last.shard;
        if (is_thorough || (last.size && is_damaged(journal, last, &scratch))) {
            find_losses(journal, shard, &scratch);
            has_looked = true;
        }
        int64_t end = ry_database_number(ry_database_run(
            database, "SELECT start + size FROM shards WHERE shard = ?", "i", shard));

        if (!database->code)
            ry_shards_cut(&journal->shards, shard, end);
    }
    ry_buffer_free(&scratch);
    if (has_looked &&
        ry_database_number(ry_database_run(database, "SELECT count(*) FROM lost", ""))) {
        ry_redo_lost(journal);
        ry_database_script(database, "UPDATE job SET state = 0 WHERE state = 1");
    }
    if (database->code)
        return;
    ry_shards_close(&journal->shards);
    ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS, last_shard + 1);
    ry_shards_cut(&journal->shards, last_shard + 1, 0);
}
