/* cap_mark.h: tells the scheduler's caps on a container from an operator's limits.
 *
 * A cap outlives the scheduler that set it, and the service under it. A new scheduler must know
 * which limits it may lift, and a new service must not take one for all that it can ever have.
 * Labels cannot be changed, nor read from inside, so the mark is in the numbers themselves. */
#ifndef RY_OS_CAP_MARK_H
#define RY_OS_CAP_MARK_H

#include <stdbool.h>
#include <stdint.h>

enum {
    RY_CAP_PERIOD = 100003, /* Microseconds. The usual period is 100,000. */
    RY_CAP_MEMORY_STEP = 16 * 1024 * 1024,
    RY_CAP_MEMORY_MARK = 3 * 64 * 1024 /* Whole pages, as the kernel rounds to those. */
};

static inline bool ry_is_memory_cap(int64_t bytes)
{
    return bytes % RY_CAP_MEMORY_STEP == RY_CAP_MEMORY_MARK;
}

/* The least marked amount that is not below `bytes`. */
static inline int64_t ry_memory_cap(int64_t bytes)
{
    int64_t steps = (bytes - RY_CAP_MEMORY_MARK + RY_CAP_MEMORY_STEP - 1) / RY_CAP_MEMORY_STEP;

    return steps * RY_CAP_MEMORY_STEP + RY_CAP_MEMORY_MARK;
}

#endif
