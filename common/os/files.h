/* files.h: files, directories, and the process's limit on open files. */
#ifndef RY_OS_FILES_H
#define RY_OS_FILES_H

#include "common/base/error.h"
#include "common/base/text.h"

#include <limits.h>

/* On failure, errno tells why. */
bool ry_write_whole(int file, struct ry_str bytes);

/* Writes at `offset`, in a file that is made if need be, and sets the disk to work without waiting.
 * Many files are made safe fastest by this for each, and then ry_sync_file for each. */
bool ry_write_behind(const char *path, int64_t offset, struct ry_str bytes, struct ry_error *error);

bool ry_sync_file(const char *path, struct ry_error *error);

/* A whole file, read-only. After a failure `bytes` is empty, which may be unmapped too. */
bool ry_map_file(const char *path, struct ry_str *bytes, struct ry_error *error);
void ry_unmap_file(struct ry_str bytes);

/* With more room than the system takes, so that one that was cut to fit names nothing. */
struct ry_path {
    char text[PATH_MAX + 2];
};

struct ry_path ry_path_in(const char *directory, const char *name);
bool ry_directory_has(const char *directory, const char *name);

/* Whether `name`, from `root` unless it is absolute, exists under `root` once links are followed.
 */
bool ry_resolve_under(const char *root, const char *name, struct ry_path *real);

/* In TMPDIR, and the caller's to remove. After a failure `path` is empty. */
bool ry_make_temporary_directory(struct ry_path *path, struct ry_error *error);

/* As mkdir -p. */
bool ry_make_directories(const char *directory, struct ry_error *error);

/* Removes a directory and all that is in it, without following links. One that is absent is no
 * failure. */
bool ry_remove_tree(const char *directory, struct ry_error *error);

/* Makes its entries survive a power cut. Not every file system can, and that is no failure. */
void ry_sync_directory(const char *directory);

/* Whether writing `output` would replace `input`. "-" is the standard stream. */
bool ry_is_same_file(const char *input, const char *output);

/* Whether `path`, which need not exist yet, is `directory`, lies under it, or is a link to there.
 */
bool ry_is_within(const char *directory, const char *path);

/* Raises the limit as far as is allowed, and returns it. */
size_t ry_raise_file_limit(void);

#endif
