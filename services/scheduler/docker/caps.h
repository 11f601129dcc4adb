/* caps.h: from a service's explicit quotas to its container's limits. Pure functions. */
#ifndef RY_SCHEDULER_DOCKER_CAPS_H
#define RY_SCHEDULER_DOCKER_CAPS_H

#include "common/service/resource_request.h"

/* As in Docker's HostConfig. */
struct ry_container_limits {
    int64_t nano_cpus;
    int64_t cpu_period;
    int64_t cpu_quota;
    int64_t memory;
};

/* Docker cannot take a memory limit off, so a lifted cap is one that no machine reaches. */
#define RY_LIFTED_MEMORY (INT64_C(1) << 50)

/* For these two, 0 means that the container stays as it is, and -1 that its cap is lifted. An
 * operator's own limit always stays. */
int64_t ry_cpu_quota_to_set(struct ry_container_limits limits, double asked_cpus);
int64_t ry_memory_to_set(struct ry_container_limits limits, double asked_bytes);

/* Whether a container that uses this much would survive the cap. A negative use is unknown. */
bool ry_memory_cap_is_safe(struct ry_container_limits limits, int64_t cap, double use);

/* The bodies of updates that set such values. New references. */
json_t *ry_cpu_update(int64_t quota);
json_t *ry_memory_update(int64_t cap);

/* From a container's stats: the bytes that the kernel could not readily take back, or -1. */
double ry_container_memory_use(const json_t *stats);

#endif
