#include "reward-verifier/workers/thread_pool.h"

#include "common/base/thread.h"

void ry_thread_pool_init(struct ry_thread_pool *thread_pool)
{
    *thread_pool = (struct ry_thread_pool){0};
    pthread_mutex_init(&thread_pool->lock, NULL);
    pthread_cond_init(&thread_pool->changed, NULL);
    ry_link_init(&thread_pool->tasks);
}

static void *work(void *opaque)
{
    struct ry_thread_pool *thread_pool = opaque;

    pthread_mutex_lock(&thread_pool->lock);
    for (;;) {
        while (ry_link_is_alone(&thread_pool->tasks) && !thread_pool->is_stopping)
            pthread_cond_wait(&thread_pool->changed, &thread_pool->lock);
        if (ry_link_is_alone(&thread_pool->tasks))
            break;
        struct ry_task *task = RY_OWNER(thread_pool->tasks.next, struct ry_task, link);

        ry_link_remove(&task->link);
        pthread_mutex_unlock(&thread_pool->lock);
        task->run(task);
        pthread_mutex_lock(&thread_pool->lock);
        thread_pool->open_tasks--;
    }
    pthread_mutex_unlock(&thread_pool->lock);
    return NULL;
}

void ry_thread_pool_add(struct ry_thread_pool *thread_pool, struct ry_task *task, unsigned most)
{
    pthread_mutex_lock(&thread_pool->lock);
    if (thread_pool->open_tasks >= thread_pool->size && thread_pool->size < most &&
        thread_pool->size < RY_LARGEST_THREAD_POOL)
        thread_pool->size +=
            ry_thread_start(&thread_pool->threads[thread_pool->size], work, thread_pool, NULL);
    bool is_staffed = thread_pool->size > 0;

    if (is_staffed) {
        ry_list_append(&thread_pool->tasks, &task->link);
        thread_pool->open_tasks++;
        pthread_cond_signal(&thread_pool->changed);
    }
    pthread_mutex_unlock(&thread_pool->lock);
    if (!is_staffed)
        task->run(task);
}

void ry_thread_pool_stop(struct ry_thread_pool *thread_pool)
{
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->is_stopping = true;
    pthread_cond_broadcast(&thread_pool->changed);
    pthread_mutex_unlock(&thread_pool->lock);
    while (thread_pool->size)
        pthread_join(thread_pool->threads[--thread_pool->size], NULL);
}
