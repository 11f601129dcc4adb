/* facility_settings.h: what an operator provides for the costly scorers. Services and commands take
 * the same flags. A request can set none of them. */
#ifndef RY_SCORING_FACILITY_SETTINGS_H
#define RY_SCORING_FACILITY_SETTINGS_H

#include "common/config/setting.h"

enum { RY_FACILITY_SETTING_COUNT = 16, RY_MOST_LANE_WORKERS = 512, RY_MOST_SESSIONS = 16384 };

/* Text is borrowed, and NULL where it was not given. Workers are 0 for one to a CPU. */
struct ry_facility_settings {
    const char *python;

    bool allows_code;
    unsigned code_workers;
    double code_max_time;
    double code_max_memory;
    unsigned max_sessions; /* 0 for as many as suit the memory. */
    double session_memory;
    const char *private_paths[4]; /* The service's own, which programs must not be able to read. */

    const char *rewards;
    unsigned reward_workers;
    double reward_timeout;

    const char *judge_url;
    const char *judge_model;
    const char *judge_key;
    const char *judge_template;
    unsigned judge_concurrency;
    double judge_timeout;
};

extern const struct ry_setting ry_facility_setting_table[RY_FACILITY_SETTING_COUNT + 1];

#endif
