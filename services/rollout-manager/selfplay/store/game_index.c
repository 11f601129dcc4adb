/* The table of games, and making it agree with the shards. */
#include "rollout-manager/selfplay/store/game_index.h"

#include "rollout-manager/selfplay/store/record.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

const struct ry_job_format RY_GAME_STORE_FORMAT = {
    .name = "self-play",
    .application = RY_SELFPLAY_APPLICATION,
    .version = 1,
    .schema = "CREATE TABLE notes (key TEXT PRIMARY KEY, text TEXT);"
              "CREATE TABLE games (number INTEGER PRIMARY KEY, shard INT, start INT, size INT,"
              "  checksum INT, plies INT, samples INT, result INT, reason INT, would_resign INT,"
              "  would_resign_wrongly INT)"};

void ry_game_tally_add(struct ry_game_tally *tally, const struct ry_game_entry *entry)
{
    struct ry_game_counts *counts = &tally->counts;
    int64_t end = entry->place.start + entry->place.size;

    ry_results_put(&tally->results, entry->number, entry->result);
    counts->games++;
    counts->plies += entry->plies;
    counts->samples += entry->samples;
    counts->first_wins += entry->result > 0;
    counts->draws += entry->result == 0;
    counts->second_wins += entry->result < 0;
    counts->reasons[entry->reason]++;
    counts->would_resign += entry->would_resign;
    counts->would_resign_wrongly += entry->would_resign_wrongly;
    tally->shards[entry->place.shard].samples += entry->samples;
    if (end > tally->shards[entry->place.shard].end)
        tally->shards[entry->place.shard].end = end;
}

void ry_game_tally_free(struct ry_game_tally *tally)
{
    if (tally)
        ry_results_free(&tally->results);
    free(tally);
}

void ry_game_index_put(struct ry_game_store *store, const struct ry_game_entry *entry)
{
    const struct ry_place *place = &entry->place;

    ry_database_run(&store->database, "INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    "iiiiiiiiiii", (int64_t)entry->number, place->shard, place->start, place->size,
                    place->checksum, (int64_t)entry->plies, (int64_t)entry->samples,
                    (int64_t)entry->result, (int64_t)entry->reason, (int64_t)entry->would_resign,
                    (int64_t)entry->would_resign_wrongly);
}

static bool read_entry(sqlite3_stmt *row, struct ry_game_entry *entry)
{
    struct ry_place place = ry_column_place(row, 1);

    *entry = (struct ry_game_entry){(uint64_t)sqlite3_column_int64(row, 0),
                                    place,
                                    .plies = (uint32_t)sqlite3_column_int(row, 5),
                                    .samples = (uint32_t)sqlite3_column_int(row, 6),
                                    .result = sqlite3_column_int(row, 7),
                                    .reason = (enum ry_end_reason)sqlite3_column_int(row, 8),
                                    .would_resign = sqlite3_column_int(row, 9),
                                    .would_resign_wrongly = sqlite3_column_int(row, 10)};
    return (uint64_t)place.shard < RY_MOST_SHARDS && (uint64_t)place.start < INT64_MAX / 2 &&
           (uint64_t)place.size <= RY_LARGEST_RECORD && entry->plies <= RY_MOST_PLIES &&
           entry->samples <= entry->plies && entry->result >= -1 && entry->result <= 1 &&
           (unsigned)entry->reason < RY_END_REASON_COUNT;
}

void ry_game_index_walk(struct ry_game_store *store,
                        bool (*visit)(void *context, const struct ry_game_entry *entry),
                        void *context)
{
    struct ry_database *database = &store->database;
    sqlite3_stmt *row = ry_database_run(database, "SELECT * FROM games ORDER BY number", "");
    struct ry_game_entry entry;
    struct ry_error error;

    for (; row; row = ry_database_next(database, row)) {
        if (!read_entry(row, &entry)) {
            ry_fail(&error, "%s is damaged at game %" PRIu64, store->paths.file, entry.number);
            ry_database_fail(database, RY_INTERNAL, &error);
        }
        if (database->code || !visit(context, &entry))
            break;
    }
    sqlite3_reset(row);
}

static bool count(void *context, const struct ry_game_entry *entry)
{
    struct ry_game_tally **tally = context;

    if (ry_results_reserve(&(*tally)->results, 1)) {
        ry_game_tally_add(*tally, entry);
        return true;
    }
    ry_game_tally_free(*tally);
    *tally = NULL;
    return false;
}

static void cut_shards(struct ry_game_store *store)
{
    struct ry_path folder = ry_shard_folder(&store->shards);
    DIR *listing = opendir(folder.text);

    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        char *end;
        unsigned long shard = strtoul(file->d_name, &end, 10);

        if (shard < RY_MOST_SHARDS && strcmp(end, "." RY_GAME_SHARDS) == 0)
            ry_shards_cut(&store->shards, (int64_t)shard, store->tally->shards[shard].end);
    }
    closedir(listing);
}

void ry_game_index_recover(struct ry_game_store *store)
{
    struct ry_game_tally *tally = calloc(1, sizeof *tally);

    if (tally)
        ry_game_index_walk(store, count, (void *)&tally);
    if (!tally)
        ry_database_fail(&store->database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    if (store->database.code) {
        ry_game_tally_free(tally);
        return;
    }
    pthread_mutex_lock(&store->lock);
    ry_game_tally_free(store->tally);
    store->tally = tally;
    pthread_mutex_unlock(&store->lock);
    cut_shards(store);
}

enum ry_code ry_game_index_finish(struct ry_game_store *store, struct ry_error *error)
{
    struct ry_database *database = &store->database;

    /* A shard that is kept open would hide its removal from the next reader. */
    ry_shards_close(&store->shards);
    if (!database->code && !sqlite3_get_autocommit(database->connection))
        ry_database_script(database, "COMMIT");
    enum ry_code code = database->code;

    if (code) {
        *error = database->failure;
        ry_database_roll_back(database);
    }
    return code;
}

static bool check_shard(const struct ry_game_store *store, int64_t shard, struct ry_error *error)
{
    struct ry_path path = ry_shard_path(&store->shards, shard);
    int64_t end = store->tally->shards[shard].end;
    struct stat file;

    if (stat(path.text, &file) != 0)
        return errno == ENOENT ? ry_fail(error, "%s is missing; " RY_LOST_GAMES_ADVICE, path.text)
                               : ry_fail_errno(error, "cannot read %s", path.text);
    return file.st_size >= end ||
           ry_fail(error,
                   "%s is missing %" PRId64 " of its %" PRId64 " bytes; " RY_LOST_GAMES_ADVICE,
                   path.text, end - file.st_size, end);
}

bool ry_game_store_check_shards(struct ry_game_store *store, struct ry_error *error)
{
    bool are_whole = true;

    pthread_mutex_lock(&store->disk_lock);
    for (int64_t shard = 0; are_whole && shard < RY_MOST_SHARDS; shard++)
        are_whole = store->tally->shards[shard].end == 0 || check_shard(store, shard, error);
    pthread_mutex_unlock(&store->disk_lock);
    return are_whole;
}

struct repair {
    struct ry_game_store *store;
    struct ry_buffer record;
    uint64_t forgotten;
};

/* SQLite lets the current row be deleted. A record that cannot be read at the moment is kept. */
static bool forget_if_damaged(void *context, const struct ry_game_entry *entry)
{
    struct repair *repair = context;
    struct ry_database *database = &repair->store->database;
    struct ry_error error;

    repair->record.size = 0;
    enum ry_record_state reading =
        ry_shards_read(&repair->store->shards, entry->place, &repair->record, &error);

    if (reading == RY_RECORD_UNREADABLE)
        ry_database_fail(database, RY_INTERNAL, &error);
    if (reading == RY_RECORD_DAMAGED)
        ry_database_run(database, "DELETE FROM games WHERE number = ?", "i",
                        (int64_t)entry->number);
    repair->forgotten += reading == RY_RECORD_DAMAGED;
    return true;
}

bool ry_game_store_repair(struct ry_game_store *store, uint64_t *forgotten, struct ry_error *error)
{
    struct repair repair = {.store = store};

    pthread_mutex_lock(&store->disk_lock);
    ry_database_script(&store->database, "BEGIN");
    ry_game_index_walk(store, forget_if_damaged, &repair);
    ry_database_script(&store->database, "COMMIT");
    if (repair.forgotten)
        ry_game_index_recover(store);
    bool is_repaired = ry_game_index_finish(store, error) == RY_OK;

    pthread_mutex_unlock(&store->disk_lock);
    ry_buffer_free(&repair.record);
    *forgotten = is_repaired ? repair.forgotten : 0;
    return is_repaired && ry_game_store_commit(store, error);
}
