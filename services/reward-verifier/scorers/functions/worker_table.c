#include "reward-verifier/scorers/functions/worker_table.h"

#include "common/base/clock.h"

#include <signal.h>
#include <stdlib.h>

/* A worker is expected to grow to this many times its size at rest. */
static const double HEADROOM = 1.5;

/* Measuring takes at most this share of a CPU, however many workers and threads there are. */
static const double WATCHING_SHARE = 0.02;

unsigned ry_worker_table_limit(const struct ry_reward_workers *workers)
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

unsigned ry_worker_table_count(const struct ry_reward_workers *workers, size_t folder)
{
    unsigned count = 0;

    for (const struct ry_reward_worker *at = workers->first; at; at = at->next)
        count += at->folder == folder;
    return count;
}

static void note_usage(struct ry_reward_worker *worker, struct ry_process_usage usage)
{
    usage.descendant_cpu_seconds =
        fmax(usage.descendant_cpu_seconds, worker->usage.descendant_cpu_seconds);
    worker->usage = usage;
}

int ry_worker_table_retire(struct ry_reward_workers *workers, struct ry_reward_worker *worker,
                           double grace)
{
    struct ry_reward_worker **link = &workers->first;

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
static struct ry_reward_worker *following(const struct ry_reward_workers *workers, uint64_t serial)
{
    struct ry_reward_worker *found = NULL;

    for (struct ry_reward_worker *at = workers->first; at; at = at->next)
        if (at->serial > serial && (!found || at->serial < found->serial))
            found = at;
    return found;
}

/* Lets go of the lock while it reads /proc, so a worker is found again by its serial. */
static void measure(struct ry_reward_workers *workers)
{
    uint64_t serial = 0;

    for (struct ry_reward_worker *worker; (worker = following(workers, serial));) {
        pid_t pid = worker->process.child.pid;

        serial = worker->serial;
        if (!worker->was_used)
            continue;
        worker->was_used = worker->is_busy;
        pthread_mutex_unlock(&workers->lock);
        struct ry_process_usage usage = ry_process_usage(pid);

        pthread_mutex_lock(&workers->lock);
        worker = following(workers, serial - 1);
        if (worker && worker->serial == serial)
            note_usage(worker, usage);
    }
}

/* An idle one that is lost or beyond the limit; else the largest, if together they take too much
 * memory. */
static struct ry_reward_worker *choose_to_end(const struct ry_reward_workers *workers)
{
    unsigned limit = ry_worker_table_limit(workers);
    struct ry_reward_worker *largest = NULL;
    double bytes = 0;

    for (struct ry_reward_worker *at = workers->first; at; at = at->next) {
        if (!at->is_busy && (ry_reward_process_is_lost(&at->process) ||
                             ry_worker_table_count(workers, at->folder) > limit))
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

void ry_worker_table_watch(void *context)
{
    struct ry_reward_workers *workers = context;

    if (ry_now() < workers->next_watch)
        return;
    double began = ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    pthread_mutex_lock(&workers->lock);
    measure(workers);
    for (struct ry_reward_worker *worker; (worker = choose_to_end(workers));) {
        if (worker->is_busy) {
            worker->is_evicted = true;
            kill(-worker->process.child.pid, SIGKILL);
            continue;
        }
        worker->is_busy = true;
        pthread_mutex_unlock(&workers->lock);
        ry_worker_table_retire(workers, worker, 0);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    workers->next_watch =
        ry_now() + (ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began) / WATCHING_SHARE;
}
