/* facility_flags.h: --allow-code, --rewards and --judge-url, for a command that scores in its own
 * process. As in a service, each flag is also a variable. */
#ifndef RY_CLI_FACILITY_FLAGS_H
#define RY_CLI_FACILITY_FLAGS_H

#include "reward-verifier/core/facilities.h"

/* Zero it first. It must not move, and outlives the facilities. */
struct ry_facility_flags {
    struct ry_given given[RY_FACILITY_SETTING_COUNT];
    struct ry_facility_settings settings;
    struct ry_arena arena;
    struct ry_facilities *facilities;
};

/* Appends to a list of flags that has room for RY_FACILITY_SETTING_COUNT more, all zeroed. */
void ry_facility_flags_add(struct ry_facility_flags *own, struct ry_flag *flags);

/* After the command line was read. A failure is bad usage. With a `url`, the cluster's operator
 * decides, so it fails on any of the flags but --allow-code. */
bool ry_facility_flags_read(struct ry_facility_flags *own, const char *url, struct ry_error *error);

/* Sets `facilities`. The command line is for ry_hand_over. */
bool ry_facility_flags_start(struct ry_facility_flags *own, unsigned cpus, const char *command,
                             int count, char **arguments, struct ry_error *error);

void ry_facility_flags_free(struct ry_facility_flags *own);

/* The part of a command's help that lists them. */
void ry_facility_flags_print(void);

#endif
