#include "common/os/output.h"

#include "common/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct ry_output {
    int fd;
    const char *name;
    char target[PATH_MAX]; /* Empty when writing in place. */
    char draft[PATH_MAX + 64];
    bool draft_exists;
};

/* A file without a name leaves nothing behind when the process is killed. Naming it later needs
 * /proc, and not every file system has such files. */
static int open_draft(struct ry_output *output)
{
    char directory[PATH_MAX];
    struct timespec now;
    int fd = -1;

    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(output->draft, sizeof output->draft, "%s.%d-%lx.tmp", output->target, (int)getpid(),
             (unsigned long)now.tv_nsec);
    memcpy(directory, output->target, sizeof directory);
    if (access("/proc/self/fd", X_OK) == 0)
        fd = open(dirname(directory), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        return fd;
    fd = open(output->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    output->draft_exists = fd >= 0;
    return fd;
}

static int open_path(struct ry_output *output, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;

    if (!exists && (errno != ENOENT || !*path))
        return -1;
    if (exists && !S_ISREG(old.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    /* Replace the file that a link points to, not the link. */
    if (!exists || !realpath(path, output->target))
        snprintf(output->target, sizeof output->target, "%s", path);
    int fd = open_draft(output);

    if (fd >= 0 && exists)
        fchmod(fd, old.st_mode & 0777);
    return fd;
}

struct ry_output *ry_output_open(const char *path, struct ry_error *error)
{
    struct ry_output *output = ry_allocate(sizeof *output, error);
    bool is_standard = strcmp(path, "-") == 0;

    if (!output)
        return NULL;
    output->name = is_standard ? "standard output" : path;
    output->fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_path(output, path);
    if (output->fd < 0) {
        ry_fail_errno(error, "cannot write %s", output->name);
        free(output);
        return NULL;
    }
    return output;
}

bool ry_output_write(struct ry_output *output, struct ry_str bytes, struct ry_error *error)
{
    return ry_write_whole(output->fd, bytes) ||
           ry_fail_errno(error, "cannot write %s", output->name);
}

static bool name_draft(struct ry_output *output)
{
    char link[64];

    snprintf(link, sizeof link, "/proc/self/fd/%d", output->fd);
    if (!output->draft_exists)
        output->draft_exists =
            linkat(AT_FDCWD, link, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW) == 0;
    return output->draft_exists;
}

const char *ry_output_draft(struct ry_output *output, struct ry_error *error)
{
    if (name_draft(output))
        return output->draft;
    ry_fail_errno(error, "cannot write %s", output->name);
    return NULL;
}

static char interruptible_draft[sizeof((struct ry_output){0}.draft)];

static void remove_draft_and_end(int signal_number)
{
    unlink(interruptible_draft);
    raise(signal_number);
}

void ry_output_clear_on_signals(const struct ry_output *output)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction once = {.sa_handler = remove_draft_and_end, .sa_flags = (int)SA_RESETHAND};
    struct sigaction earlier;

    if (!output || !output->draft_exists)
        return;
    memcpy(interruptible_draft, output->draft, sizeof interruptible_draft);
    for (size_t i = 0; i < RY_COUNT(endings); i++)
        if (sigaction(endings[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(endings[i], &once, NULL);
}

bool ry_output_commit(struct ry_output *output, struct ry_error *error)
{
    if (!output->target[0])
        return true;
    if (fsync(output->fd) != 0 || !name_draft(output) || rename(output->draft, output->target) != 0)
        return ry_fail_errno(error, "cannot write %s", output->name);
    output->draft_exists = false;
    char path[PATH_MAX];

    ry_sync_directory(dirname(memcpy(path, output->target, sizeof path)));
    return true;
}

bool ry_output_save(const char *path, struct ry_str bytes, struct ry_error *error)
{
    struct ry_output *output = ry_output_open(path, error);
    bool is_saved =
        output && ry_output_write(output, bytes, error) && ry_output_commit(output, error);

    ry_output_close(output);
    return is_saved;
}

void ry_output_close(struct ry_output *output)
{
    if (!output)
        return;
    if (output->draft_exists)
        unlink(output->draft);
    close(output->fd);
    free(output);
}
