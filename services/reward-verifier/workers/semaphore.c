#include "reward-verifier/workers/semaphore.h"

void ry_semaphore_init(struct ry_semaphore *semaphore, unsigned width)
{
    *semaphore = (struct ry_semaphore){.width = width};
    pthread_mutex_init(&semaphore->lock, NULL);
    pthread_cond_init(&semaphore->changed, NULL);
}

void ry_semaphore_resize(struct ry_semaphore *semaphore, unsigned width)
{
    pthread_mutex_lock(&semaphore->lock);
    semaphore->width = width;
    pthread_cond_broadcast(&semaphore->changed);
    pthread_mutex_unlock(&semaphore->lock);
}

void ry_semaphore_acquire(struct ry_semaphore *semaphore)
{
    pthread_mutex_lock(&semaphore->lock);
    uint64_t ticket = semaphore->arrived++;

    while (ticket >= semaphore->left + semaphore->width)
        pthread_cond_wait(&semaphore->changed, &semaphore->lock);
    pthread_mutex_unlock(&semaphore->lock);
}

void ry_semaphore_release(struct ry_semaphore *semaphore)
{
    pthread_mutex_lock(&semaphore->lock);
    semaphore->left++;
    pthread_cond_broadcast(&semaphore->changed);
    pthread_mutex_unlock(&semaphore->lock);
}
