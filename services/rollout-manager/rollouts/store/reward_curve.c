#include "rollout-manager/rollouts/store/reward_curve.h"

#include "common/json/json_dump.h"

#include <math.h>
#include <string.h>

static void halve(struct ry_reward_curve *curve)
{
    struct ry_reward_curve halved = {.halvings = curve->halvings + 1};

    for (size_t i = 0; i < RY_CURVE_POINTS; i++) {
        halved.samples[i / 2] += curve->samples[i];
        halved.reward_sums[i / 2] += curve->reward_sums[i];
    }
    *curve = halved;
}

void ry_reward_curve_add(struct ry_reward_curve *curve, uint64_t group, double reward, int sign)
{
    while (group >> curve->halvings >= RY_CURVE_POINTS)
        halve(curve);
    curve->samples[group >> curve->halvings] += (uint64_t)sign;
    curve->reward_sums[group >> curve->halvings] += sign * reward;
}

uint64_t ry_reward_curve_cut(struct ry_reward_curve *curve, uint64_t group)
{
    for (uint64_t point = group >> curve->halvings; point < RY_CURVE_POINTS; point++) {
        curve->samples[point] = 0;
        curve->reward_sums[point] = 0;
    }
    return group >> curve->halvings << curve->halvings;
}

json_t *ry_reward_curve_json(const struct ry_reward_curve *curve)
{
    json_t *samples = json_array(), *means = json_array();
    size_t count = RY_CURVE_POINTS;

    while (count && !curve->samples[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(samples, json_integer((json_int_t)curve->samples[i]));
        json_array_append_new(
            means,
            ry_real_or_null(curve->samples[i] ? curve->reward_sums[i] / (double)curve->samples[i]
                                              : NAN));
    }
    return json_pack("{sI so so}", "prompts_per_point", (json_int_t)1 << curve->halvings, "samples",
                     samples, "mean_rewards", means);
}
