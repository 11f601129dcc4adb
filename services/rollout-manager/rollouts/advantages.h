/* advantages.h: the arithmetic of a training step: seeds, rewards, advantages, and which groups
 * count. Pure functions. */
#ifndef RY_MANAGER_ROLLOUTS_ADVANTAGES_H
#define RY_MANAGER_ROLLOUTS_ADVANTAGES_H

#include "common/rows/row.h"
#include "rollout-manager/rollouts/settings.h"

/* What is remembered of a sample once its text is on disk. */
struct ry_sample_facts {
    enum ry_status status;
    bool is_rewarded_error; /* A reward function failed, under on_error=lowest. */
    bool is_truncated;
    double score;  /* The scorer's. */
    double reward; /* With the overlong penalty. */
    size_t tokens; /* 0 if unknown. */
    int64_t oldest_version;
    int64_t newest_version;
    int64_t engine; /* Its number in the job's journal; 0 for none. */
};

static inline bool ry_has_reward(const struct ry_sample_facts *facts)
{
    return facts->status != RY_ERROR || facts->is_rewarded_error;
}

/* These numbers are stored. */
enum ry_fate {
    RY_FATE_KEPT = 0,
    RY_FATE_EQUAL = 1,   /* Nothing to learn from. */
    RY_FATE_FAILED = 2,  /* No sample has a reward. */
    RY_FATE_SURPLUS = 3, /* Its step was filled first. */
    RY_FATE_COUNT,
};

/* Under 2^31, and distinct within a job of up to as many samples. A sample that is continued after
 * `earlier_tokens` gets another, or it would draw the same random numbers again. */
uint32_t ry_sample_seed(const struct ry_rollout_settings *settings, uint64_t prompt, size_t sample,
                        size_t earlier_tokens);

/* 0 or negative. */
double ry_overlong_penalty(const struct ry_rollout_settings *settings, size_t tokens);

/* What newer weights made than `version` is stale under any bound: they were rolled back. */
bool ry_is_stale(const struct ry_rollout_settings *settings, int64_t oldest, int64_t newest,
                 int64_t version);

/* For a group whose `n` samples are all scored. */
enum ry_fate ry_group_fate(const struct ry_rollout_settings *settings,
                           const struct ry_sample_facts *samples);

/* NaN for a sample without a reward, which also stays out of the others' baseline. */
void ry_group_advantages(enum ry_estimator estimator, const struct ry_sample_facts *samples,
                         size_t count, double *advantages);

/* How many groups may be in progress when `kept` have been delivered. */
size_t ry_groups_allowed(const struct ry_rollout_settings *settings, uint64_t kept);

#endif
