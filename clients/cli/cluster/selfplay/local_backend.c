/* The job in this process, with its store in the user's directory. */
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/report.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/os/host.h"
#include "rollout-manager/selfplay/run/runner.h"
#include "rollout-manager/selfplay/run/summary.h"

#include <stdlib.h>

static const double STATUS_PERIOD = 0.1;

struct backend {
    const char *directory;
    struct ry_runner *runner;
    pthread_t thread;
    bool is_running; /* Until then the next two are the thread's. */
    enum ry_job_state outcome;
    struct ry_error problem;
};

static void *run(void *opaque)
{
    struct backend *backend = opaque;

    backend->outcome = ry_runner_run(backend->runner, &backend->problem);
    return NULL;
}

static void warn(void *context, const char *text)
{
    (void)context;
    ry_print_selfplay_warning(text);
}

static double usable_memory(void)
{
    double limit = ry_cgroup_memory_limit("");

    return limit > 0 && limit < ry_host_memory() ? limit : ry_host_memory();
}

static enum ry_code open_backend(const struct ry_job_command *job, void **state,
                                 struct ry_error *error)
{
    const struct ry_selfplay_command *command = ry_selfplay_command_of(job);
    const struct ry_selfplay_settings *settings = &command->identity->settings;
    struct backend *backend = *state = ry_allocate(sizeof *backend, error);
    struct ry_resources resources = {.gpu = settings->gpu,
                                     .threads = settings->threads ? (unsigned)settings->threads
                                                                  : ry_host_usable_cpus(),
                                     .memory = usable_memory()};

    if (!backend)
        return RY_INTERNAL;
    backend->directory = job->directory;
    enum ry_code code =
        ry_runner_open(&(struct ry_runner_plan){job->directory, command->identity, resources,
                                                command->replays_lost, .warn = warn},
                       &backend->runner, error);

    if (code)
        return code;
    backend->is_running = ry_thread_start(&backend->thread, run, backend, error);
    return backend->is_running ? RY_OK : RY_INTERNAL;
}

static json_t *status(void *state, struct ry_error *error)
{
    struct backend *backend = state;
    struct timespec deadline = ry_timespec(ry_clock_seconds(CLOCK_REALTIME) + STATUS_PERIOD);

    if (backend->is_running)
        backend->is_running = pthread_timedjoin_np(backend->thread, NULL, &deadline) != 0;
    enum ry_job_state now = backend->is_running ? RY_JOB_RUNNING : backend->outcome;
    struct ry_selfplay_tally tally = ry_runner_tally(backend->runner);

    ry_fail(error, "out of memory");
    return ry_selfplay_status(now, now == RY_JOB_FAILED ? backend->problem.message : "", &tally);
}

static void stop(struct backend *backend)
{
    if (!backend->is_running)
        return;
    ry_runner_stop(backend->runner);
    pthread_join(backend->thread, NULL);
    backend->is_running = false;
}

static json_t *interrupt(void *state, struct ry_error *error)
{
    stop(state);
    return status(state, error);
}

static json_t *collect(void *state, struct ry_error *error)
{
    return ry_selfplay_read_summary(((struct backend *)state)->directory, error);
}

static void close_backend(void *state)
{
    struct backend *backend = state;

    if (!backend)
        return;
    stop(backend);
    ry_runner_close(backend->runner);
    free(backend);
}

const struct ry_job_backend ry_local_selfplay = {open_backend, status, interrupt, collect,
                                                 close_backend};
