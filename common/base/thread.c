#include "common/base/thread.h"

#include "common/base/clock.h"

#include <sched.h>

bool ry_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                     struct ry_error *error)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, RY_STACK_SIZE);
    int cause = pthread_create(thread, &attributes, run, argument);

    pthread_attr_destroy(&attributes);
    errno = cause;
    return cause == 0 || (error && ry_fail_errno(error, "cannot start a thread"));
}

void ry_thread_move_aside(pthread_t thread)
{
    cpu_set_t allowed;
    int here = sched_getcpu();

    if (here < 0 || pthread_getaffinity_np(thread, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;

    CPU_CLR((size_t)here, &others);
    if (pthread_setaffinity_np(thread, sizeof others, &others) == 0)
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

static void *tick(void *opaque)
{
    struct ry_ticker *ticker = opaque;

    pthread_mutex_lock(&ticker->lock);
    while (ticker->is_running) {
        ticker->is_hurried = false;
        pthread_mutex_unlock(&ticker->lock);
        ticker->step(ticker->context);
        struct timespec next = ry_timespec(ry_now() + ticker->period);

        pthread_mutex_lock(&ticker->lock);
        while (ticker->is_running && !ticker->is_hurried &&
               pthread_cond_clockwait(&ticker->changed, &ticker->lock, CLOCK_MONOTONIC, &next) == 0)
            continue;
    }
    pthread_mutex_unlock(&ticker->lock);
    return NULL;
}

void ry_ticker_init(struct ry_ticker *ticker, void (*step)(void *), void *context, double period)
{
    *ticker = (struct ry_ticker){.step = step, .context = context, .period = period};
    pthread_mutex_init(&ticker->lock, NULL);
    pthread_cond_init(&ticker->changed, NULL);
}

bool ry_ticker_start(struct ry_ticker *ticker, struct ry_error *error)
{
    pthread_mutex_lock(&ticker->lock);
    bool is_started = ticker->is_running = ry_thread_start(&ticker->thread, tick, ticker, error);

    pthread_mutex_unlock(&ticker->lock);
    return is_started;
}

void ry_ticker_hurry(struct ry_ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    ticker->is_hurried = true;
    pthread_cond_signal(&ticker->changed);
    pthread_mutex_unlock(&ticker->lock);
}

void ry_ticker_stop(struct ry_ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    bool was_running = ticker->is_running;

    ticker->is_running = false;
    pthread_cond_signal(&ticker->changed);
    pthread_mutex_unlock(&ticker->lock);
    if (was_running)
        pthread_join(ticker->thread, NULL);
}
