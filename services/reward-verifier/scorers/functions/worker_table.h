/* worker_table.h: the inside of a pool of workers, which workers.c lends out and worker_table.c
 * keeps in bounds. */
#ifndef RY_VERIFIER_FUNCTIONS_WORKER_TABLE_H
#define RY_VERIFIER_FUNCTIONS_WORKER_TABLE_H

#include "common/base/thread.h"
#include "reward-verifier/scorers/functions/process.h"
#include "reward-verifier/scorers/functions/workers.h"
#include "reward-verifier/workers/process_usage.h"

/* While it is busy, only the thread that took it may use or retire it. */
struct ry_reward_worker {
    struct ry_reward_worker *next;
    struct ry_reward_process process;
    uint64_t serial; /* 0 until its process runs. */
    size_t folder;
    uint64_t loaded; /* A bit for each function. */
    struct ry_process_usage usage;
    bool is_busy;
    bool was_used; /* Since it was last measured. */
    bool is_evicted;
};

struct ry_function_loading {
    enum { RY_UNTRIED, RY_LOADS, RY_FAILS_TO_LOAD } state; /* By the last attempt. */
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
    struct ry_reward_worker *first;
    struct ry_function_loading loading[RY_MOST_FUNCTIONS];
    struct ry_allowance allowance;
    double bytes_at_rest[RY_MOST_FUNCTIONS]; /* By folder: of a worker that has just loaded. */
    double retired_cpu_seconds;
    uint64_t last_serial;
};

/* The most workers for each folder. Needs the lock. */
unsigned ry_worker_table_limit(const struct ry_reward_workers *workers);

/* Needs the lock. */
unsigned ry_worker_table_count(const struct ry_reward_workers *workers, size_t folder);

/* Ends and frees a worker that the caller has taken, and returns its wait status. Takes the lock.
 */
int ry_worker_table_retire(struct ry_reward_workers *workers, struct ry_reward_worker *worker,
                           double grace);

/* The watcher's step: measures the workers, and ends those for which there is no room. */
void ry_worker_table_watch(void *context);

#endif
