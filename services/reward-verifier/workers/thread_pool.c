#include "reward-verifier/workers/thread_pool.h"

#include "common/base/thread.h"

void ry_thread_pool_init(struct ry_thread_pool *pool)
{
    *pool = (struct ry_thread_pool){0};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    ry_link_init(&pool->tasks);
}

static void *work(void *opaque)
{
    struct ry_thread_pool *pool = opaque;

    pthread_mutex_lock(&pool->lock);
    for (;;) {
        while (ry_link_is_alone(&pool->tasks) && !pool->is_stopping)
            pthread_cond_wait(&pool->changed, &pool->lock);
        if (ry_link_is_alone(&pool->tasks))
            break;
        struct ry_task *task = RY_OWNER(ry_list_take(&pool->tasks), struct ry_task, link);

        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        pool->open_tasks--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void ry_thread_pool_add(struct ry_thread_pool *pool, struct ry_task *task, unsigned most)
{
    pthread_mutex_lock(&pool->lock);
    if (pool->open_tasks >= pool->size && pool->size < most && pool->size < RY_LARGEST_THREAD_POOL)
        pool->size += ry_thread_start(&pool->threads[pool->size], work, pool, NULL);
    bool is_staffed = pool->size > 0;

    if (is_staffed) {
        ry_list_append(&pool->tasks, &task->link);
        pool->open_tasks++;
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    if (!is_staffed)
        task->run(task);
}

void ry_thread_pool_stop(struct ry_thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    while (pool->size)
        pthread_join(pool->threads[--pool->size], NULL);
}
