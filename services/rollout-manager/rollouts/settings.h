/* settings.h: what a rollout job is asked to do. One table gives the JSON keys, their limits and
 * defaults, and the command's flags. */
#ifndef RY_MANAGER_ROLLOUTS_SETTINGS_H
#define RY_MANAGER_ROLLOUTS_SETTINGS_H

#include "common/base/arena.h"
#include "common/config/setting_table.h"
#include "rollout-manager/inference/dialects/request.h"

enum ry_estimator { RY_GRPO, RY_DR_GRPO, RY_RLOO };

enum {
    RY_MOST_SAMPLES_A_GROUP = 4096,
    RY_MOST_TOKENS = 1024 * 1024,
    RY_MOST_STEPS = 10000000,
    RY_MOST_SOURCES = 1024,
};

/* Text and JSON are borrowed from `json`, and are NULL where absent. */
struct ry_rollout_settings {
    json_t *json; /* Owned. With the defaults filled in. */

    size_t n;
    const char *model;
    const char *system;
    bool is_raw;
    size_t max_tokens;
    size_t seed;
    struct ry_sampling sampling;

    const char *scorer;
    json_t *options;
    const char *advantage;
    enum ry_estimator estimator;
    size_t overlong_buffer; /* 0 for no penalty. */
    double overlong_penalty;

    size_t epochs;
    bool shuffles;
    json_t *mix;         /* A weight for each data_source. */
    size_t retire_after; /* 0 for never. */

    size_t groups; /* In a step; 0 for a job without steps. */
    size_t first_step;
    size_t steps;      /* The end of those asked for, counted from step 0. */
    size_t keep_steps; /* 0 for all. */
    size_t over_sample;
    bool drops_equal;
    bool keeps_partial;   /* `json` has it only if it was given. */
    double max_staleness; /* Negative for no bound. */

    /* A job with `tools` has an agent too: the built-in loop. Without one, the rest is zero. */
    bool has_agent;
    bool requires_gold;
    bool keeps_thinking;
    json_t *tools;
    size_t max_turns;
    size_t max_episode_tokens; /* 0 for as many as the context has room for. */
    const char *tool_format;
    double agent_timeout;
    double tool_timeout;
    size_t tool_output;

    json_t *columns; /* Of its submission, and so of appended rows. */
    json_t *engines;
    size_t retries;
    double timeout;  /* 0 to judge by the engines' speed. */
    double patience; /* 0 for the default. */
};

/* In sampled tokens. 0 for no limit. */
static inline size_t ry_longest_sample(const struct ry_rollout_settings *settings)
{
    return settings->has_agent ? settings->max_episode_tokens : settings->max_tokens;
}

/* An agent may, unless the job says otherwise, so its rows need no gold. The built-in loop does
 * not. */
static inline bool ry_may_give_rewards(const struct ry_rollout_settings *settings)
{
    return settings->has_agent && !settings->tools && !settings->requires_gold;
}

extern const struct ry_setting_table ry_rollout_setting_table;

/* From an object, in which text does for a number. Messages name a key `like_this`. After a failure
 * there is nothing to free. */
bool ry_rollout_settings_read(json_t *given, struct ry_rollout_settings *settings,
                              struct ry_error *error);

/* For a job to keep: with `partial` filled in too. */
bool ry_rollout_settings_copy(const struct ry_rollout_settings *given,
                              struct ry_rollout_settings *copy, struct ry_error *error);

/* Fails, naming the first difference, unless samples made under both could share a job. Whether
 * that has reached the new `first_step` is for the caller to judge. */
bool ry_rollout_settings_agree(const struct ry_rollout_settings *old,
                               const struct ry_rollout_settings *new, struct ry_error *error);

/* Takes over what may change, but never fewer steps. False when out of memory. */
bool ry_rollout_settings_adjust(struct ry_rollout_settings *settings,
                                const struct ry_rollout_settings *new);

/* One KEY=VALUE for each member of `options`, in `arena`, with room for one more. NULL when out of
 * memory. */
const char **ry_rollout_settings_options(const struct ry_rollout_settings *settings,
                                         struct ry_arena *arena);

void ry_rollout_settings_free(struct ry_rollout_settings *settings);

#endif
