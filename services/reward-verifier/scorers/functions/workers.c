#include "reward-verifier/scorers/functions/workers.h"

#include "common/base/clock.h"
#include "common/base/values.h"
#include "reward-verifier/scorers/functions/worker_table.h"

#include <stdlib.h>
#include <sys/wait.h>

static const double LOAD_TIMEOUT = 300;
static const double FIRST_RETRY_PAUSE = 2;
static const double LONGEST_RETRY_PAUSE = 60;
static const double LOADER_PERIOD = 0.5;
static const double WATCHER_PERIOD = 0.05;

/* For a worker whose socket has closed to finish dying, and for a dismissed one's atexit. */
static const double CRASH_GRACE = 0.2;
static const double EXIT_GRACE = 1;

static bool has_loaded(const struct ry_reward_worker *worker, size_t function)
{
    return worker->loaded >> function & 1;
}

/* Workers that loaded it earlier go on, even if its file has broken since. Needs the lock. */
static bool is_unavailable(const struct ry_reward_workers *workers, size_t function)
{
    if (workers->loading[function].state != RY_FAILS_TO_LOAD)
        return false;
    for (const struct ry_reward_worker *at = workers->first; at; at = at->next)
        if (has_loaded(at, function))
            return false;
    return true;
}

/* Needs the lock. */
static struct ry_reward_worker *take_idle(struct ry_reward_workers *workers, size_t function,
                                          bool is_loaded)
{
    for (struct ry_reward_worker *at = workers->first; at; at = at->next) {
        if (!at->is_busy && at->folder == workers->functions->items[function].folder &&
            has_loaded(at, function) == is_loaded &&
            (is_loaded || !ry_reward_process_is_lost(&at->process))) {
            at->is_busy = at->was_used = true;
            return at;
        }
    }
    return NULL;
}

/* An idle one that lacks the function, or else a new one without a process. Needs the lock. */
static struct ry_reward_worker *take_to_load(struct ry_reward_workers *workers, size_t function)
{
    size_t folder = workers->functions->items[function].folder;
    struct ry_reward_worker *worker = take_idle(workers, function, false);

    if (!worker && ry_worker_table_count(workers, folder) < ry_worker_table_limit(workers) &&
        (worker = malloc(sizeof *worker))) {
        *worker = (struct ry_reward_worker){
            .next = workers->first, .folder = folder, .is_busy = true, .was_used = true};
        workers->first = worker;
    }
    if (worker)
        workers->loading[function].is_being_tried = true;
    return worker;
}

/* One that has outgrown its share is replaced now, before its leak costs a row. */
static void give_back(struct ry_reward_workers *workers, struct ry_reward_worker *worker)
{
    pthread_mutex_lock(&workers->lock);
    unsigned limit = ry_worker_table_limit(workers);
    double share = workers->allowance.memory_bytes / limit;
    bool must_end = worker->is_evicted || ry_worker_table_count(workers, worker->folder) > limit ||
                    (share > 0 && worker->usage.resident_bytes > share);

    worker->is_busy = must_end;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    if (must_end)
        ry_worker_table_retire(workers, worker, 0);
}

/* Retires the worker if it crashed or hung. */
static struct ry_function_call ask(struct ry_reward_workers *workers,
                                   struct ry_reward_worker *worker, struct ry_str request,
                                   double timeout, struct ry_arena *arena)
{
    struct ry_function_call call =
        ry_reward_process_ask(&worker->process, request, timeout, &workers->is_stopping, arena);

    if (call.outcome == RY_FUNCTION_CALL_RETURNED || call.outcome == RY_FUNCTION_CALL_RAISED)
        return call;
    pthread_mutex_lock(&workers->lock);
    double exceeded = worker->is_evicted ? workers->allowance.memory_bytes : 0;

    pthread_mutex_unlock(&workers->lock);
    int status = ry_worker_table_retire(workers, worker,
                                        call.outcome == RY_FUNCTION_CALL_HUNG ? 0 : CRASH_GRACE);

    if (call.failure)
        return call;
    if (call.outcome == RY_FUNCTION_CALL_HUNG)
        call.failure = ry_arena_format(arena, "timed out after %g s", timeout);
    else if (exceeded > 0)
        call.failure = ry_arena_format(arena, "out of memory: the workers may use %s",
                                       ry_size_words(exceeded).text);
    else if (WIFSIGNALED(status))
        call.failure = ry_arena_format(arena, "the worker crashed with signal %d (%s)",
                                       WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        call.failure =
            ry_arena_format(arena, "the worker exited with status %d", WEXITSTATUS(status));
    return call;
}

static bool ensure_process(struct ry_reward_workers *workers, struct ry_reward_worker *worker,
                           struct ry_error *error)
{
    if (worker->serial)
        return true;
    if (!ry_reward_process_start(&worker->process, workers->settings->python, error)) {
        ry_worker_table_retire(workers, worker, 0);
        return false;
    }
    pthread_mutex_lock(&workers->lock);
    worker->serial = ++workers->last_serial;
    pthread_mutex_unlock(&workers->lock);
    return true;
}

/* On failure the worker is retired, since a failed import leaves its modules half made. */
static bool import(struct ry_reward_workers *workers, struct ry_reward_worker *worker,
                   size_t function, struct ry_error *error)
{
    struct ry_buffer request = {0};
    struct ry_arena arena = {0};

    ry_function_call_write_load(&request, function, &workers->functions->items[function]);
    struct ry_function_call call =
        ask(workers, worker, ry_arena_take(&arena, &request),
            fmax(LOAD_TIMEOUT, workers->settings->reward_timeout), &arena);

    if (call.outcome == RY_FUNCTION_CALL_RAISED)
        ry_worker_table_retire(workers, worker, 0);
    if (call.outcome != RY_FUNCTION_CALL_RETURNED)
        ry_fail(error, "%s", call.failure);
    ry_arena_free(&arena);
    return call.outcome == RY_FUNCTION_CALL_RETURNED;
}

/* For a worker from take_to_load, which on failure is gone. */
static bool load(struct ry_reward_workers *workers, struct ry_reward_worker *worker,
                 size_t function)
{
    const struct ry_reward_function *named = &workers->functions->items[function];
    struct ry_function_loading *loading = &workers->loading[function];
    bool is_new = !worker->serial;
    struct ry_error cause;
    bool is_loaded =
        ensure_process(workers, worker, &cause) && import(workers, worker, function, &cause);
    double bytes = is_loaded ? ry_process_usage(worker->process.child.pid).resident_bytes : 0;

    pthread_mutex_lock(&workers->lock);
    if (is_loaded) {
        if (is_new || loading->state != RY_LOADS)
            workers->bytes_at_rest[named->folder] =
                fmax(workers->bytes_at_rest[named->folder], bytes);
        worker->loaded |= UINT64_C(1) << function;
        *loading = (struct ry_function_loading){.state = RY_LOADS};
    } else {
        loading->state = RY_FAILS_TO_LOAD;
        loading->is_being_tried = false;
        loading->retry_pause =
            fmin(fmax(2 * loading->retry_pause, FIRST_RETRY_PAUSE), LONGEST_RETRY_PAUSE);
        loading->retry_time = ry_now() + loading->retry_pause;
        ry_fail(&loading->failure, "cannot load %s:%s: %s", named->file, named->name,
                cause.message);
    }
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    return is_loaded;
}

/* The loader's step. Health thus knows of a broken file before any row, and of a mended one. */
static void load_the_unloaded(void *context)
{
    struct ry_reward_workers *workers = context;

    for (size_t i = 0; i < workers->functions->count && !workers->is_stopping; i++) {
        const struct ry_function_loading *loading = &workers->loading[i];

        pthread_mutex_lock(&workers->lock);
        bool is_due = loading->state != RY_LOADS && !loading->is_being_tried &&
                      ry_now() >= loading->retry_time;
        struct ry_reward_worker *worker = is_due ? take_to_load(workers, i) : NULL;

        pthread_mutex_unlock(&workers->lock);
        if (worker && load(workers, worker, i))
            give_back(workers, worker);
    }
}

/* NULL if the function will not load. The first load is made alone: it shows a worker's size. */
static struct ry_reward_worker *await_worker(struct ry_reward_workers *workers, size_t function,
                                             struct ry_error *error)
{
    const struct ry_function_loading *loading = &workers->loading[function];
    struct ry_reward_worker *worker;

    pthread_mutex_lock(&workers->lock);
    while (!(worker = take_idle(workers, function, true))) {
        bool may_load = loading->state == RY_LOADS ||
                        (loading->state == RY_UNTRIED && !loading->is_being_tried);

        if (may_load && (worker = take_to_load(workers, function)))
            break;
        if (is_unavailable(workers, function)) {
            *error = loading->failure;
            break;
        }
        if (may_load && !workers->first) {
            ry_fail(error, "out of memory");
            break;
        }
        pthread_cond_wait(&workers->changed, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return worker;
}

struct ry_function_call ry_reward_workers_call(struct ry_reward_workers *workers, size_t function,
                                               struct ry_str request, struct ry_arena *arena)
{
    struct ry_error error;

    for (struct ry_reward_worker *worker; (worker = await_worker(workers, function, &error));) {
        if (has_loaded(worker, function) && ry_reward_process_is_lost(&worker->process)) {
            ry_worker_table_retire(workers, worker, 0);
        } else if (has_loaded(worker, function) || load(workers, worker, function)) {
            struct ry_function_call call =
                ask(workers, worker, request, workers->settings->reward_timeout, arena);

            if (call.outcome == RY_FUNCTION_CALL_RETURNED ||
                call.outcome == RY_FUNCTION_CALL_RAISED)
                give_back(workers, worker);
            return call;
        }
    }
    return (struct ry_function_call){.outcome = RY_FUNCTION_CALL_NOT_MADE,
                                     .failure = ry_arena_format(arena, "%s", error.message)};
}

struct ry_reward_workers *ry_reward_workers_start(const struct ry_function_list *functions,
                                                  const struct ry_facility_settings *settings,
                                                  struct ry_error *error)
{
    struct ry_reward_workers *workers = ry_allocate(sizeof *workers, error);

    if (!workers)
        return NULL;
    workers->functions = functions;
    workers->settings = settings;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    ry_ticker_init(&workers->loader, load_the_unloaded, workers, LOADER_PERIOD);
    ry_ticker_init(&workers->watcher, ry_worker_table_watch, workers, WATCHER_PERIOD);
    if (ry_ticker_start(&workers->loader, error) && ry_ticker_start(&workers->watcher, error))
        return workers;
    ry_reward_workers_stop(workers);
    return NULL;
}

unsigned ry_reward_workers_resize(struct ry_reward_workers *workers, struct ry_allowance allowance)
{
    pthread_mutex_lock(&workers->lock);
    workers->allowance = allowance;
    unsigned limit = ry_worker_table_limit(workers);

    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    return limit;
}

void ry_reward_workers_report(struct ry_reward_workers *workers, struct ry_facility_report *report)
{
    pthread_mutex_lock(&workers->lock);
    report->child_cpu_seconds = workers->retired_cpu_seconds;
    for (const struct ry_reward_worker *at = workers->first; at; at = at->next)
        if (at->serial)
            report->child_cpu_seconds +=
                ry_reward_process_cpu_seconds(&at->process) + at->usage.descendant_cpu_seconds;
    for (size_t i = workers->functions->count; i-- > 0;)
        if (is_unavailable(workers, i))
            report->trouble = workers->loading[i].failure;
    pthread_mutex_unlock(&workers->lock);
}

void ry_reward_workers_stop(struct ry_reward_workers *workers)
{
    if (!workers)
        return;
    workers->is_stopping = true;
    ry_ticker_stop(&workers->loader);
    ry_ticker_stop(&workers->watcher);
    for (struct ry_reward_worker *at = workers->first; at; at = at->next)
        ry_reward_process_dismiss(&at->process);
    for (double end = ry_now() + EXIT_GRACE; workers->first;)
        ry_worker_table_retire(workers, workers->first, end - ry_now());
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
