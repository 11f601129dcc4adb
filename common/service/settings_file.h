/* settings_file.h: the YAML file of settings. Keys at its top level hold for every service, and
 * those under a kind's name for that kind. */
#ifndef RY_SERVICE_SETTINGS_FILE_H
#define RY_SERVICE_SETTINGS_FILE_H

#include "common/config/setting.h"

enum { RY_MOST_SETTINGS = 64 };

struct ry_settings_file {
    const char *name;
    const char *section;
    struct ry_given *given;
    size_t count; /* Up to RY_MOST_SETTINGS. */
    struct ry_arena *arena;
};

/* Fills in, from the arena, those of `given` that have no text yet. Unknown keys are errors, in
 * every section. */
bool ry_settings_file_read(const struct ry_settings_file *file, struct ry_str yaml,
                           struct ry_error *error);

#endif
