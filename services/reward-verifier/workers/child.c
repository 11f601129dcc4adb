#include "reward-verifier/workers/child.h"

#include "common/base/clock.h"

#include <endian.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* So that rows which take microseconds get the CPU first. */
enum { NICENESS = 10 };

static const double LONGEST_MESSAGE_PAUSE = 30;
static const double EXIT_POLL_PERIOD = 0.002;

static int spawn(pid_t *pid, int socket, char *const *arguments, char *const *environment)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t signals;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, RY_CHILD_SOCKET);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, RY_CHILD_SOCKET + 1);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawnp(pid, arguments[0], &files, &attributes, arguments, environment);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

bool ry_child_start(struct ry_child *child, char *const *arguments, char *const *environment,
                    struct ry_error *error)
{
    int ends[2];
    pid_t pid;

    *child = (struct ry_child){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return ry_fail_errno(error, "cannot make a socket for %s", arguments[0]);
    int failure = spawn(&pid, ends[1], arguments, environment);

    close(ends[1]);
    if (failure) {
        close(ends[0]);
        errno = failure;
        return ry_fail_errno(error, "cannot run %s", arguments[0]);
    }
    *child = (struct ry_child){pid, ends[0]};
    setpriority(PRIO_PGRP, (id_t)pid, getpriority(PRIO_PROCESS, 0) + NICENESS);
    return true;
}

/* False at the deadline. */
static bool await(int socket, short event, double deadline)
{
    struct pollfd watched = {.fd = socket, .events = event};

    do {
        struct timespec left = ry_timespec(fmax(0, fmin(deadline - ry_now(), 3600)));

        if (ppoll(&watched, 1, &left, NULL) > 0)
            return true;
    } while (ry_now() < deadline);
    return false;
}

static enum ry_child_outcome transfer(int socket, short event, char *bytes, size_t size,
                                      double deadline)
{
    while (size) {
        ssize_t moved = event == POLLOUT ? send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                         : recv(socket, bytes, size, MSG_DONTWAIT);

        if (moved > 0) {
            bytes += moved;
            size -= (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return RY_CHILD_GONE;
        } else if (!await(socket, event, deadline)) {
            return RY_CHILD_LATE;
        }
    }
    return RY_CHILD_DONE;
}

enum ry_child_outcome ry_child_send(struct ry_child *child, struct ry_str message, double deadline)
{
    uint32_t size = htole32((uint32_t)message.size);

    if (message.size > UINT32_MAX)
        return RY_CHILD_TOO_LARGE;
    enum ry_child_outcome outcome =
        transfer(child->socket, POLLOUT, (char *)&size, sizeof size, deadline);

    return outcome ? outcome
                   : transfer(child->socket, POLLOUT, (char *)message.data, message.size, deadline);
}

enum ry_child_outcome ry_child_receive(struct ry_child *child, struct ry_buffer *message,
                                       size_t largest, double deadline)
{
    uint32_t size;

    ry_buffer_clear(message);
    if (!await(child->socket, POLLIN, deadline))
        return RY_CHILD_LATE;
    deadline = ry_now() + LONGEST_MESSAGE_PAUSE;
    if (transfer(child->socket, POLLIN, (char *)&size, sizeof size, deadline))
        return RY_CHILD_GONE;
    size = le32toh(size);
    char *room = size <= largest ? ry_buffer_reserve(message, (size_t)size + 1) : NULL;

    if (!room)
        return RY_CHILD_TOO_LARGE;
    if (transfer(child->socket, POLLIN, room, size, deadline))
        return RY_CHILD_GONE;
    message->size = size;
    return RY_CHILD_DONE;
}

static bool has_exited(pid_t pid)
{
    siginfo_t exit = {0};

    return waitid(P_PID, (id_t)pid, &exit, WEXITED | WNOHANG | WNOWAIT) != 0 || exit.si_pid;
}

/* Until the child is reaped its id cannot be reused, so the kill can reach no stranger. */
int ry_child_stop(struct ry_child *child, double grace)
{
    int status = 0;

    if (!child->pid)
        return status;
    close(child->socket);
    for (double end = ry_now() + grace; !has_exited(child->pid) && ry_now() < end;)
        ry_sleep(EXIT_POLL_PERIOD);
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    *child = (struct ry_child){0};
    return status;
}
