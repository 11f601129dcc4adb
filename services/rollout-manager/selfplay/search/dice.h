/* dice.h: a seeded stream of random numbers. */
#ifndef RY_MANAGER_SELFPLAY_DICE_H
#define RY_MANAGER_SELFPLAY_DICE_H

#include <stdint.h>

struct ry_dice {
    uint64_t state;
};

enum ry_dice_use { RY_DICE_FOR_GAME, RY_DICE_FOR_OPENING };

struct ry_dice ry_dice_seed(uint64_t seed, uint64_t number, enum ry_dice_use use);

/* Above 0 and below 1. */
double ry_dice_uniform(struct ry_dice *dice);

/* An index, in proportion to its weight. At least one weight must be above 0. */
unsigned ry_dice_pick(struct ry_dice *dice, const float *weights, unsigned count);

/* Shares that sum to 1, from a symmetric Dirichlet distribution. */
void ry_dice_dirichlet(struct ry_dice *dice, double alpha, double *shares, unsigned count);

#endif
