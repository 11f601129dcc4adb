#include "reward-verifier/sandbox/python/interpreter.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LARGEST_GREETING = 1 << 16 };

/* Requests in the place of a role. The last two have their subject as `folder`. */
enum { END_FORKS = RY_FORK_SELF_TEST + 1, END_FORK, REMOVE_FOLDER };

/* Seconds. It runs at a low priority, perhaps on a busy machine. */
static const double PATIENCE = 120;

static const char LAUNCH[] = {
#include "services/reward-verifier/sandbox/python/sandbox_launch.py.inc"
    0};

static const char SERVER[] = {
#include "services/reward-verifier/sandbox/python/sandbox_server.py.inc"
    0};

static bool send_harness(struct ry_child *child, const struct ry_python_module *harness,
                         double deadline)
{
    for (const struct ry_python_module *module = harness; module->name; module++)
        if (ry_child_send(child, ry_str_of(module->name), deadline) ||
            ry_child_send(child, ry_str_of(module->source), deadline))
            return false;
    return !ry_child_send(child, RY_STR(""), deadline);
}

/* The greeting is paths, each ended by NUL; or "!" and what went wrong. */
static bool greet(struct ry_interpreter *interpreter, const char *python,
                  const struct ry_python_module *harness, struct ry_str syscall_filter,
                  struct ry_error *error)
{
    struct ry_buffer *paths = &interpreter->paths;
    double deadline = ry_now() + PATIENCE;

    if (ry_child_send(&interpreter->child, syscall_filter, deadline) ||
        !send_harness(&interpreter->child, harness, deadline) ||
        ry_child_receive(&interpreter->child, paths, LARGEST_GREETING, deadline) || !paths->size)
        return ry_fail(error, "%s did not start: it must be Python 3.9 or later, with ctypes",
                       python);
    if (paths->data[0] != '/')
        return ry_fail(error, "%.*s", (int)paths->size - 1, paths->data + 1);
    ry_buffer_append_char(paths, '\0');
    interpreter->scratch = paths->data;
    interpreter->readable = paths->data + strlen(paths->data) + 1;
    return true;
}

bool ry_interpreter_start(struct ry_interpreter *interpreter, const char *python,
                          const struct ry_python_module *harness, struct ry_str syscall_filter,
                          struct ry_error *error)
{
    const char *arguments[] = {python, "-I", "-S", "-c", LAUNCH, SERVER, NULL};

    *interpreter = (struct ry_interpreter){0};
    if (!ry_child_start(&interpreter->child, (char *const *)arguments, environ, error)) {
        struct ry_error cause = *error;

        return ry_fail(error, "%s; install Python, or name it with --python", cause.message);
    }
    if (greet(interpreter, python, harness, syscall_filter, error))
        return true;
    ry_interpreter_stop(interpreter);
    return false;
}

/* `files` may be NULL. */
static bool send_request(int socket, struct ry_fork_request request, const int *files)
{
    const size_t size = RY_FORK_FILE_COUNT * sizeof *files;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(RY_FORK_FILE_COUNT * sizeof(int))];
    } attached = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec body = {&request, sizeof request};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

    if (files) {
        memcpy(CMSG_DATA(&attached.header), files, size);
        message.msg_control = &attached;
        message.msg_controllen = sizeof attached;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == sizeof request;
}

static bool ask(struct ry_interpreter *interpreter, struct ry_fork_request request,
                const int *files, void *answer, size_t size, struct ry_error *error)
{
    struct ry_buffer reply = {0};
    bool ok = send_request(interpreter->child.socket, request, files) &&
              !ry_child_receive(&interpreter->child, &reply, size, ry_now() + PATIENCE) &&
              reply.size == size;

    if (ok)
        memcpy(answer, reply.data, size);
    interpreter->is_gone |= !ok;
    ry_buffer_free(&reply);
    return ok || ry_fail(error, "the sandbox's interpreter stopped answering");
}

bool ry_interpreter_fork(struct ry_interpreter *interpreter, struct ry_fork_request request,
                         const int files[RY_FORK_FILE_COUNT], pid_t *pid, struct ry_error *error)
{
    int64_t answer = 0;

    if (!ask(interpreter, request, files, &answer, sizeof answer, error))
        return false;
    if (answer < 0) {
        errno = (int)-answer;
        return ry_fail_errno(error, "the sandbox cannot fork");
    }
    *pid = (pid_t)answer;
    return true;
}

bool ry_interpreter_end_forks(struct ry_interpreter *interpreter, struct ry_fork_ending *endings,
                              size_t count, struct ry_error *error)
{
    struct ry_fork_ending all[1 + RY_MOST_FORKS] = {0};

    if (!ask(interpreter, (struct ry_fork_request){.role = END_FORKS}, NULL, all,
             (1 + count) * sizeof *all, error))
        return false;
    interpreter->cpu_seconds = all[0].cpu_seconds;
    memcpy(endings, all + 1, count * sizeof *all);
    return true;
}

bool ry_interpreter_end_fork(struct ry_interpreter *interpreter, pid_t pid,
                             struct ry_fork_ending *ending, struct ry_error *error)
{
    struct ry_fork_request request = {.role = END_FORK, .folder = (uint64_t)pid};
    struct ry_fork_ending both[2] = {0};

    if (!ask(interpreter, request, NULL, both, sizeof both, error))
        return false;
    interpreter->cpu_seconds = both[0].cpu_seconds;
    *ending = both[1];
    return true;
}

struct ry_path ry_interpreter_folder(const struct ry_interpreter *interpreter, uint64_t folder)
{
    struct ry_path path;

    snprintf(path.text, sizeof path.text, "%s-%" PRIx64 "/scratch", interpreter->scratch, folder);
    return path;
}

bool ry_interpreter_remove_folder(struct ry_interpreter *interpreter, uint64_t folder,
                                  struct ry_error *error)
{
    struct ry_fork_request request = {.role = REMOVE_FOLDER, .folder = folder};
    int64_t failure = 0;

    if (!ask(interpreter, request, NULL, &failure, sizeof failure, error))
        return false;
    errno = (int)failure;
    return !failure || ry_fail_errno(error, "cannot remove a scratch folder");
}

void ry_interpreter_stop(struct ry_interpreter *interpreter)
{
    struct ry_error ignored;

    ry_child_stop(&interpreter->child, PATIENCE);
    /* It has removed its folder, unless it was killed. */
    if (interpreter->scratch) {
        *strrchr(interpreter->paths.data, '/') = '\0';
        ry_remove_tree(interpreter->paths.data, &ignored);
    }
    ry_buffer_free(&interpreter->paths);
    *interpreter = (struct ry_interpreter){0};
}
