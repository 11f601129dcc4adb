#include "clients/c/costly_rows.h"

#include "clients/c/facilities.h"
#include "common/base/clock.h"
#include "common/base/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const double WATCH_PERIOD = 0.05;

/* The last of its threads and its caller frees it. */
struct call {
    struct rollyard_facilities *facilities;
    struct ry_verifier_config config;
    struct ry_arena config_texts;

    pthread_mutex_t lock;
    pthread_cond_t finished;
    const struct ry_costly_rows *order; /* NULL once the caller has left. */
    size_t taken;
    size_t done;
    size_t references;

    size_t thread_count;
    pthread_t threads[];
};

bool ry_watch_goes_on(struct ry_interrupt_check *watch, struct ry_error *error)
{
    if (!watch->goes_on || ry_now() - watch->asked_at < WATCH_PERIOD)
        return true;
    bool goes_on = watch->goes_on(watch->context);

    watch->asked_at = ry_now();
    return goes_on || ry_fail(error, "the call was interrupted");
}

static void leave(struct call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_last = --call->references == 0;

    pthread_mutex_unlock(&call->lock);
    if (!is_last)
        return;
    ry_library_release(call->facilities);
    ry_arena_free(&call->config_texts);
    free(call);
}

static bool take_row(struct call *call, struct ry_arena *arena, size_t *index,
                     struct rollyard_row *row)
{
    pthread_mutex_lock(&call->lock);
    bool has_row = call->order && call->taken < call->order->count;

    if (has_row) {
        *index = call->order->indices[call->taken++];
        *row = ry_library_row_copy(&call->order->rows[*index], arena);
    }
    pthread_mutex_unlock(&call->lock);
    return has_row;
}

static void hand_in(struct call *call, size_t index, const struct ry_result *result)
{
    pthread_mutex_lock(&call->lock);
    if (call->order) {
        call->order->results[index] = ry_library_result(result, call->order->texts);
        if (++call->done == call->order->count)
            pthread_cond_signal(&call->finished);
    }
    pthread_mutex_unlock(&call->lock);
}

static void *work(void *opaque)
{
    struct call *call = opaque;
    locale_t locale = ry_enter_c_locale();
    struct ry_error problem = {"out of memory"};
    struct ry_verifier *verifier = ry_verifier_new(&call->config, &problem);
    struct ry_arena arena = {0};
    struct rollyard_row row;

    for (size_t index; take_row(call, &arena, &index, &row); ry_arena_reset(&arena)) {
        struct ry_result result = ry_result_error(problem.message);

        if (verifier && !arena.failed)
            ry_library_score(verifier, &row, call->config.facilities->lanes, &arena, &result);
        hand_in(call, index, &result);
    }
    ry_arena_free(&arena);
    ry_verifier_free(verifier);
    ry_leave_c_locale(locale);
    leave(call);
    return NULL;
}

static size_t useful_threads(struct ry_facilities *facilities, size_t rows)
{
    size_t width = 0;

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        if (ry_facility_state(facilities, lane))
            width += facilities->of[lane].semaphore.width;
    return ry_min(rows, ry_max(width, 1));
}

/* Fewer than were wanted will do. The host's signals are left to the host's threads. */
static bool start_threads(struct call *call, size_t wanted, struct ry_error *error)
{
    sigset_t all;
    sigset_t earlier;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    pthread_mutex_lock(&call->lock);
    while (call->thread_count < wanted &&
           ry_thread_start(&call->threads[call->thread_count], work, call, error))
        call->thread_count++;
    call->references += call->thread_count;
    pthread_mutex_unlock(&call->lock);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return call->thread_count > 0;
}

static bool is_finished_soon(struct call *call)
{
    struct timespec until = ry_timespec(ry_now() + WATCH_PERIOD);

    pthread_mutex_lock(&call->lock);
    if (call->done < call->order->count)
        pthread_cond_clockwait(&call->finished, &call->lock, CLOCK_MONOTONIC, &until);
    bool is_finished = call->done == call->order->count;

    pthread_mutex_unlock(&call->lock);
    return is_finished;
}

static void dismiss(struct call *call, bool is_finished)
{
    pthread_mutex_lock(&call->lock);
    call->order = NULL;
    pthread_mutex_unlock(&call->lock);
    for (size_t i = 0; i < call->thread_count; i++) {
        if (is_finished)
            pthread_join(call->threads[i], NULL);
        else
            pthread_detach(call->threads[i]);
    }
    leave(call);
}

bool ry_costly_rows_score(const struct ry_costly_rows *order, struct ry_interrupt_check *watch,
                          struct ry_error *error)
{
    struct ry_facilities *started = ry_library_acquire(order->facilities, error);

    if (!started)
        return false;
    size_t threads = useful_threads(started, order->count);
    struct call *call = ry_allocate(sizeof *call + threads * sizeof call->threads[0], error);
    pid_t process = getpid();

    if (!call) {
        ry_library_release(order->facilities);
        return false;
    }
    *call = (struct call){order->facilities, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .finished = PTHREAD_COND_INITIALIZER, .order = order, .references = 1};
    call->config =
        ry_library_config(order->config->scorer, order->config->options, &call->config_texts);
    call->config.facilities = started;
    bool is_well = call->config_texts.failed ? ry_fail(error, "out of memory")
                                             : start_threads(call, threads, error);

    while (is_well && !is_finished_soon(call)) {
        is_well = ry_watch_goes_on(watch, error);
        if (getpid() != process)
            return ry_fail(error,
                           "the process forked during the call, which stays with the parent");
    }
    dismiss(call, is_well);
    return is_well;
}
