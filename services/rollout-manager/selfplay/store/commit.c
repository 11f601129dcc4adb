/* A commit: the games go to their shards, the shards are synced, and then the index is. */
#include "rollout-manager/selfplay/store/game_index.h"

#include "common/os/files.h"

#include <stdlib.h>

struct commit {
    struct ry_game_store *store;
    struct ry_added_game **games; /* Each number once, by shard. */
    size_t count;
    json_t *notes; /* NULL unless they changed. */
    uint64_t note_changes;
};

/* Games and notes are taken in one step, so a note is never on disk before an earlier game. */
static bool take_on(struct ry_game_store *store, json_t **notes, uint64_t *note_changes)
{
    pthread_mutex_lock(&store->lock);
    for (struct ry_link *link; (link = ry_list_take(&store->added));)
        ry_list_append(&store->unsaved, link);
    bool has_memory = !store->lacked_memory &&
                      ry_results_reserve(&store->tally->results, ry_list_length(&store->unsaved));

    store->lacked_memory = false;
    *note_changes = store->note_changes;
    if (*note_changes != store->saved_note_changes) {
        *notes = json_deep_copy(store->notes);
        has_memory &= *notes != NULL;
    }
    pthread_mutex_unlock(&store->lock);
    return has_memory;
}

static int compare_places(const void *left, const void *right)
{
    const struct ry_game_entry *a = &(*(struct ry_added_game *const *)left)->entry;
    const struct ry_game_entry *b = &(*(struct ry_added_game *const *)right)->entry;

    if (a->place.shard != b->place.shard)
        return a->place.shard < b->place.shard ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static bool choose_games(struct commit *commit)
{
    struct ry_link *unsaved = &commit->store->unsaved;
    size_t count = ry_list_length(unsaved);
    struct ry_results chosen = {0};

    commit->games = (struct ry_added_game **)calloc(count + 1, sizeof(struct ry_added_game *));
    if (!commit->games || !ry_results_reserve(&chosen, count))
        return false;
    RY_EACH (struct ry_added_game, game, unsaved, link) {
        uint64_t number = game->entry.number;

        if (ry_results_get(&commit->store->tally->results, number, NULL) ||
            ry_results_get(&chosen, number, NULL))
            continue;
        ry_results_put(&chosen, number, 0);
        commit->games[commit->count++] = game;
    }
    ry_results_free(&chosen);
    qsort((void *)commit->games, commit->count, sizeof(struct ry_added_game *), compare_places);
    return true;
}

/* The shard of the game at `index`, or -1 past either end. */
static int64_t shard_at(const struct commit *commit, size_t index)
{
    return index < commit->count ? commit->games[index]->entry.place.shard : -1;
}

static bool write_shards(const struct commit *commit, struct ry_error *error)
{
    struct ry_game_store *store = commit->store;
    struct ry_buffer records = {0};
    bool is_written = true;

    for (size_t i = 0; is_written && i < commit->count; i++) {
        struct ry_place *place = &commit->games[i]->entry.place;
        int64_t end = store->tally->shards[place->shard].end;

        place->start = end + (int64_t)records.size;
        ry_buffer_append(&records, (struct ry_str){commit->games[i]->record, (size_t)place->size});
        if (shard_at(commit, i + 1) == place->shard)
            continue;
        is_written = records.failed
                         ? ry_fail(error, "out of memory")
                         : ry_write_behind(ry_shard_path(&store->shards, place->shard).text, end,
                                           ry_buffer_text(&records), error);
        records.size = 0;
    }
    ry_buffer_free(&records);
    return is_written;
}

static bool save_shards(const struct commit *commit, struct ry_error *error)
{
    struct ry_game_store *store = commit->store;
    struct ry_path folder = ry_shard_folder(&store->shards);
    bool has_new_file = false;

    if (!ry_make_directories(folder.text, error) || !write_shards(commit, error))
        return false;
    for (size_t i = 0; i < commit->count; i++) {
        int64_t shard = shard_at(commit, i);

        if (shard == shard_at(commit, i + 1))
            continue;
        if (!ry_sync_file(ry_shard_path(&store->shards, shard).text, error))
            return false;
        has_new_file |= store->tally->shards[shard].end == 0;
    }
    if (has_new_file) {
        ry_sync_directory(folder.text);
        ry_sync_directory(store->paths.directory);
    }
    return true;
}

static bool save_index(const struct commit *commit, struct ry_error *error)
{
    struct ry_database *database = &commit->store->database;
    const char *key;
    const json_t *note;

    ry_database_script(database, "BEGIN");
    for (size_t i = 0; i < commit->count; i++)
        ry_game_index_put(commit->store, &commit->games[i]->entry);
    json_object_foreach (commit->notes, key, note)
        ry_database_run(database, "REPLACE INTO notes VALUES (?, ?)", "ss", ry_str_of(key),
                        (struct ry_str){json_string_value(note), json_string_length(note)});
    return ry_game_index_finish(commit->store, error) == RY_OK;
}

/* Gives back the space, which the index may need to record the failure. */
static void undo(const struct commit *commit)
{
    struct ry_game_store *store = commit->store;

    for (size_t i = 0; i < commit->count; i++) {
        int64_t shard = shard_at(commit, i);

        if (shard != shard_at(commit, i + 1))
            ry_shards_cut(&store->shards, shard, store->tally->shards[shard].end);
    }
}

static void publish(const struct commit *commit)
{
    struct ry_game_store *store = commit->store;

    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < commit->count; i++)
        ry_game_tally_add(store->tally, &commit->games[i]->entry);
    pthread_mutex_unlock(&store->lock);
    store->saved_note_changes = commit->note_changes;
    for (struct ry_link *link; (link = ry_list_take(&store->unsaved));)
        free(RY_OWNER(link, struct ry_added_game, link));
}

bool ry_game_store_commit(struct ry_game_store *store, struct ry_error *error)
{
    json_t *notes = NULL;
    uint64_t note_changes = 0;

    pthread_mutex_lock(&store->disk_lock);
    bool has_memory = take_on(store, &notes, &note_changes);
    struct commit commit = {store, .notes = notes, .note_changes = note_changes};
    bool is_saved = (has_memory && choose_games(&commit)) || ry_fail(error, "out of memory");

    if (is_saved && commit.count)
        is_saved = save_shards(&commit, error);
    if (is_saved && (commit.count || commit.notes))
        is_saved = save_index(&commit, error);
    if (is_saved)
        publish(&commit);
    else
        undo(&commit);
    pthread_mutex_unlock(&store->disk_lock);
    free((void *)commit.games);
    json_decref(commit.notes);
    return is_saved;
}
