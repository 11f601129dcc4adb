/* elo.h: a difference in strength, from games that were played in pairs. */
#ifndef RY_MANAGER_SELFPLAY_RUN_ELO_H
#define RY_MANAGER_SELFPLAY_RUN_ELO_H

#include <stdint.h>

enum { RY_PAIR_OUTCOMES = 5 };

/* All are finite, and low < elo < high. */
struct ry_elo {
    double score; /* From 0 to 1, a draw being half. */
    double elo;
    double low, high; /* A 95% interval. */
};

/* `pairs` counts those in which the player took 0, 1/2, 1, 3/2 and 2 points. The interval rests on
 * how many of them are `distinct`, which must be at least one. */
struct ry_elo ry_elo_of_pairs(const uint64_t pairs[RY_PAIR_OUTCOMES], uint64_t distinct);

#endif
