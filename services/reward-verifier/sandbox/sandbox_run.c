#include "reward-verifier/sandbox/sandbox_run.h"

#include "common/os/files.h"
#include "reward-verifier/sandbox/landlock.h"
#include "reward-verifier/sandbox/watch.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the forks are given. Each is -1 until it is opened. */
struct given_files {
    int pipes[RY_RUN_STREAMS];
    int links[2];
    int input, program, examiner, ruleset, nothing;
};

static void close_all(int *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (files[i] >= 0)
            close(files[i]);
        files[i] = -1;
    }
}

static void close_given(struct given_files *given)
{
    int others[] = {given->input, given->program, given->examiner, given->ruleset, given->nothing};

    close_all(given->pipes, RY_COUNT(given->pipes));
    close_all(given->links, RY_COUNT(given->links));
    close_all(others, RY_COUNT(others));
}

/* A file rather than a pipe, as programs ask for their input's size, or map it. */
static bool open_sealed(int *file, struct ry_str bytes)
{
    *file = memfd_create("job", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return *file >= 0 && ry_write_whole(*file, bytes) && lseek(*file, 0, SEEK_SET) == 0 &&
           fcntl(*file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0;
}

static bool open_pipes(struct given_files *given, struct ry_run_monitor *watch)
{
    for (size_t i = 0; i < RY_RUN_STREAMS; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        watch->pipes[i] = ends[0];
        given->pipes[i] = ends[1];
        if (fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0)
            return false;
    }
    return true;
}

static bool open_given(const struct ry_sandbox_run *run, struct given_files *given,
                       struct ry_run_monitor *watch, struct ry_error *error)
{
    const struct ry_sandbox_job *job = run->job;

    given->nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (given->nothing < 0 || !open_pipes(given, watch) ||
        !open_sealed(&given->input, job->input) || !open_sealed(&given->program, job->program) ||
        (job->examiner.size &&
         (!open_sealed(&given->examiner, job->examiner) ||
          socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, given->links) != 0)))
        return ry_fail_errno(error, "cannot open a program's files");
    given->ruleset = ry_landlock_ruleset(run->confinement->landlock_version,
                                         run->interpreter->readable, watch->scratch, error);
    return given->ruleset >= 0;
}

static bool fork_one(const struct ry_sandbox_run *run, enum ry_fork_role role,
                     const struct given_files *given, struct ry_run_monitor *watch,
                     struct ry_error *error)
{
    bool examines = role == RY_FORK_EXAMINER;
    const int files[RY_FORK_FILE_COUNT] = {
        [RY_FORK_INPUT] = examines ? given->nothing : given->input,
        [RY_FORK_OUTPUT] = examines ? given->nothing : given->pipes[RY_RUN_OUTPUT],
        [RY_FORK_ERRORS] = examines ? given->nothing : given->pipes[RY_RUN_ERRORS],
        [RY_FORK_REPORT] =
            role == RY_FORK_LINKED_PROGRAM ? given->nothing : given->pipes[RY_RUN_REPORT],
        [RY_FORK_LINK] = run->job->examiner.size ? given->links[examines] : given->nothing,
        [RY_FORK_ARGUMENT] = examines ? given->examiner : given->program,
        [RY_FORK_RULESET] = given->ruleset,
        [RY_FORK_TROUBLE] = given->pipes[RY_RUN_TROUBLE],
    };
    /* The watch is the first to see these two limits met. The kernel's hold if it is delayed. */
    struct ry_fork_request request = {
        .role = role,
        .cpu_seconds = (uint64_t)ceil(ry_run_monitor_most_cpu(run->job, examines)) + 1,
        .file_bytes = watch->most_disk.bytes + 1,
        .memory_bytes = (uint64_t)run->job->memory_bytes,
    };

    return ry_interpreter_fork(run->interpreter, request, files,
                               &watch->pids[watch->process_count++], error);
}

static bool start_processes(const struct ry_sandbox_run *run, struct ry_run_monitor *watch,
                            struct ry_error *error)
{
    struct given_files given;

    memset(&given, -1, sizeof given);
    bool ok = open_given(run, &given, watch, error);

    if (run->job->examiner.size)
        ok = ok && fork_one(run, RY_FORK_LINKED_PROGRAM, &given, watch, error) &&
             fork_one(run, RY_FORK_EXAMINER, &given, watch, error);
    else
        ok = ok && fork_one(run, run->is_self_test ? RY_FORK_SELF_TEST : RY_FORK_PROGRAM, &given,
                            watch, error);
    close_given(&given);
    for (size_t i = 0; ok && i < watch->process_count; i++) {
        watch->pidfds[i] = (int)syscall(SYS_pidfd_open, watch->pids[i], 0);
        ok = watch->pidfds[i] >= 0 || ry_fail_errno(error, "cannot watch a program");
    }
    return ok;
}

static bool was_killed(const struct ry_fork_ending *ending)
{
    int status = (int)ending->status;

    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

static void describe_ending(const struct ry_run_monitor *watch,
                            const struct ry_fork_ending *endings,
                            struct ry_sandbox_outcome *outcome)
{
    int status = (int)endings[0].status;

    outcome->cpu_seconds = watch->cpu_seconds;
    if (watch->limit) {
        outcome->ending = watch->limit;
    } else if (was_killed(&endings[0]) || was_killed(&endings[watch->process_count - 1])) {
        /* Short of a limit we kill nothing that still runs, and a program cannot kill itself so. */
        outcome->ending = RY_SANDBOX_KILLED;
    } else if (WIFEXITED(status)) {
        outcome->code = WEXITSTATUS(status);
    } else {
        outcome->ending = RY_SANDBOX_SIGNALLED;
        outcome->code = WTERMSIG(status);
    }
}

static bool supervise(const struct ry_sandbox_run *run, struct ry_run_monitor *watch,
                      struct ry_sandbox_outcome *outcome, struct ry_error *error)
{
    struct ry_fork_ending endings[RY_MOST_FORKS];
    const struct ry_buffer *trouble = &watch->streams[RY_RUN_TROUBLE];

    ry_give_way(run->interpreter->child.pid, run->confinement->gives_way_until);
    if (!start_processes(run, watch, error))
        return false;
    ry_run_monitor_until_end(watch);
    if (!ry_interpreter_end_forks(run->interpreter, endings, watch->process_count, error))
        return false;
    ry_run_monitor_finish(watch, endings);
    describe_ending(watch, endings, outcome);
    return !trouble->size || ry_fail(error, "%.*s", RY_STR_ARG(ry_buffer_text(trouble)));
}

static struct ry_disk_use most_disk(const char *scratch, const struct ry_sandbox_job *job)
{
    struct ry_disk_use given =
        job->file_count ? ry_scratch_measure(scratch, SIZE_MAX - 1) : (struct ry_disk_use){0};

    return (struct ry_disk_use){given.bytes + RY_SCRATCH_BYTES, given.entries + RY_SCRATCH_ENTRIES};
}

bool ry_sandbox_run_job(const struct ry_sandbox_run *run, struct ry_arena *arena,
                        struct ry_sandbox_outcome *outcome, struct ry_error *error)
{
    const char *scratch = run->interpreter->scratch;
    bool ok = ry_scratch_make(scratch, run->job, error);
    struct ry_run_monitor watch = {
        .job = run->job,
        .scratch = scratch,
        .most_disk = most_disk(scratch, run->job),
        .cpu_microseconds = &run->confinement->cpu_microseconds,
        .gives_way_until = &run->confinement->gives_way_until,
        .pidfds = {-1, -1},
        .pipes = {-1, -1, -1, -1},
    };
    struct ry_error ignored;

    *outcome = (struct ry_sandbox_outcome){0};
    ok = ok && supervise(run, &watch, outcome, error) &&
         ry_scratch_fetch(scratch, run->job, arena, outcome, error);
    close_all(watch.pipes, RY_RUN_STREAMS);
    close_all(watch.pidfds, RY_MOST_FORKS);
    outcome->output = ry_arena_take(arena, &watch.streams[RY_RUN_OUTPUT]);
    outcome->errors = ry_arena_take(arena, &watch.streams[RY_RUN_ERRORS]);
    outcome->report = ry_arena_take(arena, &watch.streams[RY_RUN_REPORT]);
    ry_buffer_free(&watch.streams[RY_RUN_TROUBLE]);
    /* As it stops, the interpreter removes even a folder that is too deep for us. */
    if (!ok || !ry_scratch_remove(scratch, &ignored))
        ry_interpreter_stop(run->interpreter);
    return ok && (!arena->failed || ry_fail(error, "out of memory"));
}
