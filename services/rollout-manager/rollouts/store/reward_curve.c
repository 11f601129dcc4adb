#include "rollout-manager/rollouts/store/reward_curve.h"

#include "common/json/json_dump.h"

#include <math.h>
#include <string.h>

static void halve(struct ry_reward_curve *curve)
{
    struct ry_curve_point *points = curve->points;

    for (size_t i = 0; i < RY_CURVE_POINTS; i += 2)
        points[i / 2] = (struct ry_curve_point){points[i].samples + points[i + 1].samples,
                                                points[i].reward_sum + points[i + 1].reward_sum};
    memset(points + RY_CURVE_POINTS / 2, 0, sizeof curve->points / 2);
    curve->halvings++;
}

static struct ry_curve_point *point_of(struct ry_reward_curve *curve, uint64_t prompt)
{
    while (prompt >> curve->halvings >= RY_CURVE_POINTS)
        halve(curve);
    return &curve->points[prompt >> curve->halvings];
}

void ry_reward_curve_add(struct ry_reward_curve *curve, uint64_t prompt, double reward)
{
    struct ry_curve_point *point = point_of(curve, prompt);

    point->samples++;
    point->reward_sum += reward;
}

void ry_reward_curve_remove(struct ry_reward_curve *curve, uint64_t prompt, double reward)
{
    struct ry_curve_point *point = point_of(curve, prompt);

    point->samples--;
    point->reward_sum -= reward;
}

json_t *ry_reward_curve_json(const struct ry_reward_curve *curve)
{
    json_t *samples = json_array(), *means = json_array();
    size_t count = RY_CURVE_POINTS;

    while (count && !curve->points[count - 1].samples)
        count--;
    for (const struct ry_curve_point *point = curve->points; point < curve->points + count;
         point++) {
        json_array_append_new(samples, json_integer((json_int_t)point->samples));
        json_array_append_new(
            means,
            ry_real_or_null(point->samples ? point->reward_sum / (double)point->samples : NAN));
    }
    return json_pack("{sI so so}", "prompts_per_point", (json_int_t)1 << curve->halvings, "samples",
                     samples, "mean_rewards", means);
}
