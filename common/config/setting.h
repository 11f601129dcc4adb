/* setting.h: one row of a table of settings, and readers for the common kinds of value. */
#ifndef RY_CONFIG_SETTING_H
#define RY_CONFIG_SETTING_H

#include "common/base/arena.h"
#include "common/config/arguments.h"

#include <stdio.h>

/* A failure's message reads on from where the text was given. */
typedef bool ry_value_reader(const char *text, void *value, struct ry_error *error);

/* A table of these ends with a NULL flag. */
struct ry_setting {
    const char *flag;
    const char *placeholder; /* NULL for a switch. */
    ry_value_reader *read;
    size_t offset; /* Of the value, in the table's own struct. */
    const char *fallback;
    const char *help;
};

/* A table, and where its struct is within a larger one. */
struct ry_setting_group {
    const struct ry_setting *table;
    size_t offset;
};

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
    struct ry_argument_list repeats; /* Of a flag that takes a list. */
};

/* In `arena`, without white space around it, such as the CR of a file that Windows saved. NULL if
 * it is unset or empty, as compose files leave many. */
const char *ry_variable(const char *name, struct ry_arena *arena);

/* A secret that is kept in a file. It is in `arena`. */
bool ry_token_read_file(const char *path, const char **token, struct ry_arena *arena,
                        struct ry_error *error);

/* Sets up `given`, and returns the flag that fills it. */
struct ry_flag ry_setting_flag(const struct ry_setting *setting, struct ry_given *given);

/* After the flags were read: where there was none, takes the ROLLYARD_* variable. It also joins the
 * repeats of a flag whose placeholder ends with ",...". */
void ry_setting_take_variable(struct ry_given *given, struct ry_arena *arena);

/* Reads what was given, or else the fallback, into `values`. */
bool ry_setting_read(const struct ry_setting *setting, const struct ry_given *given, void *values,
                     struct ry_error *error);

/* One line of help, without its newline. */
void ry_setting_print(const struct ry_setting *setting, FILE *out);

ry_value_reader ry_setting_text;     /* A const char *, which borrows. */
ry_value_reader ry_setting_secret;   /* Likewise, and fit for a header. */
ry_value_reader ry_setting_switch;   /* A bool. */
ry_value_reader ry_setting_size;     /* Bytes, in a double. */
ry_value_reader ry_setting_duration; /* Seconds, in a double. */

#endif
