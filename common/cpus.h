/* cpus.h: how much CPU this process may really use. */
#ifndef RY_CPUS_H
#define RY_CPUS_H

/* The affinity mask's size, capped by the cgroup quota rounded up. At least 1. */
unsigned ry_cpus_available(void);

/* The tightest CPU quota on this process's cgroup (v1 or v2) and its ancestors, or 0 for none.
 * `root` is put before /proc and /sys; it is "" outside tests. */
double ry_cpus_cgroup_quota(const char *root);

#endif
