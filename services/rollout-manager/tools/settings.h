/* settings.h: the tool servers that an operator names for the built-in loop. The manager and
 * `rollyard rollout` take the same flags. A request can set none of them. */
#ifndef RY_MANAGER_TOOLS_SETTINGS_H
#define RY_MANAGER_TOOLS_SETTINGS_H

#include "common/config/setting.h"

/* The one name in a job's `tools` that is not a server's. */
#define RY_PYTHON_TOOL "python"

enum { RY_TOOL_SETTING_COUNT = 3, RY_MOST_TOOL_SERVERS = 64 };

/* NAME=VALUE,NAME=VALUE. It borrows from the text that was given. */
struct ry_named_values {
    struct ry_named_value {
        struct ry_str name;
        struct ry_str value;
    } items[RY_MOST_TOOL_SERVERS];
    size_t count;
};

/* A URL may hold a secret too, so messages show neither a URL nor a key. */
struct ry_tool_settings {
    struct ry_named_values urls;
    struct ry_named_values keys;
    unsigned concurrency; /* For each server. */
};

extern const struct ry_setting ry_tool_setting_table[RY_TOOL_SETTING_COUNT + 1];

/* After the table was read. */
bool ry_tool_settings_check(const struct ry_tool_settings *settings, struct ry_error *error);

/* The index of that name, or RY_NOT_FOUND. */
size_t ry_named_values_find(const struct ry_named_values *values, struct ry_str name);

#endif
