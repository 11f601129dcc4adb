#include "reward-verifier/sandbox/proc_stats.h"

#include "common/base/clock.h"
#include "reward-verifier/workers/process_usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATH_SIZE = 64 };

/* A slow disk is seldom the program's fault, but the wait must end. */
static const double DISK_WAIT_WEIGHT = 0.1;

/* Under FUSE, as in a rootless container, a deleted file still claims a link. */
static bool is_shown_as_deleted(DIR *files, const struct dirent *entry)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(dirfd(files), entry->d_name, target, sizeof target);

    return size > 0 && ry_str_ends_with((struct ry_str){target, (size_t)size}, " (deleted)");
}

static void add_open_files(pid_t pid, long thread, dev_t device, struct ry_disk_use *unlinked)
{
    char path[PATH_SIZE];
    struct stat status;

    snprintf(path, sizeof path, "/proc/%d/task/%ld/fd", pid, thread);
    DIR *files = opendir(path);

    if (!files)
        return;
    for (const struct dirent *entry; (entry = readdir(files));)
        if (fstatat(dirfd(files), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            status.st_dev == device && (!status.st_nlink || is_shown_as_deleted(files, entry)))
            ry_disk_use_add(unlinked, &status);
    closedir(files);
}

/* The size of a file that is only mapped cannot be known, so it counts as half of all. */
static void add_mapped_files(pid_t pid, long thread, const char *scratch,
                             struct ry_disk_use *unlinked)
{
    char path[PATH_SIZE], *line = NULL;
    size_t capacity = 0;

    snprintf(path, sizeof path, "/proc/%d/task/%ld/maps", pid, thread);
    FILE *maps = fopen(path, "re");

    if (!maps)
        return;
    while (getline(&line, &capacity, maps) > 0)
        if (ry_str_ends_with(ry_str_of(line), " (deleted)\n") && strstr(line, scratch))
            unlinked->bytes += RY_SCRATCH_BYTES / 2;
    free(line);
    fclose(maps);
}

double ry_process_cpu_seconds(pid_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) == 0 ? ry_clock_seconds(clock) : 0;
}

struct ry_process_sample ry_sample_process(pid_t pid, const char *scratch,
                                           struct ry_disk_use *unlinked)
{
    struct ry_process_sample sample = {0};
    struct stat folder;
    char path[PATH_SIZE];
    long living = 0;

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);

    if (!threads)
        return sample;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        long thread = strtol(entry->d_name, NULL, 10);
        char state = (char)(thread ? ry_thread_state(pid, thread) : 'Z');

        if (state == 'Z')
            continue;
        living = living ? living : thread;
        sample.threads++;
        sample.is_runnable |= state == 'R';
        sample.awaits_disk |= state == 'D';
    }
    closedir(threads);
    if (living && stat(scratch, &folder) == 0) {
        add_open_files(pid, living, folder.st_dev, unlinked);
        add_mapped_files(pid, living, scratch, unlinked);
    }
    return sample;
}

double ry_blocked_weight(struct ry_process_sample sample)
{
    return sample.is_runnable ? 0 : sample.awaits_disk ? DISK_WAIT_WEIGHT : 1;
}
