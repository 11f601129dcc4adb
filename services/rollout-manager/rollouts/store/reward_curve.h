/* reward_curve.h: a job's mean reward along its groups, in a fixed space. Groups are begun in
 * order, so it is the reward over time. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_REWARD_CURVE_H
#define RY_MANAGER_ROLLOUTS_STORE_REWARD_CURVE_H

#include <jansson.h>
#include <stdint.h>

enum { RY_CURVE_POINTS = 64 };

/* Zero is empty. */
struct ry_reward_curve {
    uint64_t halvings; /* A point covers 2 to this power of groups. */
    uint64_t samples[RY_CURVE_POINTS];
    double reward_sums[RY_CURVE_POINTS];
};

/* A `sign` of -1 takes back a sample that was added with 1. */
void ry_reward_curve_add(struct ry_reward_curve *curve, uint64_t group, double reward, int sign);

/* Empties the point that has `group`, and all later ones. Returns that point's first group. */
uint64_t ry_reward_curve_cut(struct ry_reward_curve *curve, uint64_t group);

/* A new reference to {"prompts_per_point", "samples", "mean_rewards"}, or NULL. */
json_t *ry_reward_curve_json(const struct ry_reward_curve *curve);

#endif
