/* yaml_reader.h: YAML, or JSON, an event at a time, so that deep nesting is refused before it costs
 * anything. */
#ifndef RY_CONFIG_YAML_READER_H
#define RY_CONFIG_YAML_READER_H

#include "common/base/arena.h"
#include "common/base/error.h"

#include <yaml.h>

enum { RY_YAML_LONGEST_KEY = 64 };

struct ry_yaml {
    const char *name; /* For messages. */
    struct ry_error *error;
    yaml_parser_t parser;
    yaml_event_t event;
    bool is_malformed; /* The failure was in the syntax. */
};

/* Calls `read_root` at the first event of each document that is not empty, to read up to its last.
 * `yaml` needs only its name and error. */
bool ry_yaml_read(struct ry_yaml *yaml, struct ry_str text, bool (*read_root)(void *context),
                  void *context);

bool ry_yaml_advance(struct ry_yaml *yaml);

/* The rest are about the current event. */

static inline size_t ry_yaml_line(const struct ry_yaml *yaml)
{
    return yaml->event.start_mark.line + 1;
}

/* ry_fail, after the name and the line. */
bool ry_yaml_fail(struct ry_yaml *yaml, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool ry_yaml_is_null(const struct ry_yaml *yaml);

/* A scalar as a key: in lower case, safe to print, and with `joiner` between its words. */
void ry_yaml_key(const struct ry_yaml *yaml, char joiner, char key[RY_YAML_LONGEST_KEY]);

/* The value of `key`, in `arena`. NULL, after a failure, unless it is a scalar without NUL. */
const char *ry_yaml_text(struct ry_yaml *yaml, const char *key, struct ry_arena *arena);

#endif
