/* A job from its command's side: opened at its backend, followed, and reported. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/jobs/job_command.h"
#include "clients/cli/cluster/jobs/remote_job.h"
#include "clients/cli/cluster/table.h"
#include "clients/cli/progress.h"
#include "common/base/clock.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"

#include <signal.h>
#include <unistd.h>

/* Where there is no terminal for a bar. */
static const double SECONDS_BETWEEN_LINES = 30;

static atomic_bool is_interrupted;

struct run {
    const struct ry_job_command *command;
    const struct ry_job_backend *backend;
    void *state;
    double started;
};

const char *ry_find_job_result(const struct ry_job_command *command)
{
    const char *const *name = command->type->results;

    while (*name && !ry_directory_has(command->directory, *name))
        name++;
    return *name;
}

/* Nothing is replaced unless it is of a job that ran likewise. */
static bool check_directory(const struct ry_job_command *command, struct ry_error *error)
{
    const char *directory = command->directory;
    const char *found = ry_find_job_result(command);

    if (ry_directory_has(directory, command->url ? RY_JOURNAL_FILE : RY_REMOTE_MARK))
        return ry_fail(error, "%s holds a job that was run %s --url; give another -o", directory,
                       command->url ? "without" : "with");
    if (!found && ry_directory_has(directory, RY_SHARDS_FOLDER))
        found = RY_SHARDS_FOLDER;
    return !found || ry_directory_has(directory, command->url ? RY_REMOTE_MARK : RY_JOURNAL_FILE) ||
           ry_fail(error, "%s is there already, but belongs to no job; give another -o",
                   ry_path_in(directory, found).text);
}

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

/* The first SIGINT or SIGTERM ends the following, and the second the process. */
static void catch_interrupts(void)
{
    struct sigaction once = {.sa_handler = note_interrupt,
                             .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

static bool has_state(const json_t *status, const char *state)
{
    return strcmp(ry_text_at(status, "state"), state) == 0;
}

static bool goes_on(const json_t *status)
{
    return has_state(status, "running") || has_state(status, "queued");
}

/* Returns the last status, or NULL. */
static json_t *follow(const struct run *run, struct ry_error *error)
{
    struct ry_progress progress;
    struct ry_buffer words = {0};
    double line_at = ry_now() + SECONDS_BETWEEN_LINES;
    double share = 0;
    json_t *status;

    ry_progress_start(&progress, isatty(STDERR_FILENO));
    while ((status = run->backend->status(run->state, error)) && goes_on(status) &&
           !is_interrupted) {
        ry_buffer_clear(&words);
        run->command->type->describe(&words, status);
        if (json_object_get(status, "progress"))
            share = ry_number_at(status, "progress");
        ry_progress_show(&progress, share, ry_buffer_text(&words));
        if (!progress.is_visible && ry_now() >= line_at) {
            fprintf(stderr, "%.*s\n", RY_STR_ARG(ry_buffer_text(&words)));
            line_at += SECONDS_BETWEEN_LINES;
        }
        json_decref(status);
    }
    ry_progress_finish(&progress);
    ry_buffer_free(&words);
    if (!goes_on(status))
        return status;
    json_decref(status);
    return run->backend->interrupt(run->state, error);
}

int ry_report_job_refusal(const struct ry_job_command *command, enum ry_code code,
                          const struct ry_error *error)
{
    struct ry_error shown = ry_with_flags(error->message, command->type->is_option);
    struct ry_error advice;

    if (code == RY_INVALID_ARGUMENT)
        return ry_report_usage(command->name, &shown);
    if (code != RY_ALREADY_EXISTS)
        return ry_report_failure(&shown);
    ry_fail(&advice, "%s: %s. Give another -o, or remove that directory", command->directory,
            shown.message);
    return ry_report_failure(&advice);
}

static int report_results(const struct run *run)
{
    struct ry_error error;
    json_t *summary = run->backend->collect(run->state, &error);
    int exit_status =
        summary ? run->command->type->report(run->command, summary, ry_now() - run->started)
                : ry_report_job_refusal(run->command, RY_INTERNAL, &error);

    json_decref(summary);
    return exit_status;
}

static int conclude(const struct run *run, const json_t *status)
{
    const char *problem = ry_text_at(status, "problem");
    bool ran_out = json_is_true(json_object_get(status, "ran_out"));
    struct ry_error error;

    if (has_state(status, "done"))
        return report_results(run);

    /* A rollout that ran out of prompts has failed, but what it has is worth having. */
    if (ran_out)
        report_results(run);
    ry_fail(&error, "%s",
            *problem         ? problem
            : is_interrupted ? "interrupted"
                             : "the job was cancelled");
    ry_report_job_refusal(run->command, RY_INTERNAL, &error);
    if (!ran_out && !run->command->is_temporary)
        run->command->type->advise(status);
    return RY_EXIT_FAILED;
}

int ry_run_job_command(const struct ry_job_command *command)
{
    struct run run = {command,
                      command->url ? command->type->remote_backend : command->type->local_backend,
                      .started = ry_now()};
    struct ry_error error;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    ry_raise_file_limit();

    /* Opening may wait for input, and is safe to end at once unless there is cleaning up to do. */
    if (command->is_temporary)
        catch_interrupts();
    enum ry_code code = check_directory(command, &error)
                            ? run.backend->open(command, &run.state, &error)
                            : RY_FAILED_PRECONDITION;

    catch_interrupts();
    json_t *status = code ? NULL : follow(&run, &error);
    int exit_status =
        status ? conclude(&run, status) : ry_report_job_refusal(command, code, &error);

    json_decref(status);
    run.backend->close(run.state);
    return exit_status;
}
