/* kinds.h: the kinds of service, as they are named on the wire and to users. */
#ifndef RY_SERVICE_KINDS_H
#define RY_SERVICE_KINDS_H

#include <stdbool.h>
#include <string.h>

enum ry_kind { RY_SCHEDULER, RY_PLACEMENT, RY_MANAGER, RY_VERIFIER, RY_KIND_COUNT };

static inline const char *ry_kind_name(enum ry_kind kind)
{
    static const char *const names[RY_KIND_COUNT] = {"scheduler", "placement", "rollout-manager",
                                                     "reward-verifier"};

    return names[kind];
}

/* RY_KIND_COUNT for any other name. */
static inline enum ry_kind ry_kind_named(const char *name)
{
    enum ry_kind kind = 0;

    while (kind < RY_KIND_COUNT && strcmp(name, ry_kind_name(kind)) != 0)
        kind++;
    return kind;
}

/* Such an id would make `rollyard quota` ambiguous. */
static inline bool ry_names_another_kind(const char *id, enum ry_kind own)
{
    return ry_kind_named(id) != RY_KIND_COUNT && ry_kind_named(id) != own;
}

#endif
