#include "clients/cli/cluster/rollout/agents/process.h"

#include "common/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIPE_BYTES = 64 * 1024, GO_AHEAD_FILE = 3 };

/* The command waits for a line, which comes once the lifeline is tied. If this process is killed
 * before then, the command never runs. */
#define PRELUDE "read ROLLYARD_GO <&3 && exec /bin/sh -c \"$1\" sh 3<&-"

/* A file and not a pipe, so that nobody waits for an agent to read. -1 on failure. */
static int open_input(struct ry_str input)
{
    int file = memfd_create("row", MFD_CLOEXEC);

    if (file < 0 || (ry_write_whole(file, input) && lseek(file, 0, SEEK_SET) == 0))
        return file;
    close(file);
    return -1;
}

/* A session of its own also keeps it from the terminal, where a read would stop it for good. */
static bool spawn(pid_t *pid, const char *command, char *const *environment, int input, int errors,
                  int go_ahead)
{
    char *arguments[] = {"sh", "-c", PRELUDE, "sh", (char *)command, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);
    int failure =
        posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO) ||
                posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO) ||
                posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) ||
                posix_spawn_file_actions_adddup2(&files, go_ahead, GO_AHEAD_FILE) ||
                posix_spawn_file_actions_addclosefrom_np(&files, GO_AHEAD_FILE + 1)
            ? ENOMEM
            : posix_spawn(pid, "/bin/sh", &files, &attributes, arguments, environment);

    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return !failure;
}

static bool watch(struct ry_agent_process *process, int file)
{
    return file >= 0 && epoll_ctl(process->epoll, EPOLL_CTL_ADD, file,
                                  &(struct epoll_event){EPOLLIN, {.ptr = process}}) == 0;
}

/* Closing alone would leave it watched while a child that is being started has a copy. */
static void unwatch(const struct ry_agent_process *process, int *file)
{
    if (*file < 0)
        return;
    epoll_ctl(process->epoll, EPOLL_CTL_DEL, *file, NULL);
    close(*file);
    *file = -1;
}

bool ry_agent_process_start(struct ry_agent_process *process, const char *command,
                            char *const *environment, struct ry_str input, int epoll,
                            struct ry_error *error)
{
    int errors[2] = {-1, -1}, go_ahead[2] = {-1, -1};
    int row = open_input(input);

    *process = (struct ry_agent_process){.epoll = epoll, .pidfd = -1, .lifeline = {{-1, -1}}};
    bool is_started =
        row >= 0 && pipe2(errors, O_CLOEXEC) == 0 && pipe2(go_ahead, O_CLOEXEC) == 0 &&
        fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0 &&
        spawn(&process->pid, command, environment, row, errors[1], go_ahead[0]) &&
        ry_lifeline_tie(&process->lifeline, process->pid) &&
        watch(process, process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0)) &&
        watch(process, errors[0]) && ry_write_whole(go_ahead[1], RY_STR("\n"));

    process->errors = errors[0];
    if (!is_started) {
        ry_fail_errno(error, "cannot start an agent");
        ry_agent_process_close(process);
    }
    const int spent[] = {row, errors[1], go_ahead[0], go_ahead[1]};

    for (size_t i = 0; i < RY_COUNT(spent); i++)
        if (spent[i] >= 0)
            close(spent[i]);
    return is_started;
}

/* One pipe's worth, so that an agent that never stops writing cannot keep the others waiting. */
static void read_errors(struct ry_agent_process *process)
{
    char bytes[RY_AGENT_TAIL_BYTES + PIPE_BYTES];
    ssize_t count = read(process->errors, bytes + process->tail_size, PIPE_BYTES);

    if (count == 0)
        unwatch(process, &process->errors);
    if (count <= 0)
        return;
    size_t size = process->tail_size + (size_t)count;

    memcpy(bytes, process->tail, process->tail_size);
    process->tail_size = ry_min(size, sizeof process->tail);
    memcpy(process->tail, bytes + size - process->tail_size, process->tail_size);
}

void ry_agent_process_update(struct ry_agent_process *process)
{
    siginfo_t end = {0};

    /* It stays a zombie until the close, so that no other group can get its number. */
    if (!process->has_exited &&
        waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid) {
        process->has_exited = true;
        process->exit_status = end.si_code == CLD_EXITED ? end.si_status : -1;
        process->signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
        unwatch(process, &process->pidfd);
    }
    if (process->errors >= 0)
        read_errors(process);
}

void ry_agent_process_terminate(const struct ry_agent_process *process)
{
    if (process->pid > 0)
        kill(-process->pid, SIGTERM);
}

bool ry_agent_process_is_gone(const struct ry_agent_process *process)
{
    return process->has_exited && process->errors < 0;
}

void ry_agent_process_explain(const struct ry_agent_process *process, struct ry_buffer *out)
{
    struct ry_str tail = ry_str_trim((struct ry_str){process->tail, process->tail_size});
    bool is_cut = process->tail_size == sizeof process->tail;
    size_t line_end = ry_str_find(tail, 0, "\n");

    if (process->signal)
        ry_buffer_format(out, "the agent was killed by signal %d", process->signal);
    else
        ry_buffer_format(out, "the agent exited with status %d", process->exit_status);
    if (tail.size)
        ry_buffer_append(out, is_cut ? RY_STR(": ...") : RY_STR(": "));
    ry_buffer_append(out, is_cut && line_end != RY_NOT_FOUND ? ry_str_from(tail, line_end) : tail);
}

void ry_agent_process_close(struct ry_agent_process *process)
{
    if (process->pid > 0) {
        kill(-process->pid, SIGKILL);
        while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    process->pid = 0;
    ry_lifeline_cut(&process->lifeline);
    unwatch(process, &process->pidfd);
    unwatch(process, &process->errors);
}
