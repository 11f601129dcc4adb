/* The generator's thread. */
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/os/files.h"
#include "rollout-manager/rollouts/state.h"

#include <errno.h>
#include <stdlib.h>

enum {
    BYTES_A_REQUEST = 64 * 1024, /* libcurl's buffers, and a reply on its way. */
    MOST_IDLE_JOURNALS = 16,
};

static const double BUSY_PERIOD = 0.05;
static const double IDLE_PERIOD = 0.25;
static const double NOTABLE_NAP = 0.004;

void ry_generator_enter(struct ry_generator *generator)
{
    pthread_mutex_lock(&generator->lock);
}

void ry_generator_leave(struct ry_generator *generator)
{
    generator->watch_at = 0;
    pthread_cond_broadcast(&generator->changed);
    pthread_mutex_unlock(&generator->lock);
    ry_transport_wake(generator->pool.transport);
}

bool ry_generator_await(struct ry_generator *generator, double deadline)
{
    struct timespec until = ry_timespec(deadline);

    return ry_now() < deadline &&
           pthread_cond_timedwait(&generator->changed, &generator->lock, &until) != ETIMEDOUT;
}

struct ry_rollout *ry_generator_next_running(struct ry_generator *generator,
                                             struct ry_rollout *previous)
{
    for (struct ry_link *at = previous ? previous->open_link.next : generator->open.next;
         at != &generator->open; at = at->next)
        if (RY_OWNER(at, struct ry_rollout, open_link)->run)
            return RY_OWNER(at, struct ry_rollout, open_link);
    return NULL;
}

static void watch_engines(struct ry_generator *generator, double now)
{
    for (size_t i = 0; i < generator->pool.count; i++) {
        struct ry_engine *engine = generator->pool.engines[i];

        ry_engine_watch(engine, now);
        for (struct ry_rollout *job = NULL;
             engine->is_frozen && (job = ry_generator_next_running(generator, job));)
            ry_run_leave_frozen(job->run, engine);
    }
    for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));)
        ry_run_watch(job->run, now);
}

/* A few stay open, as a trainer will soon ask for the next step. */
static void close_idle_journals(struct ry_generator *generator)
{
    struct ry_rollout *oldest = NULL;
    size_t count = 0;

    for (struct ry_link *at = generator->open.next; at != &generator->open; at = at->next) {
        struct ry_rollout *job = RY_OWNER(at, struct ry_rollout, open_link);

        if (ry_rollout_is_active(job) || !ry_link_is_alone(&job->holds))
            continue;
        count++;
        oldest = !oldest || job->used_at < oldest->used_at ? job : oldest;
    }
    if (count > MOST_IDLE_JOURNALS)
        ry_rollout_close(oldest);
}

/* How many more requests the quota allows. Something always goes on. */
static size_t allowance(struct ry_generator *generator, const char **restraint)
{
    size_t in_flight = 0, scoring = 0, bytes = 0;

    for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));) {
        struct ry_run_load load = ry_run_load(job->run);

        in_flight += load.in_flight;
        scoring += load.scoring;
        bytes += load.bytes + load.in_flight * BYTES_A_REQUEST;
    }
    size_t room = generator->room;
    size_t by_memory = (room - ry_min(room, bytes)) / BYTES_A_REQUEST;
    size_t by_files = generator->most_in_flight - ry_min(generator->most_in_flight, in_flight);

    *restraint = by_memory < by_files ? "the memory quota holds it back"
                                      : "the limit on open files holds it back";
    return ry_max(ry_min(by_memory, by_files), !in_flight && !scoring);
}

/* Jobs take turns, sample by sample. */
static void dispatch(struct ry_generator *generator, double now)
{
    const char *restraint;
    size_t allowed = allowance(generator, &restraint);
    struct ry_rollout *last_served = NULL;

    for (bool has_sent = true; has_sent;) {
        has_sent = false;
        for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));) {
            if (!allowed && ry_run_has_waiting_samples(job->run)) {
                generator->restraint = restraint;
                generator->restrained_at = now;
            } else if (allowed && ry_run_dispatch(job->run, now)) {
                has_sent = true;
                last_served = job;
                allowed--;
            }
        }
    }
    if (last_served) {
        ry_link_remove(&last_served->open_link);
        ry_list_append(&generator->open, &last_served->open_link);
    }
}

/* Returns how long it may wait. */
static double take_turn(struct ry_generator *generator)
{
    ry_transport_work(generator->pool.transport);
    double now = ry_now();
    double wait = IDLE_PERIOD;

    if (now >= generator->watch_at) {
        generator->watch_at = now + BUSY_PERIOD;
        watch_engines(generator, now);
        close_idle_journals(generator);
    }
    for (struct ry_link *at = generator->open.next; at != &generator->open; at = at->next)
        ry_rollout_advance(RY_OWNER(at, struct ry_rollout, open_link), now);
    dispatch(generator, now);
    for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));) {
        ry_run_check_patience(job->run);
        wait = ry_run_load(job->run).is_hurried || wait == 0 ? 0 : BUSY_PERIOD;
    }
    return ry_transport_next_wait(generator->pool.transport, wait);
}

static bool naps_for_quota(struct ry_governor *governor)
{
    if (!governor || !ry_governor_is_in_debt(governor))
        return false;
    double before = ry_now();

    ry_governor_pace(governor);
    return ry_now() - before > NOTABLE_NAP;
}

static void *drive(void *opaque)
{
    struct ry_generator *generator = opaque;

    pthread_mutex_lock(&generator->lock);
    while (!generator->is_stopping) {
        double wait = take_turn(generator);

        pthread_mutex_unlock(&generator->lock);
        bool has_napped = naps_for_quota(generator->config.governor);

        ry_transport_wait(generator->pool.transport, has_napped ? 0 : wait);
        pthread_mutex_lock(&generator->lock);
        if (has_napped) {
            generator->restraint = "the CPU quota holds it back";
            generator->restrained_at = ry_now();
        }
    }
    for (struct ry_link *at = generator->open.next; at != &generator->open; at = at->next)
        if (ry_rollout_is_active(RY_OWNER(at, struct ry_rollout, open_link)))
            ry_rollout_stop(RY_OWNER(at, struct ry_rollout, open_link), RY_ROLLOUT_RUNNING, "");
    pthread_mutex_unlock(&generator->lock);
    return NULL;
}

struct ry_generator *ry_generator_start(const struct ry_generator_config *config,
                                        struct ry_error *error)
{
    struct ry_generator *generator = ry_allocate(sizeof *generator, error);
    pthread_condattr_t monotonic;

    if (!generator)
        return NULL;
    generator->config = *config;
    generator->room = SIZE_MAX;
    generator->most_in_flight = ry_raise_file_limit() / 2;
    pthread_mutex_init(&generator->submit_lock, NULL);
    pthread_mutex_init(&generator->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&generator->changed, &monotonic);
    ry_link_init(&generator->rollouts);
    ry_link_init(&generator->open);
    generator->pool.transport = ry_transport_new(error);
    if (generator->pool.transport && ry_thread_start(&generator->thread, drive, generator, error))
        return generator;
    ry_transport_free(generator->pool.transport);
    free(generator);
    return NULL;
}

void ry_generator_set_room(struct ry_generator *generator, size_t bytes)
{
    generator->room = bytes;
}

void ry_generator_stop(struct ry_generator *generator)
{
    struct ry_link *link;

    if (!generator)
        return;
    ry_generator_enter(generator);
    generator->is_stopping = true;
    ry_generator_leave(generator);
    pthread_join(generator->thread, NULL);
    while ((link = ry_list_take(&generator->rollouts)))
        ry_rollout_free(RY_OWNER(link, struct ry_rollout, link));
    for (size_t i = 0; i < generator->pool.count; i++)
        ry_engine_free(generator->pool.engines[i]);
    ry_reply_piece_free(&generator->pool.scratch);
    ry_transport_free(generator->pool.transport);
    free(generator);
}
