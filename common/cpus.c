#include "common/cpus.h"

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
    char path[2 * PATH_MAX];
    char line[64];

    numbers[0] = numbers[1] = 0;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");

    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest;

        numbers[0] = strtol(line, &rest, 10);
        numbers[1] = strtol(rest, NULL, 10);
    }
    fclose(file);
}

static double quota_of(const char *directory, bool is_v2)
{
    long quota[2];
    long period[2];

    read_numbers(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (is_v2)
        period[0] = quota[1];
    else
        read_numbers(directory, "cpu.cfs_period_us", period);
    if (quota[0] <= 0 || period[0] <= 0)
        return INFINITY;
    return (double)quota[0] / fmax((double)period[0], 1);
}

/* A container sees its own group as the mount's root, whatever path /proc gives; walking up to the
 * root covers that too. */
static double tightest_quota(const char *root, char *group, bool is_v2)
{
    double tightest = INFINITY;

    for (;;) {
        char directory[PATH_MAX];
        char *last_slash = strrchr(group, '/');

        snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s%s", root, is_v2 ? "" : "/cpu",
                 group);
        tightest = fmin(tightest, quota_of(directory, is_v2));
        if (!last_slash)
            return tightest;
        *last_slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    for (char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

double ry_cpus_cgroup_quota(const char *root)
{
    char line[PATH_MAX];
    double quota = INFINITY;

    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");

    if (!file)
        return 0;
    /* Each line is ID:CONTROLLERS:GROUP, and v2 names no controllers. */
    while (fgets(line, sizeof line, file)) {
        char *rest = line;

        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");

        if (group && (!*controllers || lists_cpu(controllers)))
            quota = fmin(quota, tightest_quota(root, group, !*controllers));
    }
    fclose(file);
    return isinf(quota) ? 0 : quota;
}

unsigned ry_cpus_available(void)
{
    cpu_set_t mask;
    double quota = ry_cpus_cgroup_quota("");
    double cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                      ? CPU_COUNT(&mask)
                      : (double)sysconf(_SC_NPROCESSORS_ONLN);

    return (unsigned)fmax(1, quota > 0 ? fmin(cpus, ceil(quota)) : cpus);
}
