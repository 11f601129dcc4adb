#include "rollout-manager/selfplay/search/dice.h"

#include <math.h>

/* SplitMix64. Games are stored by seed and number, so this must not follow a shared hash. */
static uint64_t roll(struct ry_dice *dice)
{
    uint64_t bits = dice->state += 0x9e3779b97f4a7c15U;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

struct ry_dice ry_dice_seed(uint64_t seed, uint64_t number, enum ry_dice_use use)
{
    struct ry_dice dice = {seed};

    dice.state = roll(&dice) ^ number;
    dice.state = roll(&dice) ^ (uint64_t)use;
    dice.state = roll(&dice);
    return dice;
}

double ry_dice_uniform(struct ry_dice *dice)
{
    return ((double)(roll(dice) >> 12) + 0.5) * 0x1p-52;
}

unsigned ry_dice_pick(struct ry_dice *dice, const float *weights, unsigned count)
{
    double left = 0;
    unsigned picked = 0;

    for (unsigned i = 0; i < count; i++)
        left += weights[i];
    left *= ry_dice_uniform(dice);
    for (unsigned i = 0; i < count && left > 0; i++) {
        picked = weights[i] > 0 ? i : picked;
        left -= weights[i];
    }
    return picked;
}

static double normal(struct ry_dice *dice)
{
    double radius = sqrt(-2 * log(ry_dice_uniform(dice)));

    return radius * cos(2 * M_PI * ry_dice_uniform(dice));
}

/* Marsaglia and Tsang's method. It gives the logarithm, as a small shape's draws underflow. */
static double log_of_gamma_draw(struct ry_dice *dice, double shape)
{
    double boost = shape < 1 ? log(ry_dice_uniform(dice)) / shape : 0;
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;

    for (;;) {
        double x = normal(dice);
        double root = 1 + x / sqrt(9 * d);
        double v = root * root * root;

        if (v > 0 && log(ry_dice_uniform(dice)) < x * x / 2 + d * (1 - v + log(v)))
            return log(d * v) + boost;
    }
}

void ry_dice_dirichlet(struct ry_dice *dice, double alpha, double *shares, unsigned count)
{
    double largest = -INFINITY;
    double sum = 0;

    for (unsigned i = 0; i < count; i++) {
        shares[i] = log_of_gamma_draw(dice, alpha);
        largest = fmax(largest, shares[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        shares[i] = exp(shares[i] - largest);
        sum += shares[i];
    }
    for (unsigned i = 0; i < count; i++)
        shares[i] /= sum;
}
