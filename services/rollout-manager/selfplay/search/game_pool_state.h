/* game_pool_state.h: what the game pool's own files share.
 *
 * One lock guards it all. Search, encoding, networks, softmax and callbacks run outside it. */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_GAME_POOL_STATE_H
#define RY_MANAGER_SELFPLAY_SEARCH_GAME_POOL_STATE_H

#include "rollout-manager/selfplay/search/game_pool.h"
#include "rollout-manager/selfplay/search/game_slot.h"
#include "rollout-manager/selfplay/search/leaf_queue.h"

/* A slot belongs to the thread that took it from `runnable`, until it waits or goes back. */
struct ry_pool_entry {
    struct ry_link link;
    struct ry_game_slot slot;
    struct ry_leaf **new_leaves;
    bool has_game;
    bool is_waiting;
};

/* A network, with its queue. One that takes no CPU has callers: threads of its own. */
struct ry_evaluator {
    struct ry_game_pool *game_pool;
    struct ry_leaf_queue queue;
    pthread_cond_t changed;
    double alarm;            /* When a caller will look at the queue unasked. */
    atomic_uint judged_rows; /* Of its first policies, for a softmax. Needs no lock. */
};

struct ry_game_pool {
    struct ry_game_pool_plan plan;
    unsigned evaluator_of[2][RY_MOST_PHASES];
    struct ry_evaluator evaluators[2 * RY_MOST_PHASES];
    unsigned evaluator_count;
    struct ry_pool_entry *entries;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct ry_eval_cache cache;
    struct ry_link runnable; /* Seats. */
    struct ry_link returned; /* Batches whose outputs are yet to be read. */
    unsigned searching;      /* Threads that are running a slot, or reading a batch. */
    unsigned idle_workers;
    unsigned open_slots;
    struct ry_game_pool_counts counts;

    bool is_over;
    bool has_failed;
    struct ry_error error;
};

/* All of these are called with the lock. `error` is NULL unless the game pool has failed. */
void ry_game_pool_end(struct ry_game_pool *game_pool, const struct ry_error *error);

/* Wakes the threads that have something to do. */
void ry_game_pool_wake(struct ry_game_pool *game_pool);

/* The three kinds of task. Each lets go of the lock for a while. */
void ry_game_pool_run_slot(struct ry_game_pool *game_pool, struct ry_pool_entry *entry);
void ry_game_pool_evaluate(struct ry_game_pool *game_pool, struct ry_leaf_batch *batch);
void ry_game_pool_read_batch(struct ry_game_pool *game_pool, struct ry_leaf_batch *batch);

#endif
