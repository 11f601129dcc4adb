/* clock.h: times and durations are seconds, in a double. */
#ifndef RY_BASE_CLOCK_H
#define RY_BASE_CLOCK_H

#include <errno.h>
#include <time.h>

/* 0 for the CPU clock of a process that is gone. */
static inline double ry_clock_seconds(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Monotonic. */
static inline double ry_now(void)
{
    return ry_clock_seconds(CLOCK_MONOTONIC);
}

static inline struct timespec ry_timespec(double seconds)
{
    time_t whole = (time_t)seconds;

    return (struct timespec){whole, (long)((seconds - (double)whole) * 999999999)};
}

static inline void ry_sleep(double seconds)
{
    struct timespec left = ry_timespec(seconds);

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

#endif
