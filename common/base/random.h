/* random.h: numbers that differ from process to process, for ids. Not for secrets. */
#ifndef RY_BASE_RANDOM_H
#define RY_BASE_RANDOM_H

#include "common/base/clock.h"
#include "common/base/text.h"

#include <sys/random.h>

static inline uint64_t ry_random(void)
{
    uint64_t number;

    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number)
        return number;
    return ry_hash_mix(RY_HASH_SEED, (uint64_t)(ry_clock_seconds(CLOCK_REALTIME) * 1e9));
}

#endif
