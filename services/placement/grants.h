/* grants.h: turns amounts of GPU into devices. A pure function. */
#ifndef RY_PLACEMENT_GRANTS_H
#define RY_PLACEMENT_GRANTS_H

#include "placement/planning/held.h"
#include "proto/placement.pb-c.h"

/* No device is given out more than once in all, nor one that is `reserved` (which may be NULL), and
 * an owner keeps what it holds where it can. Whole GPUs are whole devices; a fraction goes to the
 * fullest device that has room, to keep others free. The result borrows from `claims` and `arena`,
 * and is not to be used if that has failed. */
void ry_grant_gpus(const Ry__GpuClaims *claims, const struct ry_held *reserved,
                   Ry__GpuGrants *grants, struct ry_arena *arena);

#endif
