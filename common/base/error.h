/* error.h: a failure in words that a user can act on. */
#ifndef RY_BASE_ERROR_H
#define RY_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

struct ry_error {
    char message[512];
};

/* Sets the message, cut to fit, and returns false so that callers can `return ry_fail(...)`. */
bool ry_fail(struct ry_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, followed by ": " and the text of errno. */
bool ry_fail_errno(struct ry_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Zeroed memory for free(); or NULL, with the message set. */
void *ry_allocate(size_t size, struct ry_error *error);

#endif
