/* settings.h: the reward verifier's own settings. Text is NULL where it was not given. */
#ifndef RY_VERIFIER_SETTINGS_H
#define RY_VERIFIER_SETTINGS_H

#include "common/scoring/facility_settings.h"
#include "common/scoring/score_settings.h"
#include "common/service/settings.h"

struct ry_verifier_settings {
    struct ry_score_settings scoring;
    struct ry_facility_settings facilities;
};

extern const struct ry_own_settings ry_verifier_own_settings;

#endif
