#include "common/rows/parquet.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLE "ROLLYARD_PARQUET_READER"
#define SIGNATURE "PAR1"
#define CHILD_ENDED "cannot read %s as Parquet: the process that reads it has ended"

struct ry_parquet {
    pid_t child;
    FILE *link; /* A socket, so that writing to a dead child raises no signal. */
    const char *path;
    bool ended;
    char *line;
    size_t line_capacity;
};

bool ry_parquet_can_read(const char *path)
{
    char start[sizeof SIGNATURE] = "";
    struct stat status;

    /* Reading from a pipe would take its first bytes. */
    if (!getenv(VARIABLE) || strcmp(path, "-") == 0 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return false;
    bool is_parquet = read(file, start, strlen(SIGNATURE)) > 0 && strcmp(start, SIGNATURE) == 0;

    close(file);
    return is_parquet;
}

/* On failure, errno tells why. */
static bool spawn(pid_t *child, int link, const struct ry_column_names *names)
{
    const char *script = "eval exec \"$" VARIABLE "\" '\"$@\"'";
    const char *arguments[] = {"sh",
                               "-c",
                               script,
                               "sh",
                               names->needs == RY_NEEDS_RESPONSES ? "responses" : "prompts",
                               names->of[RY_FIELD_EARLIER_REWARD],
                               NULL};
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);

    if (!failure) {
        if (!(failure = posix_spawn_file_actions_adddup2(&actions, link, STDIN_FILENO)) &&
            !(failure = posix_spawn_file_actions_adddup2(&actions, link, STDOUT_FILENO)))
            failure =
                posix_spawn(child, "/bin/sh", &actions, NULL, (char *const *)arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    errno = failure;
    return !failure;
}

struct ry_parquet *ry_parquet_start(const struct ry_column_names *names, struct ry_error *error)
{
    struct ry_parquet *parquet = ry_allocate(sizeof *parquet, error);
    int ends[2] = {-1, -1};

    if (!parquet)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        !spawn(&parquet->child, ends[1], names) || !(parquet->link = fdopen(ends[0], "r"))) {
        ry_fail_errno(error, "cannot start the process that reads Parquet");
        close(ends[0]);
        ry_parquet_stop(parquet);
        parquet = NULL;
    }
    close(ends[1]);
    return parquet;
}

bool ry_parquet_open(struct ry_parquet *parquet, const char *path, uint64_t rows_before,
                     struct ry_error *error)
{
    struct ry_buffer request = {0};

    parquet->path = path;
    parquet->ended = false;
    ry_buffer_format(&request, "%" PRIu64 " %zu\n%s", rows_before, strlen(path), path);
    bool is_sent = request.failed ? ry_fail(error, "out of memory")
                                  : send(fileno(parquet->link), request.data, request.size,
                                         MSG_NOSIGNAL) == (ssize_t)request.size ||
                                        ry_fail(error, CHILD_ENDED, path);

    ry_buffer_free(&request);
    return is_sent;
}

bool ry_parquet_read(struct ry_parquet *parquet, struct ry_buffer *out, size_t size,
                     struct ry_error *error)
{
    for (size_t taken = 0; taken < size && !parquet->ended;) {
        ssize_t length = getline(&parquet->line, &parquet->line_capacity, parquet->link);

        if (length <= 0 || parquet->line[length - 1] != '\n')
            return ry_fail(error, CHILD_ENDED, parquet->path);
        if (parquet->line[0] == '!')
            return ry_fail(error, "cannot read %s as Parquet: %.*s", parquet->path, (int)length - 2,
                           parquet->line + 1);
        parquet->ended = length == 1;
        if (!parquet->ended)
            ry_buffer_append(out, (struct ry_str){parquet->line, (size_t)length});
        taken += (size_t)length;
    }
    return true;
}

bool ry_parquet_ended(const struct ry_parquet *parquet)
{
    return parquet->ended;
}

void ry_parquet_stop(struct ry_parquet *parquet)
{
    if (!parquet)
        return;
    if (parquet->child > 0) {
        kill(parquet->child, SIGKILL);
        waitpid(parquet->child, NULL, 0);
    }
    if (parquet->link)
        fclose(parquet->link);
    free(parquet->line);
    free(parquet);
}
