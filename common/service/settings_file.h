/* settings_file.h: the YAML file of settings. Keys at its top level hold for every service, and
 * those under a kind's name for that kind. */
#ifndef RY_SERVICE_SETTINGS_FILE_H
#define RY_SERVICE_SETTINGS_FILE_H

#include "common/arena.h"
#include "common/error.h"

/* Weakest first. */
enum ry_origin {
    RY_BY_DEFAULT,
    RY_FROM_TOP_LEVEL,
    RY_FROM_SECTION,
    RY_FROM_VARIABLE,
    RY_FROM_FLAG
};

/* One setting's text, and where it was given. */
struct ry_given {
    const char *key; /* Such as "num-cpus". */
    const char *text;
    const char *place; /* For messages. */
    enum ry_origin origin;
};

struct ry_settings_file {
    const char *name;
    const char *section;
    struct ry_given *given;
    size_t count;
    struct ry_arena *arena;
};

/* Fills in, from the arena, those of `given` that have no text yet. Unknown keys are errors, in
 * every section. */
bool ry_settings_file_read(const struct ry_settings_file *file, struct ry_str yaml,
                           struct ry_error *error);

#endif
