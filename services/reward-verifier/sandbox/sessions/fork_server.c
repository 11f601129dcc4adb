#include "reward-verifier/sandbox/sessions/fork_server.h"

#include "common/base/random.h"
#include "reward-verifier/sandbox/landlock.h"
#include "reward-verifier/sandbox/scratch.h"

#include <stdlib.h>
#include <unistd.h>

/* The kernel's limit would be for all of a session's runs together, so session.c keeps the time. */
enum { ENDLESS_SECONDS = 1 << 30 };

static const char CELLS[] = {
#include "services/reward-verifier/sandbox/sessions/cells.py.inc"
    0};

static const struct ry_python_module HARNESS[] = {{"rollyard_cells", CELLS}, {0}};

static void stop_interpreter(struct ry_fork_server *server)
{
    ry_interpreter_stop(&server->interpreter);
    server->generation++;
    server->folder_count = 0;
}

static void unlock(struct ry_fork_server *server)
{
    if (server->interpreter.is_gone)
        stop_interpreter(server);
    pthread_mutex_unlock(&server->lock);
}

static bool check_folder(const struct ry_fork_server *server,
                         const struct ry_session_folder *folder, struct ry_error *error)
{
    return folder->generation == server->generation ||
           ry_fail(error, "the sandbox's interpreter stopped answering");
}

/* The name is random, as a program can see whether a path exists. */
static bool make_folder(struct ry_fork_server *server, struct ry_session_folder *folder,
                        struct ry_error *error)
{
    struct ry_interpreter *interpreter = &server->interpreter;

    if (!interpreter->child.pid &&
        !ry_confinement_start_interpreter(server->confinement, HARNESS, interpreter, error))
        return false;
    uint64_t number = ry_random() | 1;
    struct ry_path path = ry_interpreter_folder(interpreter, number), above = path;

    *strrchr(above.text, '/') = '\0';
    if (mkdir(above.text, 0700) != 0 || mkdir(path.text, 0700) != 0 ||
        !(folder->path = strdup(path.text))) {
        ry_fail_errno(error, "cannot make %s", path.text);
        rmdir(path.text);
        rmdir(above.text);
        /* Its own folder may have been cleared away, and then only another will do. */
        interpreter->is_gone |= !server->folder_count;
        return false;
    }
    folder->number = number;
    folder->generation = server->generation;
    server->folder_count++;
    return true;
}

bool ry_fork_server_make_folder(struct ry_fork_server *server, struct ry_session_folder *folder,
                                struct ry_error *error)
{
    pthread_mutex_lock(&server->lock);
    bool ok = make_folder(server, folder, error);

    unlock(server);
    return ok;
}

/* What cannot be removed now goes when the interpreter stops. */
void ry_fork_server_remove_folder(struct ry_fork_server *server, struct ry_session_folder *folder)
{
    struct ry_error ignored;

    if (!folder->path)
        return;
    pthread_mutex_lock(&server->lock);
    if (check_folder(server, folder, &ignored)) {
        ry_interpreter_remove_folder(&server->interpreter, folder->number, &ignored);
        server->folder_count--;
    }
    unlock(server);
    free(folder->path);
    folder->path = NULL;
}

static bool fork_in(struct ry_fork_server *server, const struct ry_session_folder *folder,
                    int files[RY_FORK_FILE_COUNT], pid_t *pid, struct ry_error *error)
{
    struct ry_fork_request request = {
        .role = RY_FORK_LINKED_PROGRAM,
        .cpu_seconds = ENDLESS_SECONDS,
        .memory_bytes = (uint64_t)server->confinement->settings->session_memory,
        .file_bytes = RY_SCRATCH_BYTES + 1,
        .folder = folder->number,
    };

    files[RY_FORK_RULESET] = ry_landlock_ruleset(server->confinement->landlock_version,
                                                 server->interpreter.readable, folder->path, error);
    if (files[RY_FORK_RULESET] < 0)
        return false;
    bool ok = ry_interpreter_fork(&server->interpreter, request, files, pid, error);

    close(files[RY_FORK_RULESET]);
    return ok;
}

bool ry_fork_server_fork(struct ry_fork_server *server, const struct ry_session_folder *folder,
                         int files[RY_FORK_FILE_COUNT], pid_t *pid, struct ry_error *error)
{
    pthread_mutex_lock(&server->lock);
    bool ok = check_folder(server, folder, error) && fork_in(server, folder, files, pid, error);

    unlock(server);
    return ok;
}

bool ry_fork_server_end_fork(struct ry_fork_server *server, const struct ry_session_folder *folder,
                             pid_t pid, struct ry_fork_ending *ending, struct ry_error *error)
{
    struct ry_interpreter *interpreter = &server->interpreter;

    pthread_mutex_lock(&server->lock);
    double before = interpreter->cpu_seconds;
    bool ok = check_folder(server, folder, error) &&
              ry_interpreter_end_fork(interpreter, pid, ending, error);

    if (ok && interpreter->cpu_seconds > before)
        server->confinement->cpu_microseconds +=
            (uint64_t)((interpreter->cpu_seconds - before) * 1e6);
    unlock(server);
    return ok;
}

void ry_fork_server_stop(struct ry_fork_server *server)
{
    stop_interpreter(server);
    pthread_mutex_destroy(&server->lock);
}
