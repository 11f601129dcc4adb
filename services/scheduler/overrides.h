/* overrides.h: quotas that an operator has set at run time, and the file that keeps them. */
#ifndef RY_SCHEDULER_OVERRIDES_H
#define RY_SCHEDULER_OVERRIDES_H

#include "common/service/settings.h"

enum { RY_MAX_OVERRIDES = 1024 };

/* Zero is empty. It holds no pointer, so a copy is a snapshot. */
struct ry_overrides {
    struct ry_override {
        char service[RY_LONGEST_NAME + 1]; /* An id or a kind. */
        struct ry_resource_request ask;
    } items[RY_MAX_OVERRIDES];
    size_t count;
};

/* States nothing if there is none. */
struct ry_resource_request ry_overrides_get(const struct ry_overrides *overrides,
                                            const char *service);

/* An ask that states nothing removes the override. */
bool ry_overrides_put(struct ry_overrides *overrides, const char *service,
                      struct ry_resource_request ask, struct ry_error *error);

/* A missing file is an empty one. */
bool ry_overrides_load(struct ry_overrides *overrides, const char *path, struct ry_error *error);

/* The file is replaced whole, and is on disk when this returns. */
bool ry_overrides_save(const struct ry_overrides *overrides, const char *path,
                       struct ry_error *error);

#endif
