/* rollyard rollout: prompts in, scored samples out. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/report.h"
#include "clients/cli/cluster/table.h"
#include "common/json/json_dump.h"
#include "common/os/files.h"
#include "common/os/host.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/rollouts.h"

static void print_summary(const json_t *summary)
{
    ry_print_rollout_summary(stdout, summary);
}

static int report(const struct ry_job_command *job, const json_t *summary, double seconds)
{
    struct ry_error error;
    bool is_saved = ry_json_save(ry_path_in(job->directory, RY_SUMMARY_FILE).text, summary, &error);

    fprintf(stderr, "Wrote %s in %.1f s: ", ry_path_in(job->directory, RY_SAMPLES_FILE).text,
            seconds);
    ry_print_rollout_summary(stderr, summary);
    if (!is_saved)
        return ry_report_failure(&error);
    if (!json_is_object(json_object_get(summary, "first_error")))
        return RY_EXIT_OK;
    fprintf(stderr,
            "Where an engine%s was at fault, add --retry-errors to generate those samples again.\n",
            ry_rollout_command_of(job)->settings.has_agent ? ", an agent or a tool" : "");
    return RY_EXIT_FAILED;
}

static void advise(const json_t *status)
{
    (void)status;
    fputs("What was finished is kept, and the same command goes on from there.\n", stderr);
}

static const char *const results[] = {RY_SAMPLES_FILE, RY_SUMMARY_FILE, NULL};

static const struct ry_job_type rollout_type = {
    .noun = "rollout",
    .managing_command = "rollouts",
    .route = "/v1/rollouts",
    .list_key = "rollouts",
    .results = results,
    .local_backend = &ry_local_rollout,
    .remote_backend = &ry_remote_rollout,
    .is_option = ry_is_rollout_option,
    .describe = ry_describe_rollout,
    .print_summary = print_summary,
    .report = report,
    .advise = advise,
};

int ry_command_rollouts(int count, char **arguments)
{
    return ry_manage_jobs(&rollout_type, count, arguments);
}

int ry_command_rollout(int count, char **arguments)
{
    struct ry_row_file prompts = {0};
    struct ry_rollout_command command = {{&rollout_type, .name = "rollout"}, .prompts = &prompts};
    struct ry_error error;
    int status = RY_EXIT_OK;

    if (!ry_rollout_command_read(count, arguments, &command, &error))
        status = ry_report_job_refusal(&command.job, RY_INVALID_ARGUMENT, &error);
    else if (command.wants_help)
        ry_rollout_print_help();
    else if (!command.job.url &&
             !ry_facility_flags_start(&command.facility_flags, ry_host_usable_cpus(), "rollout",
                                      count, arguments, &error))
        status = ry_report_failure(&error);
    else
        status = ry_run_job_command(&command.job);
    ry_rollout_command_free(&command);
    ry_row_file_free(&prompts);
    return status;
}
