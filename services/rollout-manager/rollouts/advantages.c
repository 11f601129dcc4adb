#include "rollout-manager/rollouts/advantages.h"

#include <math.h>

/* verl's and slime's, for GRPO's divisor and for what counts as equal. */
static const double EPSILON = 1e-6;

double ry_overlong_penalty(const struct ry_rollout_settings *settings, size_t tokens)
{
    size_t free_tokens = ry_longest_sample(settings) - settings->overlong_buffer;

    if (!settings->overlong_buffer || tokens <= free_tokens)
        return 0;
    return -(double)(tokens - free_tokens) / (double)settings->overlong_buffer *
           settings->overlong_penalty;
}

struct moments {
    double count;
    double mean;
    double deviation; /* Of a sample, with the divisor count - 1. */
};

static struct moments moments_of(const struct ry_sample_facts *samples, size_t count,
                                 bool has_penalty)
{
    struct moments moments = {0};
    double squares = 0;

    for (size_t i = 0; i < count; i++) {
        if (ry_has_reward(&samples[i])) {
            moments.count++;
            moments.mean += has_penalty ? samples[i].reward : samples[i].score;
        }
    }
    moments.mean /= fmax(1, moments.count);
    for (size_t i = 0; i < count; i++)
        if (ry_has_reward(&samples[i]))
            squares += pow((has_penalty ? samples[i].reward : samples[i].score) - moments.mean, 2);
    moments.deviation = sqrt(squares / fmax(1, moments.count - 1));
    return moments;
}

/* As in DAPO, equality is judged before the length penalty. */
enum ry_fate ry_group_fate(const struct ry_rollout_settings *settings,
                           const struct ry_sample_facts *samples)
{
    struct moments scores = moments_of(samples, settings->n, false);

    if (scores.count == 0)
        return settings->groups ? RY_FATE_FAILED : RY_FATE_KEPT;
    return settings->drops_equal && scores.deviation <= EPSILON ? RY_FATE_EQUAL : RY_FATE_KEPT;
}

void ry_group_advantages(enum ry_estimator estimator, const struct ry_sample_facts *samples,
                         size_t count, double *advantages)
{
    struct moments rewards = moments_of(samples, count, true);
    double scale = 1;

    if (estimator == RY_GRPO)
        scale = 1 / (rewards.deviation + EPSILON);
    if (estimator == RY_RLOO)
        scale = rewards.count / fmax(1, rewards.count - 1);
    for (size_t i = 0; i < count; i++)
        advantages[i] =
            ry_has_reward(&samples[i]) ? (samples[i].reward - rewards.mean) * scale : NAN;
}
