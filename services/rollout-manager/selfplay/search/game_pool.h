/* game_pool.h: many games at once, on a few threads, sharing their networks' batches.
 *
 * A game depends only on the rules, its number and the networks' outputs. A network's batch is
 * `slots` times the rules' `batch_size`. It goes with fewer when no more can come, when the flush
 * time has passed, or when cores would be idle. game_slot.h and tree.h state the memory. */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_GAME_POOL_H
#define RY_MANAGER_SELFPLAY_SEARCH_GAME_POOL_H

#include "common/os/governor.h"
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/search/play_rules.h"
#include "rollout-manager/selfplay/search/played.h"

struct ry_game_pool;

/* A network for each phase of the game. */
struct ry_player {
    unsigned phases;
    struct ry_network *networks[RY_MOST_PHASES];
};

struct ry_game_pool_plan {
    struct ry_play_rules rules;
    struct ry_player player;

    /* With a rival, games 2k and 2k + 1 share an opening, and `player` moves first in 2k. */
    struct ry_player rival;

    unsigned slots;
    unsigned threads;
    double flush_seconds;         /* How long a part batch waits for more. */
    size_t cache_bytes;           /* 0 for no cache. */
    struct ry_governor *governor; /* May be NULL. */

    /* Both are called on the game pool's threads, never at once for one slot, and should not block.
     * A slot for which `next_game` is false stays empty. */
    bool (*next_game)(void *context, unsigned slot, uint64_t *number);
    void (*take_game)(void *context, unsigned slot, const struct ry_played *game);

    /* May be NULL. Is told, once for each, of a network that gives probabilities for logits. */
    void (*warn)(void *context, const char *text);
    void *context;
};

struct ry_game_pool_counts {
    uint64_t moves;
    uint64_t simulations;
    uint64_t cache_hits;
    uint64_t positions; /* Given to the networks. */
    uint64_t batches;
    double network_seconds;
};

/* Borrows what the plan points to, until the close. NULL on failure. */
struct ry_game_pool *ry_game_pool_open(const struct ry_game_pool_plan *plan,
                                       struct ry_error *error);

/* Returns when every slot is empty or the game pool was stopped, or false after a network failed.
 * Unfinished games are dropped. Call it once. */
bool ry_game_pool_run(struct ry_game_pool *pool, struct ry_error *error);

/* These two are safe from any thread, between the open and the close. */
void ry_game_pool_stop(struct ry_game_pool *pool);
struct ry_game_pool_counts ry_game_pool_counts(struct ry_game_pool *pool);

/* Accepts NULL. */
void ry_game_pool_close(struct ry_game_pool *pool);

#endif
