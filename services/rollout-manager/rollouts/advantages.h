/* advantages.h: the arithmetic of a training step: rewards, advantages, and which groups
 * count. Pure functions. */
#ifndef RY_MANAGER_ROLLOUTS_ADVANTAGES_H
#define RY_MANAGER_ROLLOUTS_ADVANTAGES_H

#include "common/rows/row.h"
#include "rollout-manager/inference/sample.h"
#include "rollout-manager/rollouts/settings.h"

/* These numbers are stored. */
enum ry_error_kind {
    RY_PLAIN_ERROR = 0,    /* Or no error. */
    RY_REWARDED_ERROR = 1, /* A reward function failed, under on_error=lowest. */
    RY_FAILED_CALL = 2,    /* A reward function failed, perhaps because of the response. */
    RY_SCORER_OUTAGE = 3,
    RY_ENGINE_REFUSAL = 4,
    RY_ERROR_KINDS,
};

/* What is remembered of a sample once its text is on disk. */
struct ry_sample_facts {
    enum ry_status status;
    enum ry_error_kind error_kind;
    bool is_truncated;
    double score;  /* The scorer's. */
    double reward; /* With the overlong penalty. */
    size_t tokens; /* 0 if unknown. */
    size_t turns;  /* Replies of the model. */
    struct ry_version_range versions;
    int64_t engine; /* Its number in the job's journal; 0 for none. */
};

static inline bool ry_has_reward(const struct ry_sample_facts *facts)
{
    return facts->status != RY_ERROR || facts->error_kind == RY_REWARDED_ERROR;
}

/* These numbers are stored. */
enum ry_fate {
    RY_FATE_KEPT = 0,
    RY_FATE_EQUAL = 1,   /* Nothing to learn from. */
    RY_FATE_FAILED = 2,  /* No sample has a reward. */
    RY_FATE_SURPLUS = 3, /* Its step was filled first. */
    RY_FATE_COUNT,
};

/* 0 or negative. */
double ry_overlong_penalty(const struct ry_rollout_settings *settings, size_t tokens);

/* For a group whose `n` samples are all scored. */
enum ry_fate ry_group_fate(const struct ry_rollout_settings *settings,
                           const struct ry_sample_facts *samples);

/* NaN for a sample without a reward, which also stays out of the others' baseline. */
void ry_group_advantages(enum ry_estimator estimator, const struct ry_sample_facts *samples,
                         size_t count, double *advantages);

#endif
