/* output_name.h: results are plain JSON Lines, and a file's name must not promise otherwise. */
#ifndef RY_CLI_OUTPUT_NAME_H
#define RY_CLI_OUTPUT_NAME_H

#include "common/base/error.h"

/* Fails on an ending such as .csv. `path` may be NULL. */
bool ry_check_output_name(const char *flag, const char *path, struct ry_error *error);

/* Whether the path has such an ending. */
bool ry_names_another_format(const char *path);

#endif
