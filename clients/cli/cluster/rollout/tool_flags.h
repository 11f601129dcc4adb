/* tool_flags.h: --tool-server and its like, for a job that runs in this process. As in a manager,
 * each flag is also a variable. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_TOOL_FLAGS_H
#define RY_CLI_CLUSTER_ROLLOUT_TOOL_FLAGS_H

#include "rollout-manager/tools/settings.h"

/* Zero it first. It must not move. */
struct ry_tool_flags {
    struct ry_given given[RY_TOOL_SETTING_COUNT];
    struct ry_tool_settings settings;
    struct ry_arena arena;
};

/* Appends to a list of flags that has room for RY_TOOL_SETTING_COUNT more, all zeroed. */
void ry_tool_flags_add(struct ry_tool_flags *own, struct ry_flag *flags);

/* After the command line was read. It fails on any of the flags if there is a manager's `url`, or
 * the job has no tools. */
bool ry_tool_flags_read(struct ry_tool_flags *own, const char *url, bool has_tools,
                        struct ry_error *error);

void ry_tool_flags_free(struct ry_tool_flags *own);

/* The part of the command's help that lists them. */
void ry_tool_flags_print(void);

#endif
