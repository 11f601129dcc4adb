/* game_index.h: the inside of a game store, for the files beside it. */
#ifndef RY_MANAGER_SELFPLAY_GAME_INDEX_H
#define RY_MANAGER_SELFPLAY_GAME_INDEX_H

#include "common/base/list.h"
#include "rollout-manager/jobs/database.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/jobs/shards.h"
#include "rollout-manager/selfplay/store/game_store.h"
#include "rollout-manager/selfplay/store/results.h"

#include <jansson.h>
#include <pthread.h>

#define RY_GAME_SHARDS "games"

/* Where an export is made, in the job's directory. */
#define RY_EXPORT_DRAFT "export.tmp"

extern const struct ry_job_format RY_GAME_STORE_FORMAT;

/* A row of the index. */
struct ry_game_entry {
    uint64_t number;
    struct ry_place place;
    uint32_t plies;
    uint32_t samples;
    int result;
    enum ry_end_reason reason;
    bool would_resign;
    bool would_resign_wrongly;
};

struct ry_added_game {
    struct ry_link link;
    struct ry_game_entry entry; /* Its start is chosen at the commit. */
    char record[];
};

/* The committed games. */
struct ry_game_tally {
    struct ry_results results;
    struct ry_game_counts counts;
    struct {
        uint64_t samples;
        int64_t end;
    } shards[RY_MOST_SHARDS];
};

struct ry_game_store {
    struct ry_job_paths paths;

    /* Held while the disk is used, and taken first. */
    pthread_mutex_t disk_lock;
    struct ry_database database;
    struct ry_shards shards;
    struct ry_link unsaved; /* Games that a commit has taken on. They stay if it fails. */
    uint64_t saved_note_changes;

    /* Never held while the disk is used. */
    pthread_mutex_t lock;
    struct ry_link added;
    bool lacked_memory;
    json_t *notes;
    uint64_t note_changes;

    struct ry_game_tally *tally; /* Changing it takes both locks, and reading it either. */
};

/* There must be room in its results. */
void ry_game_tally_add(struct ry_game_tally *tally, const struct ry_game_entry *entry);

/* Accepts NULL. */
void ry_game_tally_free(struct ry_game_tally *tally);

/* The rest need the disk's lock, and leave their failures in the database. */

void ry_game_index_put(struct ry_game_store *store, const struct ry_game_entry *entry);

/* In the order of their numbers, until `visit` is false. */
void ry_game_index_walk(struct ry_game_store *store,
                        bool (*visit)(void *context, const struct ry_game_entry *entry),
                        void *context);

/* Makes the tally afresh, and cuts off whatever the index does not point to. */
void ry_game_index_recover(struct ry_game_store *store);

/* Commits, or else rolls back and takes the failure, so that the database can be used again. */
enum ry_code ry_game_index_finish(struct ry_game_store *store, struct ry_error *error);

#endif
