/* rng.h: a seeded stream of random numbers. */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_RNG_H
#define RY_MANAGER_SELFPLAY_SEARCH_RNG_H

#include <stdint.h>

struct ry_rng {
    uint64_t state;
};

enum ry_rng_use { RY_RNG_FOR_GAME, RY_RNG_FOR_OPENING };

struct ry_rng ry_rng_seed(uint64_t seed, uint64_t number, enum ry_rng_use use);

/* Above 0 and below 1. */
double ry_rng_uniform(struct ry_rng *rng);

/* An index, in proportion to its weight. At least one weight must be above 0. */
unsigned ry_rng_pick(struct ry_rng *rng, const float *weights, unsigned count);

/* Shares that sum to 1, from a symmetric Dirichlet distribution. */
void ry_rng_dirichlet(struct ry_rng *rng, double alpha, double *shares, unsigned count);

#endif
