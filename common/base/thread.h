/* thread.h: threads with a known stack, and a background loop that can be hurried and stopped. */
#ifndef RY_BASE_THREAD_H
#define RY_BASE_THREAD_H

#include "common/base/error.h"

#include <pthread.h>

/* Several times what the deepest answer needs, whatever the platform's default is. */
enum { RY_STACK_SIZE = 8 * 1024 * 1024 };

/* `error` may be NULL. */
bool ry_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                     struct ry_error *error);

/* Linux may queue a new thread behind the one that started it, for milliseconds, while another CPU
 * idles. This moves it off the caller's CPU and leaves it free to run anywhere. Until this returns
 * the thread must not end or have children, which would inherit the narrower set of CPUs. */
void ry_thread_move_aside(pthread_t thread);

/* A mutex that a busy loop cannot keep from others by taking it again at once: whoever waits for
 * it holds the turnstile, and so is next. */
struct ry_fair_mutex {
    pthread_mutex_t turnstile;
    pthread_mutex_t mutex;
};

#define RY_FAIR_MUTEX ((struct ry_fair_mutex){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER})

static inline void ry_fair_lock(struct ry_fair_mutex *lock)
{
    pthread_mutex_lock(&lock->turnstile);
    pthread_mutex_lock(&lock->mutex);
    pthread_mutex_unlock(&lock->turnstile);
}

static inline void ry_fair_unlock(struct ry_fair_mutex *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

/* Calls `step` at once, and then `period` seconds after each return. */
struct ry_ticker {
    void (*step)(void *context);
    void *context;
    double period; /* `step` may change it. */

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_running;
    bool is_hurried;
};

/* Sets a ticker up, so that it can be hurried or stopped even if it is never started. */
void ry_ticker_init(struct ry_ticker *ticker, void (*step)(void *), void *context, double period);

bool ry_ticker_start(struct ry_ticker *ticker, struct ry_error *error);

/* Brings the next step forward to now. Safe from any thread. */
void ry_ticker_hurry(struct ry_ticker *ticker);

/* Waits for a step in progress. Harmless when repeated. */
void ry_ticker_stop(struct ry_ticker *ticker);

#endif
