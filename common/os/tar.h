/* tar.h: archives of plain files with short names, as POSIX ustar. Nothing here touches a disk. */
#ifndef RY_OS_TAR_H
#define RY_OS_TAR_H

#include "common/base/buffer.h"
#include "common/base/error.h"

enum { RY_LONGEST_TAR_NAME = 100 };

/* A member is its header, its bytes, and then its padding. The first fails on a name or a size that
 * does not fit. */
bool ry_tar_write_header(struct ry_buffer *out, const char *name, uint64_t size, uint64_t modified,
                         struct ry_error *error);
void ry_tar_write_padding(struct ry_buffer *out, uint64_t size);
void ry_tar_write_end(struct ry_buffer *out);

struct ry_tar_member {
    char name[RY_LONGEST_TAR_NAME + 1]; /* Relative, and without "..". Empty at the end. */
    struct ry_str bytes;                /* Borrowed from the archive. */
};

/* Takes the next member off the front of `archive`. Anything but a plain file is refused. */
bool ry_tar_read(struct ry_str *archive, struct ry_tar_member *member, struct ry_error *error);

#endif
