/* The pool's side of targets: its engines and clients follow them, and callers wait for that. */

#include "common/base/clock.h"
#include "common/json/json_dump.h"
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
    engine->has_new_model = false;
    ry_updater_follow(engine, ry_now());
}

void ry_engine_pool_follow_targets(struct ry_engine_pool *pool)
{
    bool has_changed = pool->followed_changes != pool->changes;
    double now = ry_now();

    pool->followed_changes = pool->changes;
    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];

        /* The updater finds a new name when an engine has restarted. */
        if (engine->updater.has_news && engine->is_known &&
            strcmp(engine->model, engine->own->facts.model) != 0) {
            memcpy(engine->model, engine->own->facts.model, sizeof engine->model);
            engine->has_new_model = true;
        }
        pool->fact_changes += engine->has_new_model;
        has_changed |= engine->has_new_model;
        if (engine->has_new_model) {
            engine->updater.named_at = pool->fact_changes;
            retarget(pool, engine);
        }
        engine->updater.is_name_saved = pool->saved_changes >= engine->updater.named_at;
        ry_updater_work(engine, now);
        if (engine->breaker.in_flight && ry_updater_needs_engine(engine)) {
            take_back(pool, engine);
            ry_updater_work(engine, now);
        }
        pool->fact_changes += engine->updater.has_news;
        engine->updater.has_news = false;
    }
    EACH_CLIENT (client, pool)
        if (has_changed)
            ry_client_follow_targets(client);
}

void ry_engine_pool_note_use(struct ry_engine_pool *pool, const struct ry_engine *engine)
{
    struct ry_target *whole = pool->targets->items[0];

    if (engine->target->weights.stamp == whole->weights.stamp &&
        whole->facts.holds != whole->weights.stamp) {
        whole->facts.holds = whole->weights.stamp;
        pool->fact_changes++;
    }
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

static bool interrupts(const struct ry_engine *engine, const struct ry_engine_order *order)
{
    const struct ry_weights *weights = &engine->target->weights;

    if (order && order->kind == RY_PAUSE && engine->own->changed_at == order->stamp)
        return !order->lets_requests_finish;
    /* Its requests would be labelled with weights that it has yet to load. */
    return weights->stamp != engine->updater.sync.target.weights.stamp &&
           (*weights->path || *weights->adapter ||
            engine->own->covered_at != engine->target->stated_at);
}

void ry_engine_pool_commit(struct ry_engine_pool *pool, struct ry_targets *targets,
                           const struct ry_engine_order *order)
{
    if (order)
        log_rollback(pool, targets, order);
    ry_fair_lock(&pool->lock);
    struct ry_targets *earlier = pool->targets;

    pool->targets = targets;
    if (earlier->items[0]->facts.holds > targets->items[0]->facts.holds)
        targets->items[0]->facts = earlier->items[0]->facts;
    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];
        struct ry_target *own = ry_targets_find(targets, engine->spec.url, "");

        own->facts = engine->own->facts; /* They may be newer than the copy. */
        engine->own = own;
        retarget(pool, engine);
        /* Nothing has looked at it yet, and another manager may have put it to sleep. */
        engine->updater.sync.must_read |= order && order->kind == RY_WAKE &&
                                          own->changed_at == order->stamp && !own->weights.stamp;
        if (interrupts(engine, order))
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
    return !engine->breaker.in_flight && !ry_aborts_are_pending(engine) &&
           !ry_updater_is_busy(engine);
}

static bool is_settled(const struct ry_engine *engine)
{
    return engine->updater.settled == engine->updater.followed;
}

void ry_engine_pool_wake_waiters(struct ry_engine_pool *pool)
{
    bool has_news = false;

    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];
        bool has_drained = engine->is_drain_awaited && is_drained(engine);
        bool has_settled = engine->is_pass_awaited && is_settled(engine);

        engine->is_drain_awaited &= !has_drained;
        engine->is_pass_awaited &= !has_settled;
        has_news |= has_drained || has_settled;
    }
    if (has_news)
        ry_wake_all(&pool->waiters);
}

/* What a later call has done to an engine against the order, or NULL. */
static const char *undoing(const struct ry_target *target, const struct ry_engine_order *order)
{
    if (order->kind == RY_PAUSE)
        return !target->paused_at || target->paused_at > order->stamp ? "resumed" : NULL;
    if (order->kind == RY_RESUME)
        return NULL;
    if (target->is_asleep != (order->kind == RY_SLEEP))
        return target->is_asleep ? "asked for the sleep of" : "woken";
    return order->kind == RY_LOAD && target->weights.stamp > order->stamp ? "given other weights to"
                                                                          : NULL;
}

static bool has_failed(const struct ry_engine *engine, const struct ry_engine_order *order)
{
    const struct ry_sync *sync = &engine->updater.sync;

    if (order->kind == RY_PAUSE || (order->kind == RY_RESUME && order->version < 0))
        return false;
    if (order->kind == RY_LOAD && engine->own->facts.holds != engine->target->weights.stamp)
        return true;
    return sync->has_failed || (order->version >= 0 && sync->state == RY_WEIGHTS_MISSING);
}

static enum ry_code conclude(struct ry_engine *const *engines, size_t count,
                             const struct ry_engine_order *order, json_t *failures,
                             struct ry_error *error)
{
    const struct ry_engine *failed = NULL;
    size_t failure_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct ry_sync *sync = &engines[i]->updater.sync;

        if (!has_failed(engines[i], order))
            continue;
        failure_count++;
        failed = !failed || failed->updater.sync.was_unreachable ? engines[i] : failed;
        json_array_append_new(failures, json_pack("{ss so}", "url", engines[i]->spec.url, "problem",
                                                  ry_message_or_null(sync->problem.message)));
    }
    if (order->kind == RY_LOAD && !count)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "none of these engines is in the pool");
    /* A trainer would run out of memory beside a single engine that is still awake. */
    if (!failed || order->kind == RY_RESUME ||
        (failure_count < count &&
         (order->kind != RY_SLEEP || failed->updater.sync.was_unreachable)))
        return RY_OK;
    return ry_refuse(error,
                     failed->updater.sync.was_unreachable ? RY_UNAVAILABLE : RY_FAILED_PRECONDITION,
                     "%s; %s: %s",
                     order->kind == RY_LOAD    ? "no engine has the weights"
                     : order->kind == RY_SLEEP ? "not every engine sleeps"
                                               : "no engine has woken",
                     failed->spec.url, failed->updater.sync.problem.message);
}

static bool is_done(struct ry_engine_pool *pool, const struct ry_engine_order *order,
                    json_t *failures, enum ry_code *code, struct ry_error *error)
{
    struct ry_engine *engines[RY_MOST_ENGINES];
    size_t count = ry_engine_pool_select(pool, order->scope, engines);
    bool is_waiting = false;

    for (size_t i = 0; i < count; i++) {
        struct ry_engine *engine = engines[i];
        const char *deed = undoing(engine->target, order);

        if (deed && engine->target->changed_at > order->stamp) {
            *code = ry_refuse(error, RY_ALREADY_EXISTS, "another call has %s %s meanwhile", deed,
                              engine->spec.url);
            return true;
        }
        if (order->kind == RY_PAUSE && !is_drained(engine))
            is_waiting = engine->is_drain_awaited = true;
        else if (order->kind != RY_PAUSE && (order->kind != RY_RESUME || order->version >= 0) &&
                 !is_settled(engine))
            is_waiting = engine->is_pass_awaited = true;
    }
    *code = is_waiting ? RY_OK : conclude(engines, count, order, failures, error);
    return !is_waiting;
}

bool ry_engine_pool_is_done(struct ry_engine_pool *pool, const struct ry_engine_order *order,
                            struct ry_waiter *waiter, json_t *failures, enum ry_code *code,
                            struct ry_error *error)
{
    ry_fair_lock(&pool->lock);
    bool has_ended = is_done(pool, order, failures, code, error);

    ry_link_remove(&waiter->link);
    if (!has_ended)
        ry_list_append(&pool->waiters, &waiter->link);
    ry_fair_unlock(&pool->lock);
    return has_ended;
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

uint64_t ry_engine_pool_fact_changes(struct ry_engine_pool *pool)
{
    ry_fair_lock(&pool->lock);
    uint64_t changes = pool->fact_changes;

    ry_fair_unlock(&pool->lock);
    return changes;
}

void ry_engine_pool_note_saved(struct ry_engine_pool *pool, uint64_t fact_changes)
{
    ry_fair_lock(&pool->lock);
    pool->saved_changes = fact_changes;
    ry_engine_pool_leave(pool);
}
