/* The job in this process, with its store in the user's directory. */
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/report.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/os/host.h"
#include "rollout-manager/selfplay/jobs/runner.h"
#include "rollout-manager/selfplay/jobs/summary.h"

#include <stdlib.h>

static const double STATUS_PERIOD = 0.1;

struct site {
    const char *directory;
    struct ry_runner *runner;
    pthread_t thread;
    bool is_running; /* Until then the next two are the thread's. */
    enum ry_selfplay_state outcome;
    struct ry_error problem;
};

static void *run(void *opaque)
{
    struct site *site = opaque;

    site->outcome = ry_runner_run(site->runner, &site->problem);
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

static enum ry_code open_site(const struct ry_job_command *job, void **state,
                              struct ry_error *error)
{
    const struct ry_selfplay_command *command = ry_selfplay_command_of(job);
    const struct ry_selfplay_settings *settings = &command->terms->settings;
    struct site *site = *state = ry_allocate(sizeof *site, error);
    struct ry_means means = {.gpu = settings->gpu,
                             .threads = settings->threads ? (unsigned)settings->threads
                                                          : ry_host_usable_cpus(),
                             .memory = usable_memory()};

    if (!site)
        return RY_INTERNAL;
    site->directory = job->directory;
    enum ry_code code =
        ry_runner_open(&(struct ry_runner_plan){job->directory, command->terms, means,
                                                command->replays_lost, .warn = warn},
                       &site->runner, error);

    if (code)
        return code;
    site->is_running = ry_thread_start(&site->thread, run, site, error);
    return site->is_running ? RY_OK : RY_INTERNAL;
}

static json_t *status(void *state, struct ry_error *error)
{
    struct site *site = state;
    struct timespec deadline = ry_timespec(ry_clock_seconds(CLOCK_REALTIME) + STATUS_PERIOD);

    if (site->is_running)
        site->is_running = pthread_timedjoin_np(site->thread, NULL, &deadline) != 0;
    enum ry_selfplay_state now = site->is_running ? RY_SELFPLAY_RUNNING : site->outcome;
    struct ry_selfplay_tally tally = ry_runner_tally(site->runner);

    ry_fail(error, "out of memory");
    return ry_selfplay_status(now, now == RY_SELFPLAY_FAILED ? site->problem.message : "", &tally);
}

static void stop(struct site *site)
{
    if (!site->is_running)
        return;
    ry_runner_stop(site->runner);
    pthread_join(site->thread, NULL);
    site->is_running = false;
}

static json_t *interrupt(void *state, struct ry_error *error)
{
    stop(state);
    return status(state, error);
}

static json_t *collect(void *state, struct ry_error *error)
{
    return ry_selfplay_read_summary(((struct site *)state)->directory, error);
}

static void close_site(void *state)
{
    struct site *site = state;

    if (!site)
        return;
    stop(site);
    ry_runner_close(site->runner);
    free(site);
}

const struct ry_job_site ry_local_selfplay = {open_site, status, interrupt, collect, close_site};
