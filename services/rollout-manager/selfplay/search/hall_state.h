/* hall_state.h: what the hall's own files share.
 *
 * One lock guards it all. Search, encoding, networks, softmax and callbacks run outside it. */
#ifndef RY_MANAGER_SELFPLAY_HALL_STATE_H
#define RY_MANAGER_SELFPLAY_HALL_STATE_H

#include "rollout-manager/selfplay/search/board.h"
#include "rollout-manager/selfplay/search/hall.h"
#include "rollout-manager/selfplay/search/leaf_queue.h"

/* A board belongs to the thread that took it from `runnable`, until it waits or goes back. */
struct ry_seat {
    struct ry_link link;
    struct ry_game_board board;
    struct ry_leaf **new_leaves;
    bool has_game;
    bool is_waiting;
};

/* A network, with its queue. One that takes no CPU has callers: threads of its own. */
struct ry_station {
    struct ry_hall *hall;
    struct ry_leaf_queue queue;
    pthread_cond_t changed;
    double alarm;            /* When a caller will look at the queue unasked. */
    atomic_uint judged_rows; /* Of its first policies, for a softmax. Needs no lock. */
};

struct ry_hall {
    struct ry_hall_plan plan;
    unsigned station_of[2][RY_MOST_PHASES];
    struct ry_station stations[2 * RY_MOST_PHASES];
    unsigned station_count;
    struct ry_seat *seats;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct ry_answers cache;
    struct ry_link runnable; /* Seats. */
    struct ry_link returned; /* Batches whose outputs are yet to be read. */
    unsigned searching;      /* Threads that are running a board, or reading a batch. */
    unsigned idle_workers;
    unsigned open_boards;
    struct ry_hall_counts counts;

    bool is_over;
    bool has_failed;
    struct ry_error error;
};

/* All of these are called with the lock. `error` is NULL unless the hall has failed. */
void ry_hall_end(struct ry_hall *hall, const struct ry_error *error);

/* Wakes the threads that have something to do. */
void ry_hall_stir(struct ry_hall *hall);

/* The three kinds of task. Each lets go of the lock for a while. */
void ry_hall_run_board(struct ry_hall *hall, struct ry_seat *seat);
void ry_hall_evaluate(struct ry_hall *hall, struct ry_leaf_batch *batch);
void ry_hall_read_batch(struct ry_hall *hall, struct ry_leaf_batch *batch);

#endif
