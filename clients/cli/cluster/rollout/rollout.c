/* rollyard rollout: prompts in, scored samples out. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/jobs/follow.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/report.h"
#include "clients/cli/cluster/table.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/host.h"
#include "common/json_dump.h"
#include "rollout-manager/generator/generator.h"

#include <signal.h>

static const char *const outputs[] = {RY_SAMPLES_FILE, RY_SUMMARY_FILE, "shards", NULL};

static int report(const struct ry_rollout_command *command, const json_t *summary, double seconds)
{
    struct ry_error error;
    bool is_saved =
        ry_json_save(ry_path_in(command->directory, RY_SUMMARY_FILE).text, summary, &error);

    fprintf(stderr, "Wrote %s in %.1f s: ", ry_path_in(command->directory, RY_SAMPLES_FILE).text,
            seconds);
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

    return ry_report_job_refusal("rollout", command->directory, code, &shown);
}

static int run(const struct ry_rollout_command *command)
{
    const struct ry_job_site *site = command->url ? &ry_remote_site : &ry_local_site;
    double started = ry_now();
    struct ry_error error;
    void *state = NULL;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    enum ry_code code = ry_check_job_directory(command->directory, command->url, outputs, &error)
                            ? site->open(command, &state, &error)
                            : RY_FAILED_PRECONDITION;

    ry_catch_interrupts();
    json_t *status = code ? NULL : ry_follow_job(site->status, state, ry_describe_job, &error);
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
