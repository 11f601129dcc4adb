/* score_settings.h: the settings of a service that serves /v1/score. */
#ifndef RY_SCORING_SCORE_SETTINGS_H
#define RY_SCORING_SCORE_SETTINGS_H

#include "common/config/setting.h"

struct ry_score_settings {
    const char *routes; /* May be NULL. */
    double max_body;
    double max_queue;
    double max_wait;
    double lease;
};

extern const struct ry_setting ry_score_setting_table[];

#endif
