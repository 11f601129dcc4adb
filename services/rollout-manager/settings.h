/* settings.h: the rollout manager's own settings. Text is NULL where it was not given. */
#ifndef RY_MANAGER_SETTINGS_H
#define RY_MANAGER_SETTINGS_H

#include "common/scoring/score_settings.h"
#include "common/service/service.h"
#include "rollout-manager/tools/settings.h"

struct ry_manager_settings {
    const char *engines;
    const char *engine_key;
    double network_space;
    struct ry_score_settings scoring;
    struct ry_tool_settings tools;
};

extern const struct ry_own_settings ry_manager_own_settings;

static inline const struct ry_manager_settings *
ry_manager_settings_of(const struct ry_service *service)
{
    return service->settings.own;
}

#endif
