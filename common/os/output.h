/* output.h: a file that appears whole or not at all. */
#ifndef RY_OS_OUTPUT_H
#define RY_OS_OUTPUT_H

#include "common/base/error.h"
#include "common/base/text.h"

struct ry_output;

/* "-" is standard output. That, a device or a pipe is written as it goes; a regular file keeps its
 * old content until the commit. Borrows `path` until the close. NULL on failure. */
struct ry_output *ry_output_open(const char *path, struct ry_error *error);

bool ry_output_write(struct ry_output *output, struct ry_str bytes, struct ry_error *error);

/* Where a regular file can be read before its commit. The path is the output's. NULL on failure. */
const char *ry_output_draft(struct ry_output *output, struct ry_error *error);

/* Syncs what was written and puts it in place. */
bool ry_output_commit(struct ry_output *output, struct ry_error *error);

/* All of the above at once. */
bool ry_output_save(const char *path, struct ry_str bytes, struct ry_error *error);

/* Discards whatever was not committed. Accepts NULL. */
void ry_output_close(struct ry_output *output);

/* For a command's one output, or NULL. Where a draft must have a name, as on NFS and FUSE, a signal
 * that ends the process then removes it first. */
void ry_output_clear_on_signals(const struct ry_output *output);

#endif
