/* settings.h: the placement's own settings. Text is NULL where it was not given. */
#ifndef RY_PLACEMENT_SETTINGS_H
#define RY_PLACEMENT_SETTINGS_H

#include "common/service/settings.h"

struct ry_placement_settings {
    const char *inventory;
};

extern const struct ry_own_settings ry_placement_own_settings;

#endif
