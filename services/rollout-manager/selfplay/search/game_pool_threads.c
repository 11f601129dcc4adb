/* Which of the game pool's threads does what, and when. Workers search, and call the networks that
 * take CPU. Callers only wait for the others. */
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "rollout-manager/selfplay/search/game_pool_state.h"

#include <math.h>
#include <stdlib.h>

void ry_game_pool_end(struct ry_game_pool *game_pool, const struct ry_error *error)
{
    /* A stop may well break a network's call, which is then no failure. */
    if (game_pool->is_over)
        return;
    game_pool->is_over = true;
    game_pool->has_failed = error != NULL;
    if (error)
        game_pool->error = *error;
    pthread_cond_broadcast(&game_pool->has_work);
    for (unsigned i = 0; i < game_pool->evaluator_count; i++)
        pthread_cond_broadcast(&game_pool->evaluators[i].changed);
}

static bool has_search_to_do(const struct ry_game_pool *game_pool)
{
    return !ry_link_is_alone(&game_pool->runnable) || !ry_link_is_alone(&game_pool->returned);
}

static double due_time(const struct ry_game_pool *game_pool, const struct ry_leaf_queue *queue)
{
    /* A device that is at work loses nothing by waiting for its own answers. A core would. */
    bool may_more_come = game_pool->searching > 0 || has_search_to_do(game_pool) ||
                         (queue->running > 0 && !queue->network->takes_cpu);

    return ry_leaf_queue_due(queue, may_more_come, game_pool->plan.flush_seconds);
}

static bool has_come(double time)
{
    return time == 0 || (time < INFINITY && time <= ry_now());
}

/* The queue whose batch a worker should evaluate now, or NULL. */
static struct ry_leaf_queue *due_on_cpu(struct ry_game_pool *game_pool)
{
    struct ry_leaf_queue *first = NULL;
    double first_time = INFINITY;

    for (unsigned i = 0; i < game_pool->evaluator_count; i++) {
        struct ry_leaf_queue *queue = &game_pool->evaluators[i].queue;
        double time = queue->network->takes_cpu ? due_time(game_pool, queue) : INFINITY;

        if (time < first_time) {
            first = queue;
            first_time = time;
        }
    }
    return has_come(first_time) ? first : NULL;
}

static void stir_callers(struct ry_game_pool *game_pool)
{
    for (unsigned i = 0; i < game_pool->evaluator_count; i++) {
        struct ry_evaluator *evaluator = &game_pool->evaluators[i];
        double time =
            evaluator->queue.network->takes_cpu ? INFINITY : due_time(game_pool, &evaluator->queue);

        if (time < evaluator->alarm) {
            evaluator->alarm = time;
            pthread_cond_signal(&evaluator->changed);
        }
    }
}

void ry_game_pool_wake(struct ry_game_pool *game_pool)
{
    stir_callers(game_pool);
    if (game_pool->idle_workers > 0 && (has_search_to_do(game_pool) || due_on_cpu(game_pool)))
        pthread_cond_signal(&game_pool->has_work);
}

static bool do_task(struct ry_game_pool *game_pool)
{
    struct ry_leaf_queue *queue;
    struct ry_link *link;

    if ((link = ry_list_take(&game_pool->returned)))
        ry_game_pool_read_batch(game_pool, RY_OWNER(link, struct ry_leaf_batch, link));
    else if ((queue = due_on_cpu(game_pool)))
        ry_game_pool_evaluate(
            game_pool,
            ry_leaf_queue_take(queue, has_search_to_do(game_pool) ? 0 : game_pool->idle_workers));
    else if ((link = ry_list_take(&game_pool->runnable)))
        ry_game_pool_run_slot(game_pool, RY_OWNER(link, struct ry_pool_entry, link));
    else
        return false;
    return true;
}

static void keep_to_governor(struct ry_game_pool *game_pool)
{
    if (!game_pool->plan.governor || game_pool->is_over ||
        !ry_governor_is_in_debt(game_pool->plan.governor))
        return;
    stir_callers(game_pool);
    pthread_mutex_unlock(&game_pool->lock);
    ry_governor_pace(game_pool->plan.governor);
    pthread_mutex_lock(&game_pool->lock);
}

/* It needs no alarm: a part batch is held back only while some worker is busy, who looks again. */
static void *work(void *opaque)
{
    struct ry_game_pool *game_pool = opaque;

    /* Else the worker that a caller wakes takes its core, and the device waits for its next batch.
     */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&game_pool->lock);
    while (!game_pool->is_over) {
        if (do_task(game_pool)) {
            keep_to_governor(game_pool);
            continue;
        }
        stir_callers(game_pool);
        game_pool->idle_workers++;
        pthread_cond_wait(&game_pool->has_work, &game_pool->lock);
        game_pool->idle_workers--;
    }
    pthread_mutex_unlock(&game_pool->lock);
    return NULL;
}

static void wait_until(struct ry_evaluator *evaluator, double time)
{
    evaluator->alarm = time;
    if (time == INFINITY) {
        pthread_cond_wait(&evaluator->changed, &evaluator->game_pool->lock);
        return;
    }
    struct timespec deadline = ry_timespec(time);

    pthread_cond_clockwait(&evaluator->changed, &evaluator->game_pool->lock, CLOCK_MONOTONIC,
                           &deadline);
}

static void *call(void *opaque)
{
    struct ry_evaluator *evaluator = opaque;
    struct ry_game_pool *game_pool = evaluator->game_pool;

    pthread_mutex_lock(&game_pool->lock);
    while (!game_pool->is_over) {
        double time = due_time(game_pool, &evaluator->queue);

        if (!has_come(time)) {
            wait_until(evaluator, time);
            continue;
        }
        evaluator->alarm = INFINITY;
        ry_game_pool_evaluate(game_pool, ry_leaf_queue_take(&evaluator->queue, 0));
        pthread_cond_signal(&game_pool->has_work);
        if (game_pool->plan.governor)
            ry_governor_charge(game_pool->plan.governor);
    }
    pthread_mutex_unlock(&game_pool->lock);
    return NULL;
}

static size_t callers_of(const struct ry_evaluator *evaluator)
{
    const struct ry_network *network = evaluator->queue.network;

    return network->takes_cpu ? 0 : ry_max(1, network->concurrency);
}

static bool start_threads(struct ry_game_pool *game_pool, pthread_t *threads, size_t *count,
                          struct ry_error *error)
{
    for (; *count < game_pool->plan.threads; ++*count) {
        if (!ry_thread_start(&threads[*count], work, game_pool, error))
            return false;
    }
    for (unsigned i = 0; i < game_pool->evaluator_count; i++) {
        for (size_t end = *count + callers_of(&game_pool->evaluators[i]); *count < end; ++*count) {
            if (!ry_thread_start(&threads[*count], call, &game_pool->evaluators[i], error))
                return false;
        }
    }
    return true;
}

bool ry_game_pool_run(struct ry_game_pool *game_pool, struct ry_error *error)
{
    size_t most = game_pool->plan.threads;
    size_t count = 0;

    for (unsigned i = 0; i < game_pool->evaluator_count; i++)
        most += callers_of(&game_pool->evaluators[i]);
    pthread_t *threads = ry_allocate(most * sizeof *threads, error);

    if (!threads)
        return false;
    pthread_mutex_lock(&game_pool->lock);
    if (!start_threads(game_pool, threads, &count, error))
        ry_game_pool_end(game_pool, error);
    pthread_mutex_unlock(&game_pool->lock);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    if (game_pool->has_failed)
        *error = game_pool->error;
    return !game_pool->has_failed;
}
