/* Opening a game store, and all that it does without the disk. */
#include "rollout-manager/selfplay/store/game_index.h"

#include "common/os/files.h"
#include "rollout-manager/selfplay/store/record.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static enum ry_code check_directory(const struct ry_game_store *store, bool may_create,
                                    struct ry_error *error)
{
    struct ry_path shards = ry_shard_folder(&store->shards);

    if (access(store->paths.file, F_OK) == 0 || errno != ENOENT)
        return RY_OK;
    if (!may_create)
        return ry_refuse(error, RY_ABSENT, "%s holds no job", store->paths.directory);
    if (access(shards.text, F_OK) == 0)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "%s is there already, but belongs to no job; use another directory",
                         shards.text);
    return RY_OK;
}

static bool set_note(struct ry_game_store *store, const char *key, struct ry_str text)
{
    return json_object_set_new_nocheck(store->notes, key,
                                       json_stringn_nocheck(text.data, text.size)) == 0;
}

static enum ry_code load(struct ry_game_store *store, bool may_create, struct ry_error *error)
{
    struct ry_database *database = &store->database;

    ry_job_file_open(database, &store->paths, &RY_GAME_STORE_FORMAT, may_create);
    for (sqlite3_stmt *row = ry_database_run(database, "SELECT key, text FROM notes", ""); row;
         row = ry_database_next(database, row))
        if (!set_note(store, ry_column_text(row, 0).data, ry_column_text(row, 1)))
            ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    ry_game_index_recover(store);
    if (database->code) {
        *error = database->failure;
        return database->code;
    }
    return ry_remove_tree(ry_path_in(store->paths.directory, RY_EXPORT_DRAFT).text, error)
               ? RY_OK
               : RY_INTERNAL;
}

enum ry_code ry_game_store_open(const char *directory, bool may_create,
                                struct ry_game_store **result, struct ry_error *error)
{
    struct ry_game_store *store = *result = ry_allocate(sizeof *store, error);

    if (!store)
        return RY_INTERNAL;
    pthread_mutex_init(&store->disk_lock, NULL);
    pthread_mutex_init(&store->lock, NULL);
    ry_link_init(&store->unsaved);
    ry_link_init(&store->added);
    ry_job_paths_init(&store->paths, directory);
    ry_shards_init(&store->shards, store->paths.directory, RY_GAME_SHARDS, 0);
    store->notes = json_object();
    enum ry_code code = store->notes ? check_directory(store, may_create, error)
                                     : ry_refuse(error, RY_INTERNAL, "out of memory");

    if (!code)
        code = load(store, may_create, error);
    if (code) {
        ry_game_store_close(store);
        *result = NULL;
    }
    return code;
}

bool ry_game_store_read_note(struct ry_game_store *store, const char *key, struct ry_buffer *text)
{
    pthread_mutex_lock(&store->lock);
    const json_t *note = json_object_get(store->notes, key);

    text->size = 0;
    if (note)
        ry_buffer_append(text, (struct ry_str){json_string_value(note), json_string_length(note)});
    pthread_mutex_unlock(&store->lock);
    return note != NULL;
}

void ry_game_store_write_note(struct ry_game_store *store, const char *key, struct ry_str text)
{
    pthread_mutex_lock(&store->lock);
    store->lacked_memory |= !set_note(store, key, text.data ? text : RY_STR(""));
    store->note_changes++;
    pthread_mutex_unlock(&store->lock);
}

static struct ry_added_game *copy_game(unsigned shard, const struct ry_played *game)
{
    struct ry_buffer record = {0};

    ry_game_record_write(&record, game);
    struct ry_added_game *added = record.failed ? NULL : malloc(sizeof *added + record.size);

    if (added) {
        memcpy(added->record, record.data, record.size);
        added->entry = (struct ry_game_entry){
            game->number,
            {shard, 0, (int64_t)record.size, ry_shard_checksum(ry_buffer_text(&record))},
            .plies = (uint32_t)game->ply_count,
            .result = game->result,
            .reason = game->reason,
            .would_resign = game->would_resign,
            .would_resign_wrongly = game->would_resign_wrongly};
        for (size_t i = 0; i < game->ply_count; i++)
            added->entry.samples += game->plies[i].policy_size != 0;
    }
    ry_buffer_free(&record);
    return added;
}

void ry_game_store_add(struct ry_game_store *store, unsigned shard, const struct ry_played *game)
{
    struct ry_added_game *added = copy_game(shard, game);

    pthread_mutex_lock(&store->lock);
    if (added)
        ry_list_append(&store->added, &added->link);
    store->lacked_memory |= !added;
    pthread_mutex_unlock(&store->lock);
}

bool ry_game_store_has(struct ry_game_store *store, uint64_t number, int *result)
{
    pthread_mutex_lock(&store->lock);
    bool is_there = ry_results_get(&store->tally->results, number, result);

    pthread_mutex_unlock(&store->lock);
    return is_there;
}

struct ry_game_counts ry_game_store_counts(struct ry_game_store *store)
{
    pthread_mutex_lock(&store->lock);
    struct ry_game_counts counts = store->tally->counts;

    pthread_mutex_unlock(&store->lock);
    return counts;
}

uint64_t ry_game_store_shard_samples(struct ry_game_store *store, unsigned shard)
{
    pthread_mutex_lock(&store->lock);
    uint64_t samples = store->tally->shards[shard].samples;

    pthread_mutex_unlock(&store->lock);
    return samples;
}

static void free_games(struct ry_link *games)
{
    for (struct ry_link *link; (link = ry_list_take(games));)
        free(RY_OWNER(link, struct ry_added_game, link));
}

void ry_game_store_close(struct ry_game_store *store)
{
    if (!store)
        return;
    free_games(&store->added);
    free_games(&store->unsaved);
    ry_game_tally_free(store->tally);
    json_decref(store->notes);
    ry_database_close(&store->database);
    ry_shards_close(&store->shards);
    pthread_mutex_destroy(&store->lock);
    pthread_mutex_destroy(&store->disk_lock);
    free(store);
}
