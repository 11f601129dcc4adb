#include "rollout-manager/selfplay/search/rng.h"

#include <math.h>

/* SplitMix64. Games are stored by seed and number, so this must not follow a shared hash. */
static uint64_t roll(struct ry_rng *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15U;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

struct ry_rng ry_rng_seed(uint64_t seed, uint64_t number, enum ry_rng_use use)
{
    struct ry_rng rng = {seed};

    rng.state = roll(&rng) ^ number;
    rng.state = roll(&rng) ^ (uint64_t)use;
    rng.state = roll(&rng);
    return rng;
}

double ry_rng_uniform(struct ry_rng *rng)
{
    return ((double)(roll(rng) >> 12) + 0.5) * 0x1p-52;
}

unsigned ry_rng_pick(struct ry_rng *rng, const float *weights, unsigned count)
{
    double left = 0;
    unsigned picked = 0;

    for (unsigned i = 0; i < count; i++)
        left += weights[i];
    left *= ry_rng_uniform(rng);
    for (unsigned i = 0; i < count && left > 0; i++) {
        picked = weights[i] > 0 ? i : picked;
        left -= weights[i];
    }
    return picked;
}

static double normal(struct ry_rng *rng)
{
    double radius = sqrt(-2 * log(ry_rng_uniform(rng)));

    return radius * cos(2 * M_PI * ry_rng_uniform(rng));
}

/* Marsaglia and Tsang's method. It gives the logarithm, as a small shape's draws underflow. */
static double log_of_gamma_draw(struct ry_rng *rng, double shape)
{
    double boost = shape < 1 ? log(ry_rng_uniform(rng)) / shape : 0;
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;

    for (;;) {
        double x = normal(rng);
        double root = 1 + x / sqrt(9 * d);
        double v = root * root * root;

        if (v > 0 && log(ry_rng_uniform(rng)) < x * x / 2 + d * (1 - v + log(v)))
            return log(d * v) + boost;
    }
}

void ry_rng_dirichlet(struct ry_rng *rng, double alpha, double *shares, unsigned count)
{
    double largest = -INFINITY;
    double sum = 0;

    for (unsigned i = 0; i < count; i++) {
        shares[i] = log_of_gamma_draw(rng, alpha);
        largest = fmax(largest, shares[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        shares[i] = exp(shares[i] - largest);
        sum += shares[i];
    }
    for (unsigned i = 0; i < count; i++)
        shares[i] /= sum;
}
