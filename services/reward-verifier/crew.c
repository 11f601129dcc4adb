#include "reward-verifier/crew.h"

#include "common/base/thread.h"

void ry_crew_init(struct ry_crew *crew)
{
    *crew = (struct ry_crew){0};
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
    ry_link_init(&crew->tasks);
}

static void *work(void *opaque)
{
    struct ry_crew *crew = opaque;

    pthread_mutex_lock(&crew->lock);
    for (;;) {
        while (ry_link_is_alone(&crew->tasks) && !crew->is_stopping)
            pthread_cond_wait(&crew->changed, &crew->lock);
        if (ry_link_is_alone(&crew->tasks))
            break;
        struct ry_task *task = RY_OWNER(crew->tasks.next, struct ry_task, link);

        ry_link_remove(&task->link);
        pthread_mutex_unlock(&crew->lock);
        task->run(task);
        pthread_mutex_lock(&crew->lock);
        crew->open_tasks--;
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

void ry_crew_add(struct ry_crew *crew, struct ry_task *task, unsigned most)
{
    pthread_mutex_lock(&crew->lock);
    if (crew->open_tasks >= crew->size && crew->size < most && crew->size < RY_LARGEST_CREW)
        crew->size += ry_thread_start(&crew->threads[crew->size], work, crew, NULL);
    bool is_staffed = crew->size > 0;

    if (is_staffed) {
        ry_list_append(&crew->tasks, &task->link);
        crew->open_tasks++;
        pthread_cond_signal(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    if (!is_staffed)
        task->run(task);
}

void ry_crew_stop(struct ry_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->is_stopping = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    while (crew->size)
        pthread_join(crew->threads[--crew->size], NULL);
}
