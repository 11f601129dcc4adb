#include "reward-verifier/sandbox/scratch.h"

#include "common/base/take.h"
#include "common/os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { DEEPEST = 32, LONGEST_PATH = 1024 };

static bool check_path(struct ry_str path, struct ry_error *error)
{
    bool ok = path.size && path.size <= LONGEST_PATH && path.data[0] != '/' &&
              !memchr(path.data, '\0', path.size);
    struct ry_str rest = path;

    for (size_t depth = 1; ok && rest.size; depth++)
        ok = depth <= DEEPEST && !ry_str_is(ry_take_until(&rest, "/"), "..");
    return ok || ry_fail(error, "\"%.*s\" is not a path within the program's folder",
                         RY_STR_ARG(ry_str_clip(path, 200)));
}

bool ry_scratch_check_paths(const struct ry_sandbox_job *job, struct ry_error *error)
{
    for (size_t i = 0; i < job->file_count; i++)
        if (!check_path(job->files[i].path, error))
            return false;
    for (size_t i = 0; i < job->fetched_count; i++)
        if (!check_path(job->fetched_paths[i], error))
            return false;
    return true;
}

static void join(char whole[PATH_MAX], const char *scratch, struct ry_str path)
{
    snprintf(whole, PATH_MAX, "%s/%.*s", scratch, RY_STR_ARG(path));
}

static bool put_file(const char *scratch, const struct ry_sandbox_file *given,
                     struct ry_error *error)
{
    char path[PATH_MAX];

    join(path, scratch, given->path);
    char *slash = strrchr(path, '/');

    *slash = '\0';
    if (!ry_make_directories(path, error))
        return false;
    *slash = '/';
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (file >= 0 && ry_write_whole(file, given->bytes)) ||
              ry_fail_errno(error, "cannot write the file \"%.*s\"", RY_STR_ARG(given->path));

    if (file >= 0)
        close(file);
    return ok;
}

bool ry_scratch_make(const char *scratch, const struct ry_sandbox_job *job, struct ry_error *error)
{
    if (mkdir(scratch, 0700) != 0)
        return ry_fail_errno(error, "cannot make %s", scratch);
    for (size_t i = 0; i < job->file_count; i++)
        if (!put_file(scratch, &job->files[i], error))
            return false;
    return true;
}

void ry_disk_use_add(struct ry_disk_use *use, const struct stat *file)
{
    use->entries++;
    if (S_ISREG(file->st_mode))
        use->bytes += (uint64_t)file->st_size;
}

/* The program may be changing it meanwhile. */
static void measure(int parent, const char *name, unsigned depth, size_t most_entries,
                    struct ry_disk_use *use)
{
    int file = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = file < 0 ? NULL : fdopendir(file);
    struct stat status;

    if (!folder) {
        if (file >= 0)
            close(file);
        return;
    }
    for (const struct dirent *entry; use->entries <= most_entries && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(file, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        ry_disk_use_add(use, &status);
        if (!S_ISDIR(status.st_mode))
            continue;
        /* It could hide files in a folder that it made unreadable. */
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            fchmodat(file, entry->d_name, S_IRWXU, 0);
        if (depth == DEEPEST)
            use->entries = most_entries + 1;
        else
            measure(file, entry->d_name, depth + 1, most_entries, use);
    }
    closedir(folder);
}

struct ry_disk_use ry_scratch_measure(const char *scratch, size_t most_entries)
{
    struct ry_disk_use use = {0};

    measure(AT_FDCWD, scratch, 0, most_entries, &use);
    return use;
}

/* False if there is no such file, or no memory. */
static bool read_file(const char *path, struct ry_arena *arena, struct ry_str *bytes)
{
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (file < 0)
        return false;
    char *room = fstat(file, &status) == 0 && S_ISREG(status.st_mode)
                     ? ry_arena_alloc(arena, (size_t)status.st_size + 1)
                     : NULL;
    ssize_t size = room ? read(file, room, (size_t)status.st_size) : -1;

    close(file);
    *bytes = (struct ry_str){room, size < 0 ? 0 : (size_t)size};
    return size >= 0;
}

bool ry_scratch_fetch(const char *scratch, const struct ry_sandbox_job *job, struct ry_arena *arena,
                      struct ry_sandbox_outcome *outcome, struct ry_error *error)
{
    struct ry_sandbox_file *fetched = NULL;
    size_t total = 0;
    char path[PATH_MAX];

    if (job->fetched_count &&
        !(fetched = ry_arena_array(arena, job->fetched_count, sizeof *fetched)))
        return ry_fail(error, "out of memory");
    outcome->fetched = fetched;
    for (size_t i = 0; i < job->fetched_count; i++) {
        struct ry_sandbox_file *next = &fetched[outcome->fetched_count];

        join(path, scratch, job->fetched_paths[i]);
        if (!read_file(path, arena, &next->bytes))
            continue;
        /* One file can be asked for many times. */
        total += next->bytes.size;
        if (total > 2 * (size_t)RY_SCRATCH_BYTES) {
            outcome->ending = RY_SANDBOX_OUT_OF_OUTPUT;
            break;
        }
        next->path = ry_arena_copy(arena, job->fetched_paths[i]);
        outcome->fetched_count++;
    }
    return true;
}

bool ry_scratch_remove(const char *scratch, struct ry_error *error)
{
    return rmdir(scratch) == 0 || ry_remove_tree(scratch, error);
}
