#include "reward-verifier/scorers/functions/workers.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/base/values.h"
#include "reward-verifier/scorers/functions/process.h"
#include "reward-verifier/workers/process_usage.h"

#include <signal.h>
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

/* A worker is expected to grow to this many times its size at rest. */
static const double HEADROOM = 1.5;

/* Measuring takes at most this share of a CPU, however many workers and threads there are. */
static const double WATCHING_SHARE = 0.02;

/* While it is busy, only the thread that took it may use or retire it. */
struct worker {
    struct worker *next;
    struct ry_reward_process process;
    uint64_t serial; /* 0 until its process runs. */
    size_t folder;
    uint64_t loaded; /* A bit for each function. */
    struct ry_process_usage usage;
    bool is_busy;
    bool was_used; /* Since it was last measured. */
    bool is_evicted;
};

struct loading {
    enum { UNTRIED, LOADS, FAILS_TO_LOAD } state; /* By the last attempt. */
    bool is_being_tried;
    struct ry_error failure;
    double retry_pause;
    double retry_time;
};

struct ry_reward_workers {
    const struct ry_function_list *functions;
    const struct ry_facility_settings *settings;
    struct ry_ticker loader;
    struct ry_ticker watcher;
    double next_watch; /* The watcher's own. */
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* For all below, and the workers' members. Never held over a wait. */
    pthread_cond_t changed;
    struct worker *first;
    struct loading loading[RY_MOST_FUNCTIONS];
    struct ry_allowance allowance;
    double bytes_at_rest[RY_MOST_FUNCTIONS]; /* By folder: of a worker that has just loaded. */
    double retired_cpu_seconds;
    uint64_t last_serial;
};

/* The most workers for each folder. Needs the lock. */
static unsigned worker_limit(const struct ry_reward_workers *workers)
{
    unsigned given = workers->settings->reward_workers;
    double limit = given ? given : workers->allowance.cpus;
    double bytes = 0;

    for (size_t i = 0; i < workers->functions->count; i++)
        bytes += workers->bytes_at_rest[i] * HEADROOM;
    if (workers->allowance.memory_bytes > 0 && bytes > 0)
        limit = fmin(limit, workers->allowance.memory_bytes / bytes);
    return (unsigned)fmax(1, limit);
}

/* Needs the lock. */
static unsigned count_workers(const struct ry_reward_workers *workers, size_t folder)
{
    unsigned count = 0;

    for (const struct worker *at = workers->first; at; at = at->next)
        count += at->folder == folder;
    return count;
}

/* Ends and frees a worker that the caller has taken, and returns its wait status. Takes the lock.
 */
static int retire(struct ry_reward_workers *workers, struct worker *worker, double grace)
{
    struct worker **link = &workers->first;

    pthread_mutex_lock(&workers->lock);
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    if (worker->serial)
        workers->retired_cpu_seconds +=
            ry_reward_process_cpu_seconds(&worker->process) + worker->usage.descendant_cpu_seconds;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    int status = worker->serial ? ry_reward_process_stop(&worker->process, grace) : 0;

    free(worker);
    return status;
}

/* The running worker with the lowest serial above `serial`, or NULL. */
static struct worker *following(const struct ry_reward_workers *workers, uint64_t serial)
{
    struct worker *found = NULL;

    for (struct worker *at = workers->first; at; at = at->next)
        if (at->serial > serial && (!found || at->serial < found->serial))
            found = at;
    return found;
}

/* Lets go of the lock while it reads /proc, so a worker is found again by its serial. */
static void measure(struct ry_reward_workers *workers)
{
    uint64_t serial = 0;

    for (struct worker *worker; (worker = following(workers, serial));) {
        pid_t pid = worker->process.child.pid;

        serial = worker->serial;
        if (!worker->was_used)
            continue;
        worker->was_used = worker->is_busy;
        pthread_mutex_unlock(&workers->lock);
        struct ry_process_usage usage = ry_process_usage(pid);

        pthread_mutex_lock(&workers->lock);
        worker = following(workers, serial - 1);
        if (!worker || worker->serial != serial)
            continue;
        worker->usage.resident_bytes = usage.resident_bytes;
        worker->usage.descendant_cpu_seconds =
            fmax(worker->usage.descendant_cpu_seconds, usage.descendant_cpu_seconds);
    }
}

/* An idle one that is lost or beyond the limit; else the largest, if together they take too much
 * memory. */
static struct worker *choose_to_end(const struct ry_reward_workers *workers)
{
    unsigned limit = worker_limit(workers);
    struct worker *largest = NULL;
    double bytes = 0;

    for (struct worker *at = workers->first; at; at = at->next) {
        if (!at->is_busy &&
            (ry_reward_process_is_lost(&at->process) || count_workers(workers, at->folder) > limit))
            return at;
        if (!at->serial || at->is_evicted)
            continue;
        bytes += at->usage.resident_bytes;
        if (!largest || at->usage.resident_bytes > largest->usage.resident_bytes)
            largest = at;
    }
    if (!largest || workers->allowance.memory_bytes == 0 ||
        bytes <= workers->allowance.memory_bytes)
        return NULL;

    /* When the allowance has shrunk, workers of the usual size may finish their rows. */
    bool is_usual =
        largest->usage.resident_bytes <= HEADROOM * workers->bytes_at_rest[largest->folder];

    return largest->is_busy && is_usual ? NULL : largest;
}

/* The watcher's step: measures the workers, and ends those for which there is no room. */
static void watch(void *context)
{
    struct ry_reward_workers *workers = context;

    if (ry_now() < workers->next_watch)
        return;
    double began = ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    pthread_mutex_lock(&workers->lock);
    measure(workers);
    for (struct worker *worker; (worker = choose_to_end(workers));) {
        if (worker->is_busy) {
            worker->is_evicted = true;
            kill(-worker->process.child.pid, SIGKILL);
            continue;
        }
        worker->is_busy = true;
        pthread_mutex_unlock(&workers->lock);
        retire(workers, worker, 0);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    workers->next_watch =
        ry_now() + (ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began) / WATCHING_SHARE;
}

static bool has_loaded(const struct worker *worker, size_t function)
{
    return worker->loaded >> function & 1;
}

/* Workers that loaded it earlier go on, even if its file has broken since. Needs the lock. */
static bool is_unavailable(const struct ry_reward_workers *workers, size_t function)
{
    if (workers->loading[function].state != FAILS_TO_LOAD)
        return false;
    for (const struct worker *at = workers->first; at; at = at->next)
        if (has_loaded(at, function))
            return false;
    return true;
}

/* Needs the lock. */
static struct worker *take_idle(struct ry_reward_workers *workers, size_t function, bool is_loaded)
{
    for (struct worker *at = workers->first; at; at = at->next) {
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
static struct worker *take_to_load(struct ry_reward_workers *workers, size_t function)
{
    size_t folder = workers->functions->items[function].folder;
    struct worker *worker = take_idle(workers, function, false);

    if (!worker && count_workers(workers, folder) < worker_limit(workers) &&
        (worker = malloc(sizeof *worker))) {
        *worker = (struct worker){
            .next = workers->first, .folder = folder, .is_busy = true, .was_used = true};
        workers->first = worker;
    }
    if (worker)
        workers->loading[function].is_being_tried = true;
    return worker;
}

/* One that has outgrown its share is replaced now, before its leak costs a row. */
static void give_back(struct ry_reward_workers *workers, struct worker *worker)
{
    pthread_mutex_lock(&workers->lock);
    unsigned limit = worker_limit(workers);
    double share = workers->allowance.memory_bytes / limit;
    bool must_end = worker->is_evicted || count_workers(workers, worker->folder) > limit ||
                    (share > 0 && worker->usage.resident_bytes > share);

    worker->is_busy = must_end;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    if (must_end)
        retire(workers, worker, 0);
}

/* Retires the worker if it crashed or hung. */
static struct ry_function_call ask(struct ry_reward_workers *workers, struct worker *worker,
                                   struct ry_str request, double timeout, struct ry_arena *arena)
{
    struct ry_function_call call =
        ry_reward_process_ask(&worker->process, request, timeout, &workers->is_stopping, arena);

    if (call.outcome == RY_FUNCTION_CALL_RETURNED || call.outcome == RY_FUNCTION_CALL_RAISED)
        return call;
    pthread_mutex_lock(&workers->lock);
    double exceeded = worker->is_evicted ? workers->allowance.memory_bytes : 0;

    pthread_mutex_unlock(&workers->lock);
    int status = retire(workers, worker, call.outcome == RY_FUNCTION_CALL_HUNG ? 0 : CRASH_GRACE);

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

static bool ensure_process(struct ry_reward_workers *workers, struct worker *worker,
                           struct ry_error *error)
{
    if (worker->serial)
        return true;
    if (!ry_reward_process_start(&worker->process, workers->settings->python, error)) {
        retire(workers, worker, 0);
        return false;
    }
    pthread_mutex_lock(&workers->lock);
    worker->serial = ++workers->last_serial;
    pthread_mutex_unlock(&workers->lock);
    return true;
}

/* On failure the worker is retired, since a failed import leaves its modules half made. */
static bool import(struct ry_reward_workers *workers, struct worker *worker, size_t function,
                   struct ry_error *error)
{
    struct ry_buffer request = {0};
    struct ry_arena arena = {0};

    ry_function_call_write_load(&request, function, &workers->functions->items[function]);
    struct ry_function_call call =
        ask(workers, worker, ry_arena_take(&arena, &request),
            fmax(LOAD_TIMEOUT, workers->settings->reward_timeout), &arena);

    if (call.outcome == RY_FUNCTION_CALL_RAISED)
        retire(workers, worker, 0);
    if (call.outcome != RY_FUNCTION_CALL_RETURNED)
        ry_fail(error, "%s", call.failure);
    ry_arena_free(&arena);
    return call.outcome == RY_FUNCTION_CALL_RETURNED;
}

/* For a worker from take_to_load, which on failure is gone. */
static bool load(struct ry_reward_workers *workers, struct worker *worker, size_t function)
{
    const struct ry_reward_function *named = &workers->functions->items[function];
    struct loading *loading = &workers->loading[function];
    bool is_new = !worker->serial;
    struct ry_error cause;
    bool is_loaded =
        ensure_process(workers, worker, &cause) && import(workers, worker, function, &cause);
    double bytes = is_loaded ? ry_process_usage(worker->process.child.pid).resident_bytes : 0;

    pthread_mutex_lock(&workers->lock);
    if (is_loaded) {
        if (is_new || loading->state != LOADS)
            workers->bytes_at_rest[named->folder] =
                fmax(workers->bytes_at_rest[named->folder], bytes);
        worker->loaded |= UINT64_C(1) << function;
        *loading = (struct loading){.state = LOADS};
    } else {
        loading->state = FAILS_TO_LOAD;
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
        const struct loading *loading = &workers->loading[i];

        pthread_mutex_lock(&workers->lock);
        bool is_due =
            loading->state != LOADS && !loading->is_being_tried && ry_now() >= loading->retry_time;
        struct worker *worker = is_due ? take_to_load(workers, i) : NULL;

        pthread_mutex_unlock(&workers->lock);
        if (worker && load(workers, worker, i))
            give_back(workers, worker);
    }
}

/* NULL if the function will not load. The first load is made alone: it shows a worker's size. */
static struct worker *await_worker(struct ry_reward_workers *workers, size_t function,
                                   struct ry_error *error)
{
    const struct loading *loading = &workers->loading[function];
    struct worker *worker;

    pthread_mutex_lock(&workers->lock);
    while (!(worker = take_idle(workers, function, true))) {
        bool may_load =
            loading->state == LOADS || (loading->state == UNTRIED && !loading->is_being_tried);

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

    for (struct worker *worker; (worker = await_worker(workers, function, &error));) {
        if (has_loaded(worker, function) && ry_reward_process_is_lost(&worker->process)) {
            retire(workers, worker, 0);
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
    ry_ticker_init(&workers->watcher, watch, workers, WATCHER_PERIOD);
    if (ry_ticker_start(&workers->loader, error) && ry_ticker_start(&workers->watcher, error))
        return workers;
    ry_reward_workers_stop(workers);
    return NULL;
}

unsigned ry_reward_workers_resize(struct ry_reward_workers *workers, struct ry_allowance allowance)
{
    pthread_mutex_lock(&workers->lock);
    workers->allowance = allowance;
    unsigned limit = worker_limit(workers);

    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    return limit;
}

void ry_reward_workers_report(struct ry_reward_workers *workers, struct ry_facility_report *report)
{
    pthread_mutex_lock(&workers->lock);
    report->child_cpu_seconds = workers->retired_cpu_seconds;
    for (const struct worker *at = workers->first; at; at = at->next)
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
    for (struct worker *at = workers->first; at; at = at->next)
        ry_reward_process_dismiss(&at->process);
    for (double end = ry_now() + EXIT_GRACE; workers->first;)
        retire(workers, workers->first, end - ry_now());
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
