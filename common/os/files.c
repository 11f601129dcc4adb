#include "common/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_LEVELS = 8, USUAL_FILE_LIMIT = 1024 };

bool ry_write_whole(int file, struct ry_str bytes)
{
    while (bytes.size) {
        ssize_t written = write(file, bytes.data, bytes.size);

        if (written < 0 && errno != EINTR)
            return false;
        bytes = ry_str_from(bytes, written < 0 ? 0 : (size_t)written);
    }
    return true;
}

/* A network file system may report a failed write only at the close. */
static bool close_written(int file, bool is_written, const char *path, struct ry_error *error)
{
    if (!is_written)
        ry_fail_errno(error, "cannot write %s", path);
    if (file >= 0 && close(file) != 0 && is_written)
        return ry_fail_errno(error, "cannot write %s", path);
    return is_written;
}

bool ry_write_behind(const char *path, int64_t offset, struct ry_str bytes, struct ry_error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool is_written =
        file >= 0 && lseek(file, offset, SEEK_SET) == offset && ry_write_whole(file, bytes);

    if (is_written)
        sync_file_range(file, offset, 0, SYNC_FILE_RANGE_WRITE);
    return close_written(file, is_written, path, error);
}

bool ry_sync_file(const char *path, struct ry_error *error)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);

    return close_written(file, file >= 0 && fdatasync(file) == 0, path, error);
}

bool ry_map_file(const char *path, struct ry_str *bytes, struct ry_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    *bytes = (struct ry_str){0};
    if (fd < 0)
        return ry_fail_errno(error, "cannot read %s", path);
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    void *data =
        is_file ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

    if (data != MAP_FAILED)
        *bytes = (struct ry_str){data, (size_t)status.st_size};
    else if (is_file)
        ry_fail_errno(error, "cannot read %s", path);
    else
        ry_fail(error, "%s is empty, or is not a file", path);
    close(fd);
    return data != MAP_FAILED;
}

void ry_unmap_file(struct ry_str bytes)
{
    if (bytes.size)
        munmap((void *)bytes.data, bytes.size);
}

struct ry_path ry_path_in(const char *directory, const char *name)
{
    struct ry_path path;

    snprintf(path.text, sizeof path.text, "%s/%s", directory, name);
    return path;
}

bool ry_directory_has(const char *directory, const char *name)
{
    return access(ry_path_in(directory, name).text, F_OK) == 0;
}

bool ry_resolve_under(const char *root, const char *name, struct ry_path *real)
{
    char real_root[PATH_MAX];

    if (!realpath(root, real_root) ||
        !realpath(*name == '/' ? name : ry_path_in(root, name).text, real->text))
        return false;
    size_t size = strcmp(real_root, "/") == 0 ? 0 : strlen(real_root);

    return strncmp(real->text, real_root, size) == 0 && real->text[size] == '/';
}

bool ry_make_temporary_directory(struct ry_path *path, struct ry_error *error)
{
    const char *parent = getenv("TMPDIR");

    parent = parent && *parent ? parent : "/tmp";
    *path = ry_path_in(parent, "rollyard-XXXXXX");
    if (mkdtemp(path->text))
        return true;
    *path->text = '\0';
    return ry_fail_errno(error, "cannot create a directory in %s", parent);
}

bool ry_make_directories(const char *directory, struct ry_error *error)
{
    char path[PATH_MAX];

    for (size_t end = 1; end <= strlen(directory); end++) {
        if (directory[end] && directory[end] != '/')
            continue;
        snprintf(path, sizeof path, "%.*s", (int)end, directory);
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return ry_fail_errno(error, "cannot create the directory %s", directory);
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool ry_remove_tree(const char *directory, struct ry_error *error)
{
    return nftw(directory, remove_entry, OPEN_LEVELS, FTW_DEPTH | FTW_PHYS) == 0 ||
           errno == ENOENT || ry_fail_errno(error, "cannot remove %s", directory);
}

void ry_sync_directory(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

bool ry_is_same_file(const char *input, const char *output)
{
    struct stat from;
    struct stat to;
    bool has_input =
        (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &from) : stat(input, &from)) == 0;
    bool has_output =
        (strcmp(output, "-") == 0 ? fstat(STDOUT_FILENO, &to) : stat(output, &to)) == 0;

    return has_input && has_output && S_ISREG(from.st_mode) && from.st_dev == to.st_dev &&
           from.st_ino == to.st_ino;
}

/* The nearest part of `path` that exists decides. */
static bool leads_under(const char *root, struct ry_path path)
{
    char real[PATH_MAX];

    for (char *slash; !realpath(path.text, real); *slash = '\0')
        if (!(slash = strrchr(path.text, '/')))
            return false;
    return ry_str_has_at(ry_str_of(real), 0, root) &&
           (real[strlen(root)] == '/' || !real[strlen(root)]);
}

bool ry_is_within(const char *directory, const char *path)
{
    char root[PATH_MAX];
    struct ry_path whole = ry_path_in(*path == '/' ? "" : ".", path);
    struct ry_path parent = whole;
    struct stat status;

    *strrchr(parent.text, '/') = '\0';
    return stat(directory, &status) == 0 && S_ISDIR(status.st_mode) && realpath(directory, root) &&
           (leads_under(root, whole) || leads_under(root, parent));
}

size_t ry_raise_file_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return USUAL_FILE_LIMIT;
    rlim_t before = files.rlim_cur;

    files.rlim_cur = files.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : before;
}
