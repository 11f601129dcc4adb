/* settings.h: what a self-play job is asked to do. One table gives the JSON keys, their limits and
 * defaults, and the commands' flags. With a rival the job is a match, as `rollyard arena` plays. */
#ifndef RY_MANAGER_SELFPLAY_RUN_SETTINGS_H
#define RY_MANAGER_SELFPLAY_RUN_SETTINGS_H

#include "common/config/setting_table.h"
#include "rollout-manager/selfplay/search/play_rules.h"

/* Text and JSON are borrowed from `json`. What is absent is NULL or 0. */
struct ry_selfplay_settings {
    json_t *json; /* Owned. With the defaults filled in. */

    struct ry_play_rules rules;
    json_t *models; /* A text for each phase. */
    json_t *rivals;
    size_t games; /* Exactly one of these two is set. */
    size_t chunks;

    size_t slots;
    size_t threads;
    const char *gpu;
    size_t cache_bytes;
    double flush_seconds;

    /* As given. `rules` has what they mean. */
    const char *game_name;
    const char *phase_rule_name;
};

extern const struct ry_setting_table ry_selfplay_setting_table;

/* The row with the default that it has in a match. */
struct ry_job_setting ry_setting_in_match(const struct ry_job_setting *setting);

/* From an object. After a failure there is nothing to free. */
bool ry_selfplay_settings_read(json_t *given, struct ry_selfplay_settings *settings,
                               struct ry_error *error);

/* An estimate of what the cache, the batches and the trees take, without the networks. */
double ry_selfplay_memory(const struct ry_selfplay_settings *settings);

void ry_selfplay_settings_free(struct ry_selfplay_settings *settings);

#endif
