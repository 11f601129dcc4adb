/* memory_file.h: bytes that can be opened by name, for tests of code that reads files. */
#ifndef RY_TESTS_SUPPORT_MEMORY_FILE_H
#define RY_TESTS_SUPPORT_MEMORY_FILE_H

#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct memory_file {
    int fd; /* The caller closes it. */
    char path[32];
};

static inline struct memory_file memory_file_of(struct ry_str content)
{
    struct memory_file file = {.fd = memfd_create("rows", MFD_CLOEXEC)};

    if (file.fd < 0 || write(file.fd, content.data, content.size) != (ssize_t)content.size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

#endif
