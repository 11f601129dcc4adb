#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ry_fail(struct ry_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool ry_fail_errno(struct ry_error *error, const char *format, ...)
{
    int cause = errno;
    char action[384];
    char description[96];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    return ry_fail(error, "%s: %s", action, strerror_r(cause, description, sizeof description));
}

void *ry_allocate(size_t size, struct ry_error *error)
{
    void *memory = calloc(1, size);

    if (!memory)
        ry_fail(error, "out of memory");
    return memory;
}
