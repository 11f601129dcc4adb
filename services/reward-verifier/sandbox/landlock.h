/* landlock.h: the files that a confined program may use, as a Landlock ruleset. */
#ifndef RY_SANDBOX_LANDLOCK_H
#define RY_SANDBOX_LANDLOCK_H

#include "common/base/error.h"

/* The kernel's version of Landlock, or 0 with the reason. */
int ry_landlock_version(struct ry_error *error);

/* A descriptor that the caller closes, or -1. `readable` is paths, each ended by NUL, and then an
 * empty one. */
int ry_landlock_ruleset(int version, const char *readable, const char *scratch,
                        struct ry_error *error);

#endif
