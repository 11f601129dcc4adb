#include "clients/c/crew.h"

#include "clients/c/facilities.h"
#include "common/clock.h"
#include "common/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const double WATCH_PERIOD = 0.05;

/* The last of its threads and its caller frees it. */
struct crew {
    struct rollyard_facilities *facilities;
    struct ry_verifier_config config;
    struct ry_arena config_texts;

    pthread_mutex_t lock;
    pthread_cond_t finished;
    const struct ry_crew_order *order; /* NULL once the caller has left. */
    size_t taken;
    size_t done;
    size_t references;

    size_t thread_count;
    pthread_t threads[];
};

bool ry_watch_goes_on(struct ry_watch *watch, struct ry_error *error)
{
    if (!watch->goes_on || ry_now() - watch->asked_at < WATCH_PERIOD)
        return true;
    bool goes_on = watch->goes_on(watch->context);

    watch->asked_at = ry_now();
    return goes_on || ry_fail(error, "the call was interrupted");
}

static void leave(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    bool is_last = --crew->references == 0;

    pthread_mutex_unlock(&crew->lock);
    if (!is_last)
        return;
    ry_library_release(crew->facilities);
    ry_arena_free(&crew->config_texts);
    free(crew);
}

static bool take_row(struct crew *crew, struct ry_arena *arena, size_t *index,
                     struct rollyard_row *row)
{
    pthread_mutex_lock(&crew->lock);
    bool has_row = crew->order && crew->taken < crew->order->count;

    if (has_row) {
        *index = crew->order->indices[crew->taken++];
        *row = ry_library_row_copy(&crew->order->rows[*index], arena);
    }
    pthread_mutex_unlock(&crew->lock);
    return has_row;
}

static void hand_in(struct crew *crew, size_t index, const struct ry_result *result)
{
    pthread_mutex_lock(&crew->lock);
    if (crew->order) {
        crew->order->results[index] = ry_library_result(result, crew->order->texts);
        if (++crew->done == crew->order->count)
            pthread_cond_signal(&crew->finished);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void *work(void *opaque)
{
    struct crew *crew = opaque;
    locale_t locale = ry_enter_c_locale();
    struct ry_error problem = {"out of memory"};
    struct ry_verifier *verifier = ry_verifier_new(&crew->config, &problem);
    struct ry_arena arena = {0};
    struct rollyard_row row;

    for (size_t index; take_row(crew, &arena, &index, &row); ry_arena_reset(&arena)) {
        struct ry_result result = ry_result_error(problem.message);

        if (verifier && !arena.failed)
            ry_library_score(verifier, &row, crew->config.facilities->lanes, &arena, &result);
        hand_in(crew, index, &result);
    }
    ry_arena_free(&arena);
    ry_verifier_free(verifier);
    ry_leave_c_locale(locale);
    leave(crew);
    return NULL;
}

static size_t useful_threads(struct ry_facilities *facilities, size_t rows)
{
    size_t width = 0;

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        if (ry_facility_state(facilities, lane))
            width += ry_gate_width(&facilities->of[lane].gate);
    return ry_min(rows, ry_max(width, 1));
}

/* Fewer than were wanted will do. The host's signals are left to the host's threads. */
static bool start_threads(struct crew *crew, size_t wanted, struct ry_error *error)
{
    sigset_t all;
    sigset_t earlier;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    pthread_mutex_lock(&crew->lock);
    while (crew->thread_count < wanted &&
           ry_thread_start(&crew->threads[crew->thread_count], work, crew, error))
        crew->thread_count++;
    crew->references += crew->thread_count;
    pthread_mutex_unlock(&crew->lock);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return crew->thread_count > 0;
}

static bool is_finished_soon(struct crew *crew)
{
    struct timespec until = ry_timespec(ry_now() + WATCH_PERIOD);

    pthread_mutex_lock(&crew->lock);
    if (crew->done < crew->order->count)
        pthread_cond_clockwait(&crew->finished, &crew->lock, CLOCK_MONOTONIC, &until);
    bool is_finished = crew->done == crew->order->count;

    pthread_mutex_unlock(&crew->lock);
    return is_finished;
}

static void dismiss(struct crew *crew, bool is_finished)
{
    pthread_mutex_lock(&crew->lock);
    crew->order = NULL;
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++) {
        if (is_finished)
            pthread_join(crew->threads[i], NULL);
        else
            pthread_detach(crew->threads[i]);
    }
    leave(crew);
}

bool ry_crew_score(const struct ry_crew_order *order, struct ry_watch *watch,
                   struct ry_error *error)
{
    struct ry_facilities *started = ry_library_acquire(order->facilities, error);

    if (!started)
        return false;
    size_t threads = useful_threads(started, order->count);
    struct crew *crew = ry_allocate(sizeof *crew + threads * sizeof crew->threads[0], error);
    pid_t process = getpid();

    if (!crew) {
        ry_library_release(order->facilities);
        return false;
    }
    *crew = (struct crew){order->facilities, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .finished = PTHREAD_COND_INITIALIZER, .order = order, .references = 1};
    crew->config =
        ry_library_config(order->config->scorer, order->config->options, &crew->config_texts);
    crew->config.facilities = started;
    bool is_well = crew->config_texts.failed ? ry_fail(error, "out of memory")
                                             : start_threads(crew, threads, error);

    while (is_well && !is_finished_soon(crew)) {
        is_well = ry_watch_goes_on(watch, error);
        if (getpid() != process)
            return ry_fail(error,
                           "the process forked during the call, which stays with the parent");
    }
    dismiss(crew, is_well);
    return is_well;
}
