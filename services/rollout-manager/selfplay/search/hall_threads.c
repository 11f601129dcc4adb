/* Which of the hall's threads does what, and when. Workers search, and call the networks that take
 * CPU. Callers only wait for the others. */
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "rollout-manager/selfplay/search/hall_state.h"

#include <math.h>
#include <stdlib.h>

void ry_hall_end(struct ry_hall *hall, const struct ry_error *error)
{
    /* A stop may well break a network's call, which is then no failure. */
    if (hall->is_over)
        return;
    hall->is_over = true;
    hall->has_failed = error != NULL;
    if (error)
        hall->error = *error;
    pthread_cond_broadcast(&hall->has_work);
    for (unsigned i = 0; i < hall->station_count; i++)
        pthread_cond_broadcast(&hall->stations[i].changed);
}

static bool has_search_to_do(const struct ry_hall *hall)
{
    return !ry_link_is_alone(&hall->runnable) || !ry_link_is_alone(&hall->returned);
}

static double due_time(const struct ry_hall *hall, const struct ry_leaf_queue *queue)
{
    /* A device that is at work loses nothing by waiting for its own answers. A core would. */
    bool may_more_come = hall->searching > 0 || has_search_to_do(hall) ||
                         (queue->running > 0 && !queue->network->takes_cpu);

    return ry_leaf_queue_due(queue, may_more_come, hall->plan.flush_seconds);
}

static bool has_come(double time)
{
    return time == 0 || (time < INFINITY && time <= ry_now());
}

/* The queue whose batch a worker should evaluate now, or NULL. */
static struct ry_leaf_queue *due_on_cpu(struct ry_hall *hall)
{
    struct ry_leaf_queue *first = NULL;
    double first_time = INFINITY;

    for (unsigned i = 0; i < hall->station_count; i++) {
        struct ry_leaf_queue *queue = &hall->stations[i].queue;
        double time = queue->network->takes_cpu ? due_time(hall, queue) : INFINITY;

        if (time < first_time) {
            first = queue;
            first_time = time;
        }
    }
    return has_come(first_time) ? first : NULL;
}

static void stir_callers(struct ry_hall *hall)
{
    for (unsigned i = 0; i < hall->station_count; i++) {
        struct ry_station *station = &hall->stations[i];
        double time =
            station->queue.network->takes_cpu ? INFINITY : due_time(hall, &station->queue);

        if (time < station->alarm) {
            station->alarm = time;
            pthread_cond_signal(&station->changed);
        }
    }
}

void ry_hall_stir(struct ry_hall *hall)
{
    stir_callers(hall);
    if (hall->idle_workers > 0 && (has_search_to_do(hall) || due_on_cpu(hall)))
        pthread_cond_signal(&hall->has_work);
}

static bool do_task(struct ry_hall *hall)
{
    struct ry_leaf_queue *queue;
    struct ry_link *link;

    if ((link = ry_list_take(&hall->returned)))
        ry_hall_read_batch(hall, RY_OWNER(link, struct ry_leaf_batch, link));
    else if ((queue = due_on_cpu(hall)))
        ry_hall_evaluate(
            hall, ry_leaf_queue_take(queue, has_search_to_do(hall) ? 0 : hall->idle_workers));
    else if ((link = ry_list_take(&hall->runnable)))
        ry_hall_run_board(hall, RY_OWNER(link, struct ry_seat, link));
    else
        return false;
    return true;
}

static void keep_to_governor(struct ry_hall *hall)
{
    if (!hall->plan.governor || hall->is_over || !ry_governor_is_in_debt(hall->plan.governor))
        return;
    stir_callers(hall);
    pthread_mutex_unlock(&hall->lock);
    ry_governor_pace(hall->plan.governor);
    pthread_mutex_lock(&hall->lock);
}

/* It needs no alarm: a part batch is held back only while some worker is busy, who looks again. */
static void *work(void *opaque)
{
    struct ry_hall *hall = opaque;

    /* Else the worker that a caller wakes takes its core, and the device waits for its next batch.
     */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&hall->lock);
    while (!hall->is_over) {
        if (do_task(hall)) {
            keep_to_governor(hall);
            continue;
        }
        stir_callers(hall);
        hall->idle_workers++;
        pthread_cond_wait(&hall->has_work, &hall->lock);
        hall->idle_workers--;
    }
    pthread_mutex_unlock(&hall->lock);
    return NULL;
}

static void wait_until(struct ry_station *station, double time)
{
    station->alarm = time;
    if (time == INFINITY) {
        pthread_cond_wait(&station->changed, &station->hall->lock);
        return;
    }
    struct timespec deadline = ry_timespec(time);

    pthread_cond_clockwait(&station->changed, &station->hall->lock, CLOCK_MONOTONIC, &deadline);
}

static void *call(void *opaque)
{
    struct ry_station *station = opaque;
    struct ry_hall *hall = station->hall;

    pthread_mutex_lock(&hall->lock);
    while (!hall->is_over) {
        double time = due_time(hall, &station->queue);

        if (!has_come(time)) {
            wait_until(station, time);
            continue;
        }
        station->alarm = INFINITY;
        ry_hall_evaluate(hall, ry_leaf_queue_take(&station->queue, 0));
        pthread_cond_signal(&hall->has_work);
        if (hall->plan.governor)
            ry_governor_charge(hall->plan.governor);
    }
    pthread_mutex_unlock(&hall->lock);
    return NULL;
}

static size_t callers_of(const struct ry_station *station)
{
    const struct ry_network *network = station->queue.network;

    return network->takes_cpu ? 0 : ry_max(1, network->concurrency);
}

static bool start_threads(struct ry_hall *hall, pthread_t *threads, size_t *count,
                          struct ry_error *error)
{
    for (; *count < hall->plan.threads; ++*count) {
        if (!ry_thread_start(&threads[*count], work, hall, error))
            return false;
    }
    for (unsigned i = 0; i < hall->station_count; i++) {
        for (size_t end = *count + callers_of(&hall->stations[i]); *count < end; ++*count) {
            if (!ry_thread_start(&threads[*count], call, &hall->stations[i], error))
                return false;
        }
    }
    return true;
}

bool ry_hall_run(struct ry_hall *hall, struct ry_error *error)
{
    size_t most = hall->plan.threads;
    size_t count = 0;

    for (unsigned i = 0; i < hall->station_count; i++)
        most += callers_of(&hall->stations[i]);
    pthread_t *threads = ry_allocate(most * sizeof *threads, error);

    if (!threads)
        return false;
    pthread_mutex_lock(&hall->lock);
    if (!start_threads(hall, threads, &count, error))
        ry_hall_end(hall, error);
    pthread_mutex_unlock(&hall->lock);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    if (hall->has_failed)
        *error = hall->error;
    return !hall->has_failed;
}
