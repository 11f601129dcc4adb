/* setting_flags.h: a job's table of settings, as flags and as help. */
#ifndef RY_CLI_CLUSTER_JOBS_SETTING_FLAGS_H
#define RY_CLI_CLUSTER_JOBS_SETTING_FLAGS_H

#include "common/config/arguments.h"
#include "common/config/setting_table.h"

enum { RY_LONGEST_FLAG = 32 };

struct ry_given_setting {
    char flag[RY_LONGEST_FLAG];
    const char *value;
    struct ry_argument_list list;
};

/* The caller sets `table`, and zeroes the rest. */
struct ry_setting_flags {
    const struct ry_setting_table *table;
    struct ry_given_setting given[RY_MOST_JOB_SETTINGS];
};

/* Adds a flag for each setting after the last of `flags`, which must have room. */
void ry_setting_flags_add(struct ry_setting_flags *settings, struct ry_flag *flags);

/* After the flags were read: a new object with those that were given, or NULL. */
json_t *ry_setting_flags_json(const struct ry_setting_flags *settings, struct ry_error *error);

/* Its line of help, on standard output. */
void ry_print_job_setting(const struct ry_job_setting *setting);

#endif
