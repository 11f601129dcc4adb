/* game_store.h: a self-play job on disk. Its notes and an index of its games are in job.sqlite, and
 * the games are in a shard for each board. Safe from any thread. */
#ifndef RY_MANAGER_SELFPLAY_GAME_STORE_H
#define RY_MANAGER_SELFPLAY_GAME_STORE_H

#include "common/base/buffer.h"
#include "common/base/code.h"
#include "common/os/governor.h"
#include "rollout-manager/selfplay/search/played.h"

#include <stdatomic.h>

#define RY_SAMPLES_STORE "data.zarr"
#define RY_GAMES_FILE "games.pgn"

/* Ends the message of any failure that ry_game_store_repair would mend. */
#define RY_LOST_GAMES_ADVICE "resuming with `replay_lost` plays the lost games again"

enum { RY_ZARR_ROWS = 128, RY_MOST_SHARDS = 4096 };

struct ry_game_store;

struct ry_game_counts {
    uint64_t games;
    uint64_t plies;
    uint64_t samples;
    uint64_t first_wins, draws, second_wins;
    uint64_t reasons[RY_END_REASON_COUNT];
    uint64_t would_resign, would_resign_wrongly;
};

/* Locks the job against other processes, and cuts off what was never committed. The directory must
 * exist. RY_ABSENT if there is no job and none may be made. */
enum ry_code ry_game_store_open(const char *directory, bool may_create,
                                struct ry_game_store **result, struct ry_error *error);

/* Texts that the job's owner keeps with it, such as its settings. Reading replaces what `text`
 * holds, and is false if there is none. */
bool ry_game_store_read_note(struct ry_game_store *store, const char *key, struct ry_buffer *text);
void ry_game_store_write_note(struct ry_game_store *store, const char *key, struct ry_str text);

/* Copies the game, and does not wait for the disk. A failure is the next commit's. `shard` is below
 * RY_MOST_SHARDS. Of games with one number, the first is kept. */
void ry_game_store_add(struct ry_game_store *store, unsigned shard, const struct ry_played *game);

/* Puts the games and notes so far on disk. It is quick when there are none. After a failure, the
 * next one tries them again. */
bool ry_game_store_commit(struct ry_game_store *store, struct ry_error *error);

/* These three count only what is committed, and never wait for the disk. `result` is the first
 * player's, and may be NULL. */
bool ry_game_store_has(struct ry_game_store *store, uint64_t number, int *result);
struct ry_game_counts ry_game_store_counts(struct ry_game_store *store);
uint64_t ry_game_store_shard_samples(struct ry_game_store *store, unsigned shard);

/* Fails, naming it, if a shard is missing or shorter than its games. It reads none. */
bool ry_game_store_check_shards(struct ry_game_store *store, struct ry_error *error);

/* Forgets the games whose records are missing or damaged, so that they are played again. It reads
 * every shard, and commits. */
bool ry_game_store_repair(struct ry_game_store *store, uint64_t *forgotten, struct ry_error *error);

struct ry_package_plan {
    const struct ry_game *game;
    enum ry_phase_rule phase_rule;
    unsigned phases;
    bool has_samples; /* Else only the PGN is written. */
    const char *player;
    const char *rival;               /* NULL, or who moves first in odd games. */
    const atomic_bool *is_cancelled; /* May be NULL. */
    struct ry_governor *governor;    /* Likewise. */

    /* May be NULL. Is shown each game, and must not use the store. */
    void (*visit)(void *context, const struct ry_played *game);
    void *context;
};

/* Merges the shards into data.zarr and, where the game has one, games.pgn, in the order of the
 * games' numbers. Each appears whole or not at all. A missing or damaged shard is refused. */
bool ry_game_store_export(struct ry_game_store *store, const struct ry_package_plan *plan,
                          struct ry_error *error);

/* Discards what was not committed. Accepts NULL. */
void ry_game_store_close(struct ry_game_store *store);

#endif
