/* pool_state.h: the inside of a pool, for this folder alone. `lock` guards all of it and the
 * pool's side of every client, and each function here needs it. The pool's thread lets go of it
 * only to wait. */
#ifndef RY_MANAGER_INFERENCE_POOL_STATE_H
#define RY_MANAGER_INFERENCE_POOL_STATE_H

#include "common/base/thread.h"
#include "rollout-manager/inference/client.h"
#include "rollout-manager/inference/engine.h"

struct ry_engine_pool {
    const struct ry_log *log;
    struct ry_governor *governor;
    pthread_t thread;
    struct ry_fair_mutex lock;
    bool is_stopping;

    struct ry_transport *transport;
    struct ry_reply_piece scratch;
    struct ry_engine *engines[RY_MOST_ENGINES]; /* Owned. */
    size_t count;
    uint64_t changes; /* Grows when an engine is added or removed. */

    struct ry_targets *targets; /* Owned. */
    uint64_t followed_changes;
    uint64_t fact_changes;
    uint64_t saved_changes; /* UINT64_MAX in a pool that nobody saves. */

    struct ry_link clients; /* Of struct ry_client_load, in the order of their turns. */
    struct ry_link waiters; /* For orders. */
    size_t room;
    size_t most_in_flight; /* By the limit on open files. */
    const char *limit;     /* Static: which limit last held generation back. */
    double limited_at;
    double watch_at;
};

/* The part of a client that the pool reads. */
struct ry_client_load {
    struct ry_link link;
    size_t in_flight;
    size_t bytes;
    struct ry_client_report report;
};

#define EACH_CLIENT(name, pool) RY_EACH (struct ry_client_load, name, &(pool)->clients, link)

/* Gives the lock back, and has the thread look at what has changed. */
void ry_engine_pool_leave(struct ry_engine_pool *pool);

/* pool_orders.c, in each turn: the first before dispatching, and the second after it. */
void ry_engine_pool_follow_targets(struct ry_engine_pool *pool);
void ry_engine_pool_wake_waiters(struct ry_engine_pool *pool);

/* A sample is begun at `engine`. */
void ry_engine_pool_note_use(struct ry_engine_pool *pool, const struct ry_engine *engine);

/* The engines in the scope, in the pool's order. Returns how many. */
size_t ry_engine_pool_select(const struct ry_engine_pool *pool, struct ry_engine_scope scope,
                             struct ry_engine *selected[RY_MOST_ENGINES]);

/* Its index, or RY_NOT_FOUND. */
size_t ry_engine_pool_find(const struct ry_engine_pool *pool, const char *url);

/* Static; NULL unless one of the manager's own limits has just held generation back. */
const char *ry_engine_pool_limit(const struct ry_engine_pool *pool);

/* A client's turn: the first before dispatching, and the last after it. `is_tick` is set a few
 * times a second, for deadlines. */
void ry_client_begin_turn(struct ry_client_load *load, bool is_tick, double now);
bool ry_client_has_ready_request(struct ry_client_load *load);
bool ry_client_dispatch_one(struct ry_client_load *load, double now);
void ry_client_end_turn(struct ry_client_load *load, bool is_tick, double now);

/* The requests at `engine` wait again. */
void ry_client_take_back(struct ry_client_load *load, const struct ry_engine *engine);

/* Before an engine is freed. */
void ry_client_forget_engine(struct ry_client_load *load, const struct ry_engine *engine);

/* After targets, or the engines that they are for, have changed. */
void ry_client_follow_targets(struct ry_client_load *load);

#endif
