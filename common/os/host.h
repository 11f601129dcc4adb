/* host.h: the machine's CPUs and memory, and how much of them this process may really use. */
#ifndef RY_OS_HOST_H
#define RY_OS_HOST_H

double ry_host_cpus(void);
double ry_host_memory(void);

/* The affinity mask's size, capped by the cgroup quota. */
double ry_process_cpu_limit(void);

/* That, rounded up: how many threads are worth running. */
unsigned ry_host_usable_cpus(void);

/* Resident bytes. */
double ry_process_memory(void);

/* The tightest limit on this process's cgroup (v1 or v2) and its ancestors, or 0 for none. `root`
 * is put before /proc and /sys; it is "" outside tests. The scheduler's caps do not count. */
double ry_cgroup_cpu_limit(const char *root);
double ry_cgroup_memory_limit(const char *root);

/* The length of all the periods in which this container has run into the scheduler's CPU cap. */
double ry_cgroup_capped_seconds(const char *root);

#endif
