#include "common/os/host.h"

#include "common/os/cap_mark.h"
#include "common/os/files.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads up to two numbers from a file. What is missing, or is a word such as "max", reads as 0. */
static void read_numbers(const char *directory, const char *name, long numbers[2])
{
    char line[64];

    numbers[0] = numbers[1] = 0;
    FILE *file = fopen(ry_path_in(directory, name).text, "re");

    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest;

        numbers[0] = strtol(line, &rest, 10);
        numbers[1] = strtol(rest + strcspn(rest, " "), NULL, 10);
    }
    fclose(file);
}

static double cpu_limit_of(const char *directory, bool is_v2)
{
    long quota[2];
    long period[2];

    read_numbers(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (is_v2)
        period[0] = quota[1];
    else
        read_numbers(directory, "cpu.cfs_period_us", period);
    if (quota[0] <= 0 || period[0] <= 0 || period[0] == RY_CAP_PERIOD)
        return INFINITY;
    return (double)quota[0] / fmax((double)period[0], 1);
}

static double memory_limit_of(const char *directory, bool is_v2)
{
    long bytes[2];

    read_numbers(directory, is_v2 ? "memory.max" : "memory.limit_in_bytes", bytes);
    if (ry_is_memory_cap(bytes[0]))
        return INFINITY;
    /* Version 1 writes "no limit" as nearly LONG_MAX. */
    return bytes[0] > 0 && bytes[0] < LONG_MAX / 2 ? (double)bytes[0] : INFINITY;
}

struct controller {
    const char *name;
    double (*limit_of)(const char *directory, bool is_v2);
};

/* A container sees its own group as the mount's root, whatever path /proc gives; walking up to the
 * root covers that too. */
static double tightest_limit(const char *root, struct controller controller, char *group,
                             bool is_v2)
{
    double tightest = INFINITY;

    for (;;) {
        char directory[PATH_MAX];
        char *last_slash = strrchr(group, '/');

        snprintf(directory, sizeof directory, "%s/sys/fs/cgroup/%s%s", root,
                 is_v2 ? "" : controller.name, group);
        tightest = fmin(tightest, controller.limit_of(directory, is_v2));
        if (!last_slash)
            return tightest;
        *last_slash = '\0';
    }
}

static bool lists(char *controllers, const char *wanted)
{
    for (char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static double cgroup_limit(const char *root, struct controller controller)
{
    char line[PATH_MAX];
    double limit = INFINITY;
    FILE *file = fopen(ry_path_in(root, "proc/self/cgroup").text, "re");

    if (!file)
        return 0;
    /* Each line is ID:CONTROLLERS:GROUP, and v2 names no controllers. */
    while (fgets(line, sizeof line, file)) {
        char *rest = line;

        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");

        if (group && (!*controllers || lists(controllers, controller.name)))
            limit = fmin(limit, tightest_limit(root, controller, group, !*controllers));
    }
    fclose(file);
    return isinf(limit) ? 0 : limit;
}

double ry_cgroup_cpu_limit(const char *root)
{
    return cgroup_limit(root, (struct controller){"cpu", cpu_limit_of});
}

double ry_cgroup_memory_limit(const char *root)
{
    return cgroup_limit(root, (struct controller){"memory", memory_limit_of});
}

static double throttled_periods(const char *directory)
{
    static const char key[] = "nr_throttled ";
    char line[64];
    double periods = 0;
    FILE *file = fopen(ry_path_in(directory, "cpu.stat").text, "re");

    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            periods = strtod(line + strlen(key), NULL);
    fclose(file);
    return periods;
}

double ry_cgroup_capped_seconds(const char *root)
{
    for (int is_v2 = 0; is_v2 < 2; is_v2++) {
        char directory[PATH_MAX];
        long numbers[2];

        snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s", root, is_v2 ? "" : "/cpu");
        read_numbers(directory, is_v2 ? "cpu.max" : "cpu.cfs_period_us", numbers);
        if (numbers[is_v2] == RY_CAP_PERIOD)
            return throttled_periods(directory) * RY_CAP_PERIOD / 1e6;
    }
    return 0;
}

double ry_host_cpus(void)
{
    return fmax(1, (double)sysconf(_SC_NPROCESSORS_ONLN));
}

double ry_host_memory(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

double ry_process_cpu_limit(void)
{
    cpu_set_t mask;
    double quota = ry_cgroup_cpu_limit("");
    double cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : ry_host_cpus();

    return quota > 0 ? fmin(cpus, quota) : cpus;
}

unsigned ry_host_usable_cpus(void)
{
    return (unsigned)fmax(1, ceil(ry_process_cpu_limit()));
}

double ry_process_memory(void)
{
    long pages[2];

    read_numbers("/proc/self", "statm", pages);
    return (double)pages[1] * (double)sysconf(_SC_PAGESIZE);
}
