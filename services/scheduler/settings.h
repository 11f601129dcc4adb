/* settings.h: the scheduler's own settings. Text is NULL where it was not given. */
#ifndef RY_SCHEDULER_SETTINGS_H
#define RY_SCHEDULER_SETTINGS_H

#include "common/service/settings.h"

struct ry_scaling_settings {
    unsigned least;
    unsigned most;
    double backlog; /* Waiting rows for each verifier, above which there are too few. */
    double calm;
};

struct ry_scheduler_settings {
    const char *docker_socket;
    const char *docker_container;
    struct ry_scaling_settings scaling;
};

extern const struct ry_own_settings ry_scheduler_own_settings;

#endif
