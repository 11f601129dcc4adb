/* The pool's side of targets: its engines and clients follow them, and callers wait for that. */

#include "rollout-manager/inference/pool_state.h"

size_t ry_engine_pool_select(const struct ry_engine_pool *pool, struct ry_engine_scope scope,
                             struct ry_engine *selected[RY_MOST_ENGINES])
{
    bool is_selected[RY_MOST_TARGETS];
    size_t count = 0;

    ry_targets_select(pool->targets, scope, is_selected);
    for (size_t i = 0; i < pool->count; i++)
        if (is_selected[ry_targets_index(pool->targets, pool->engines[i]->spec.url)])
            selected[count++] = pool->engines[i];
    return count;
}

static void take_back(struct ry_engine_pool *pool, const struct ry_engine *engine)
{
    EACH_CLIENT (client, pool)
        ry_client_take_back(client, engine);
}

static void retarget(struct ry_engine_pool *pool, struct ry_engine *engine)
{
    engine->target = ry_targets_resolve(pool->targets, engine->own);
    /* An engine that was away for its update need not sit out its back-off. */
    if (engine->is_paused && !engine->target->paused_at)
        engine->breaker.rests_until = engine->breaker.rests = 0;
    engine->is_paused = engine->target->paused_at != 0;
}

void ry_engine_pool_follow_targets(struct ry_engine_pool *pool)
{
    bool has_changed = pool->followed_changes != pool->changes;

    pool->followed_changes = pool->changes;
    for (size_t i = 0; i < pool->count; i++) {
        if (!pool->engines[i]->target) {
            retarget(pool, pool->engines[i]);
            has_changed = true;
        }
    }
    EACH_CLIENT (client, pool)
        if (has_changed)
            ry_client_follow_targets(client);
}

struct ry_targets *ry_engine_pool_targets(struct ry_engine_pool *pool)
{
    ry_fair_lock(&pool->lock);
    struct ry_targets *copy = ry_targets_copy(pool->targets);

    ry_fair_unlock(&pool->lock);
    return copy;
}

static void log_rollback(const struct ry_engine_pool *pool, const struct ry_targets *targets,
                         const struct ry_engine_order *order)
{
    if (ry_targets_history(targets, order->scope, order->stamp - 1).lowest != INT64_MAX)
        RY_LOG(pool->log, RY_WARNING, "the weights went back, so samples of newer ones are void",
               ry_log_number("to", (double)order->version));
}

void ry_engine_pool_commit(struct ry_engine_pool *pool, struct ry_targets *targets,
                           const struct ry_engine_order *order)
{
    if (order)
        log_rollback(pool, targets, order);
    ry_fair_lock(&pool->lock);
    struct ry_targets *earlier = pool->targets;

    pool->targets = targets;
    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];
        struct ry_target *own = ry_targets_find(targets, engine->spec.url, "");

        own->facts = engine->own->facts; /* They may be newer than the copy. */
        engine->own = own;
        retarget(pool, engine);
        if (order && order->kind == RY_PAUSE && !order->lets_requests_finish &&
            own->changed_at == order->stamp)
            take_back(pool, engine);
    }
    EACH_CLIENT (client, pool)
        ry_client_follow_targets(client);
    ry_wake_all(&pool->waiters);
    ry_engine_pool_leave(pool);
    ry_targets_free(earlier);
}

static bool is_drained(const struct ry_engine *engine)
{
    return !engine->breaker.in_flight && !ry_aborts_are_pending(engine);
}

void ry_engine_pool_wake_waiters(struct ry_engine_pool *pool)
{
    bool has_news = false;

    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];

        if (engine->is_awaited && is_drained(engine)) {
            engine->is_awaited = false;
            has_news = true;
        }
    }
    if (has_news)
        ry_wake_all(&pool->waiters);
}

static bool is_paused(struct ry_engine *const *engines, size_t count,
                      const struct ry_engine_order *order, enum ry_code *code,
                      struct ry_error *error)
{
    bool is_done = true;

    for (size_t i = 0; i < count; i++) {
        uint64_t paused_at = engines[i]->target->paused_at;

        if (!paused_at || paused_at > order->stamp) {
            *code = ry_refuse(error, RY_ALREADY_EXISTS, "another call has resumed %s meanwhile",
                              engines[i]->spec.url);
            return true;
        }
        engines[i]->is_awaited |= !is_drained(engines[i]);
        is_done &= is_drained(engines[i]);
    }
    return is_done;
}

bool ry_engine_pool_is_done(struct ry_engine_pool *pool, const struct ry_engine_order *order,
                            struct ry_waiter *waiter, enum ry_code *code, struct ry_error *error)
{
    struct ry_engine *engines[RY_MOST_ENGINES];

    *code = RY_OK;
    ry_fair_lock(&pool->lock);
    size_t count = ry_engine_pool_select(pool, order->scope, engines);
    bool is_done = order->kind != RY_PAUSE || is_paused(engines, count, order, code, error);

    ry_link_remove(&waiter->link);
    if (!is_done)
        ry_list_append(&pool->waiters, &waiter->link);
    ry_fair_unlock(&pool->lock);
    return is_done;
}

void ry_engine_pool_withdraw(struct ry_engine_pool *pool, struct ry_waiter *waiter)
{
    ry_fair_lock(&pool->lock);
    ry_link_remove(&waiter->link);
    ry_fair_unlock(&pool->lock);
}

struct ry_weight_history ry_engine_pool_history(struct ry_engine_pool *pool, const json_t *engines,
                                                const char *model, uint64_t since)
{
    ry_fair_lock(&pool->lock);
    struct ry_weight_history history =
        ry_targets_history(pool->targets, (struct ry_engine_scope){engines, model, NULL}, since);

    ry_fair_unlock(&pool->lock);
    return history;
}

uint64_t ry_engine_pool_used_weights(struct ry_engine_pool *pool)
{
    ry_fair_lock(&pool->lock);
    uint64_t stamp = pool->used_weights;

    ry_fair_unlock(&pool->lock);
    return stamp;
}
