#include "scheduler/docker/caps.h"

#include "common/os/cap_mark.h"

#include <math.h>

enum { LEAST_CPU_QUOTA = 1000 }; /* The kernel's, in microseconds. */

/* Use moves between its reading and the update, and a health check is a process too. */
static const double HEADROOM_RATIO = 1.25;
static const double HEADROOM_BYTES = 32 * 1024 * 1024;

int64_t ry_cpu_quota_to_set(struct ry_container_limits limits, double asked_cpus)
{
    bool is_marked = limits.cpu_period == RY_CAP_PERIOD;

    if (limits.nano_cpus > 0 || (!is_marked && (limits.cpu_quota > 0 || limits.cpu_period > 0)))
        return 0;
    if (!ry_is_explicit(asked_cpus))
        return limits.cpu_quota > 0 ? -1 : 0;
    int64_t quota = llround(fmax(LEAST_CPU_QUOTA, asked_cpus * RY_CAP_PERIOD));

    return quota == limits.cpu_quota ? 0 : quota;
}

int64_t ry_memory_to_set(struct ry_container_limits limits, double asked_bytes)
{
    if (limits.memory > 0 && !ry_is_memory_cap(limits.memory))
        return 0;
    if (!ry_is_explicit(asked_bytes))
        return limits.memory > 0 && limits.memory < RY_LIFTED_MEMORY ? -1 : 0;
    int64_t cap = ry_memory_cap((int64_t)asked_bytes);

    return cap == limits.memory ? 0 : cap;
}

bool ry_memory_cap_is_safe(struct ry_container_limits limits, int64_t cap, double use)
{
    return cap < 0 || (limits.memory > 0 && cap >= limits.memory) ||
           (use >= 0 && (double)cap >= use * HEADROOM_RATIO + HEADROOM_BYTES);
}

/* NanoCpus would be plainer, but Docker cannot take that off again. */
json_t *ry_cpu_update(int64_t quota)
{
    return json_pack("{si sI}", "CpuPeriod", RY_CAP_PERIOD, "CpuQuota", (json_int_t)quota);
}

json_t *ry_memory_update(int64_t cap)
{
    json_int_t memory = cap < 0 ? ry_memory_cap(RY_LIFTED_MEMORY) : cap;

    return json_pack("{sI sI}", "Memory", memory, "MemorySwap", memory);
}

double ry_container_memory_use(const json_t *stats)
{
    const json_t *memory = json_object_get(stats, "memory_stats");
    const json_t *parts = json_object_get(memory, "stats");
    const json_t *v1_cache = json_object_get(parts, "total_inactive_file");
    double cache = json_number_value(v1_cache ? v1_cache : json_object_get(parts, "inactive_file"));
    double usage = json_number_value(json_object_get(memory, "usage"));

    return usage <= 0 ? -1 : cache > 0 && cache < usage ? usage - cache : usage;
}
