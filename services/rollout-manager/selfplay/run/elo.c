/* The two games of a pair share an opening, so each distinct pair is a trial. The interval is
 * Wilson's, with the number of trials raised by as much as the pairs vary less than coin tosses
 * would. */
#include "rollout-manager/selfplay/run/elo.h"

#include <math.h>

static const double Z = 1.959963984540054;

static double elo_of(double score)
{
    return 400 * log10(score / (1 - score));
}

struct ry_elo ry_elo_of_pairs(const uint64_t pairs[RY_PAIR_OUTCOMES], uint64_t distinct)
{
    double count = 0, sum = 0, squares = 0;

    for (int i = 0; i < RY_PAIR_OUTCOMES; i++) {
        double share = i / (RY_PAIR_OUTCOMES - 1.0);

        count += (double)pairs[i];
        sum += (double)pairs[i] * share;
        squares += (double)pairs[i] * share * share;
    }
    double kept = (double)distinct, weight = kept / count;

    /* With one more pair won and one lost, as a few pairs that are all alike prove little. */
    double mean = (weight * sum + 1) / (kept + 2);
    double variance = (weight * squares + 1) / (kept + 2) - mean * mean;
    double trials = kept * mean * (1 - mean) / variance;

    /* A clean sweep has no finite Elo, and counts as a quarter of a point short. */
    double margin = 0.25 / (2 * count);
    double score = fmax(margin, fmin(1 - margin, sum / count));
    double pull = Z * Z / trials;
    double centre = (score + pull / 2) / (1 + pull);
    double reach = sqrt(pull * score * (1 - score) + pull * pull / 4) / (1 + pull);

    return (struct ry_elo){sum / count, elo_of(score), elo_of(centre - reach),
                           elo_of(centre + reach)};
}
