/* rollyard rollout: prompts in, scored samples out. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/report.h"
#include "clients/cli/cluster/table.h"
#include "clients/cli/progress.h"
#include "common/clock.h"
#include "common/host.h"
#include "common/output.h"
#include "rollout-manager/generator/generator.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SUMMARY_FILE "summary.json"

/* Where there is no terminal for a bar. */
static const double SECONDS_BETWEEN_LINES = 30;

static atomic_bool is_interrupted;

struct path {
    char text[PATH_MAX];
};

static struct path path_in(const struct ry_rollout_command *command, const char *name)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%s", command->directory, name);
    return path;
}

static bool holds(const struct ry_rollout_command *command, const char *name)
{
    return access(path_in(command, name).text, F_OK) == 0;
}

/* Files of these names are replaced only if they are this job's own. */
static bool check_directory(const struct ry_rollout_command *command, struct ry_error *error)
{
    static const char *const outputs[] = {RY_SAMPLES_FILE, SUMMARY_FILE, "shards"};

    if (holds(command, command->url ? RY_JOURNAL_FILE : RY_REMOTE_MARK))
        return ry_fail(error, "%s holds a job that was run %s --url; give another -o",
                       command->directory, command->url ? "without" : "with");
    for (size_t i = 0; i < RY_COUNT(outputs); i++)
        if (holds(command, outputs[i]) &&
            !holds(command, command->url ? RY_REMOTE_MARK : RY_JOURNAL_FILE))
            return ry_fail(error, "%s is there already, but belongs to no job; give another -o",
                           path_in(command, outputs[i]).text);
    return true;
}

static void interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

static void catch_interrupts(void)
{
    struct sigaction once = {.sa_handler = interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

/* The last status, or NULL. */
static json_t *follow(const struct ry_job_site *site, void *state, struct ry_error *error)
{
    struct ry_progress progress;
    struct ry_buffer words = {0};
    double line_at = ry_now() + SECONDS_BETWEEN_LINES;
    double share = 0;
    json_t *status;

    ry_progress_start(&progress, isatty(STDERR_FILENO));
    while ((status = site->status(state, error)) &&
           strcmp(ry_text_at(status, "state"), "running") == 0 && !is_interrupted) {
        ry_buffer_clear(&words);
        ry_describe_job(&words, status);
        if (json_object_get(status, "progress"))
            share = json_number_value(json_object_get(status, "progress"));
        ry_progress_show(&progress, share, ry_buffer_text(&words));
        if (!progress.is_visible && ry_now() >= line_at) {
            fprintf(stderr, "%.*s\n", RY_STR_ARG(ry_buffer_text(&words)));
            line_at += SECONDS_BETWEEN_LINES;
        }
        json_decref(status);
    }
    ry_progress_finish(&progress);
    ry_buffer_free(&words);
    return status;
}

static int report(const struct ry_rollout_command *command, const json_t *summary, double seconds)
{
    char *text = json_dumps(summary, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    struct ry_error error = {"out of memory"};
    bool is_saved =
        text && ry_output_save(path_in(command, SUMMARY_FILE).text, ry_str_of(text), &error);

    free(text);
    fprintf(stderr, "Wrote %s in %.1f s: ", path_in(command, RY_SAMPLES_FILE).text, seconds);
    ry_print_job_summary(stderr, summary);
    if (!is_saved)
        return ry_report_failure(&error);
    if (!json_is_object(json_object_get(summary, "first_error")))
        return RY_EXIT_OK;
    fputs("Where an engine was at fault, add --retry-errors to generate those samples again.\n",
          stderr);
    return RY_EXIT_FAILED;
}

static int conclude(const struct ry_rollout_command *command, const struct ry_job_site *site,
                    void *state, const json_t *status, double started)
{
    const char *outcome = ry_text_at(status, "state");
    const char *problem = ry_text_at(status, "problem");
    bool is_short = json_is_true(json_object_get(status, "ran_out"));
    int exit_status = RY_EXIT_FAILED;
    struct ry_error error;

    if (strcmp(outcome, "done") == 0 || is_short) {
        json_t *summary = site->collect(state, &error);

        exit_status =
            summary ? report(command, summary, ry_now() - started) : ry_report_failure(&error);
        json_decref(summary);
        if (!is_short)
            return exit_status;
    }
    if (strcmp(outcome, "running") == 0)
        ry_fail(&error, "interrupted; %s", site->after_interrupt);
    else
        ry_fail(&error, "%s", *problem ? problem : "the job was cancelled");
    error = ry_with_flags(error.message, ry_is_rollout_option);
    ry_report_failure(&error);
    if (strstr(problem, "answered 401"))
        fputs("An engine's key goes in ROLLYARD_ENGINE_KEY.\n", stderr);
    if (!is_short && strcmp(outcome, "running") != 0)
        fputs("What was finished is kept, and the same command goes on from there.\n", stderr);
    return RY_EXIT_FAILED;
}

static int refuse(const struct ry_rollout_command *command, enum ry_code code,
                  const struct ry_error *error)
{
    struct ry_error shown = ry_with_flags(error->message, ry_is_rollout_option);
    struct ry_error advice;

    if (code == RY_INVALID_ARGUMENT)
        return ry_report_usage("rollout", &shown);
    ry_fail(&advice, "%s: %s. Give another -o, or remove that directory", command->directory,
            shown.message);
    return ry_report_failure(code == RY_ALREADY_EXISTS ? &advice : &shown);
}

static int run(const struct ry_rollout_command *command)
{
    const struct ry_job_site *site = command->url ? &ry_remote_site : &ry_local_site;
    double started = ry_now();
    struct ry_error error;
    void *state = NULL;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    enum ry_code code = check_directory(command, &error) ? site->open(command, &state, &error)
                                                         : RY_FAILED_PRECONDITION;

    catch_interrupts();
    json_t *status = code ? NULL : follow(site, state, &error);
    int exit_status =
        status ? conclude(command, site, state, status, started) : refuse(command, code, &error);

    json_decref(status);
    site->close(state);
    return exit_status;
}

int ry_command_rollout(int count, char **arguments)
{
    struct ry_rollout_command command;
    struct ry_error error;
    int status = RY_EXIT_OK;

    if (!ry_rollout_command_read(count, arguments, &command, &error))
        status = refuse(&command, RY_INVALID_ARGUMENT, &error);
    else if (command.wants_help)
        ry_rollout_print_help();
    else if (!command.url &&
             !ry_facility_flags_start(&command.facility_flags, ry_host_usable_cpus(), "rollout",
                                      count, arguments, &error))
        status = ry_report_failure(&error);
    else
        status = run(&command);
    ry_rollout_command_free(&command);
    return status;
}
