/* semaphore.h: lets a bounded number of threads through at once, in the order that they came. */
#ifndef RY_VERIFIER_WORKERS_SEMAPHORE_H
#define RY_VERIFIER_WORKERS_SEMAPHORE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct ry_semaphore {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint width; /* It may be read without the lock. */
    uint64_t arrived;
    uint64_t left;
};

void ry_semaphore_init(struct ry_semaphore *semaphore, unsigned width);

/* Those already inside stay. */
void ry_semaphore_resize(struct ry_semaphore *semaphore, unsigned width);

void ry_semaphore_acquire(struct ry_semaphore *semaphore);
void ry_semaphore_release(struct ry_semaphore *semaphore);

#endif
