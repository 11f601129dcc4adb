/* thread_pool.h: threads that run tasks in the order given. One is started only when all others are
 * busy. Safe from any thread. */
#ifndef RY_VERIFIER_WORKERS_THREAD_POOL_H
#define RY_VERIFIER_WORKERS_THREAD_POOL_H

#include "common/base/list.h"

#include <pthread.h>

enum { RY_LARGEST_THREAD_POOL = 512 };

/* Its owner embeds it, and may free it once `run` has begun. */
struct ry_task {
    struct ry_link link;
    void (*run)(struct ry_task *task);
};

struct ry_thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ry_link tasks;
    size_t open_tasks; /* Waiting or running. */
    bool is_stopping;
    unsigned size;
    pthread_t threads[RY_LARGEST_THREAD_POOL];
};

void ry_thread_pool_init(struct ry_thread_pool *pool);

/* The thread pool may grow to `most` threads. If not even one can start, the task is run at once.
 */
void ry_thread_pool_add(struct ry_thread_pool *pool, struct ry_task *task, unsigned most);

/* Returns when every task has run. */
void ry_thread_pool_stop(struct ry_thread_pool *pool);

#endif
