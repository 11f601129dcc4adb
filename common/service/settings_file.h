/* settings_file.h: the YAML file of settings, which all services may share. Keys at its top level
 * hold for every service that has them, and those under a kind's name for that kind. */
#ifndef RY_SERVICE_SETTINGS_FILE_H
#define RY_SERVICE_SETTINGS_FILE_H

#include "common/config/setting.h"
#include "common/service/kinds.h"

/* Zeroed, it is an empty file. */
struct ry_settings_file {
    struct ry_settings_entry *entries;
    size_t count;
};

/* The entries are in `arena`. `shared` has the settings of every service. A key that no service has
 * is an error, and so is one in the section of a kind that lacks it. */
bool ry_settings_file_read(struct ry_settings_file *file, const char *path,
                           const struct ry_setting *shared, struct ry_arena *arena,
                           struct ry_error *error);

/* Where `given` has no text yet, takes the file's for that kind of service. */
void ry_settings_file_take(const struct ry_settings_file *file, enum ry_kind kind,
                           struct ry_given *given);

#endif
