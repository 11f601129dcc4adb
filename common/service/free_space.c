#include "common/service/free_space.h"

enum { PERIOD_SECONDS = RY_SPACE_HOURS * 3600 / RY_SPACE_PERIODS };

void ry_free_space_note(struct ry_free_space *space, uint64_t free, uint64_t total, double now)
{
    uint64_t period = (uint64_t)(now / PERIOD_SECONDS);
    uint64_t *most = &space->most_free[period % RY_SPACE_PERIODS];

    for (uint64_t age = 0; age < RY_SPACE_PERIODS && age < period - space->period; age++)
        space->most_free[(period - age) % RY_SPACE_PERIODS] = 0;
    *most = free > *most ? free : *most;
    space->period = period;
    space->free = free;
    space->total = total;
}

uint64_t ry_free_space_used_lately(const struct ry_free_space *space)
{
    uint64_t most = 0;

    for (int i = 0; i < RY_SPACE_PERIODS; i++)
        most = space->most_free[i] > most ? space->most_free[i] : most;
    return most - space->free;
}

enum ry_space_level ry_free_space_level(const struct ry_free_space *space, uint64_t most_reserve)
{
    if (!space->total)
        return RY_SPACE_AMPLE;
    if (!space->free)
        return RY_SPACE_FULL;
    return (space->free < space->total / 10 && space->free < most_reserve) ||
                   space->free < ry_free_space_used_lately(space)
               ? RY_SPACE_LOW
               : RY_SPACE_AMPLE;
}
