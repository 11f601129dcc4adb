/* rollyard selfplay and rollyard arena: networks in, games out. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/report.h"
#include "clients/cli/cluster/table.h"
#include "common/os/files.h"
#include "rollout-manager/selfplay/run/outputs.h"
#include "rollout-manager/selfplay/store/game_store.h"

static void print_summary(const json_t *summary)
{
    ry_print_selfplay_summary(stdout, summary);
    if (json_object_get(summary, "elo"))
        ry_print_match_result(summary);
}

static int report(const struct ry_job_command *job, const json_t *summary, double seconds)
{
    const struct ry_selfplay_command *command = ry_selfplay_command_of(job);

    if (job->is_temporary)
        fprintf(stderr, "Played in %.1f s: ", seconds);
    else
        fprintf(stderr, "Finished %s in %.1f s: ", job->directory, seconds);
    ry_print_selfplay_summary(stderr, summary);
    if (command->is_match)
        ry_warn_of_repeats(summary);
    if (command->prints_json)
        ry_print_json(summary, 0);
    else if (command->is_match)
        ry_print_match_result(summary);
    return RY_EXIT_OK;
}

static void advise(const json_t *status)
{
    const char *problem = ry_text_at(status, "problem");
    double games = ry_number_at(status, "games");

    if (!*problem || (games > 0 && !strstr(problem, RY_LOST_GAMES_ADVICE)))
        fprintf(stderr,
                "The %.0f finished games are kept, and the same command goes on from there%s.\n",
                games, *problem ? " once that is put right" : "");
}

static const struct ry_job_type selfplay_type = {
    .noun = "self-play",
    .managing_command = "selfplays",
    .route = "/v1/selfplay",
    .list_key = "jobs",
    .results = ry_selfplay_outputs,
    .local_backend = &ry_local_selfplay,
    .remote_backend = &ry_remote_selfplay,
    .is_option = ry_is_selfplay_option,
    .describe = ry_describe_selfplay,
    .print_summary = print_summary,
    .report = report,
    .advise = advise,
};

static int describe_shapes(const struct ry_selfplay_command *command)
{
    struct ry_error error;
    const struct ry_game *game = ry_game_find(ry_text_at(command->settings, "game"), &error);

    if (!game)
        return ry_report_job_refusal(&command->job, RY_INVALID_ARGUMENT, &error);
    printf("{\"input\": [%u, %u, %u], \"policy\": %u}\n", game->planes, game->height, game->width,
           game->policy_size);
    return RY_EXIT_OK;
}

static int run_without_directory(struct ry_selfplay_command command)
{
    struct ry_path directory;
    struct ry_error error;

    if (!ry_make_temporary_directory(&directory, &error))
        return ry_report_failure(&error);
    command.job.directory = directory.text;
    command.job.is_temporary = true;
    int exit_status = ry_run_job_command(&command.job);

    return ry_remove_tree(directory.text, &error) ? exit_status : ry_report_failure(&error);
}

static int run_command(const char *name, bool is_match, int count, char **arguments)
{
    struct ry_job_identity identity = {0};
    struct ry_selfplay_command command = {
        {&selfplay_type, .name = name}, is_match, .identity = &identity};
    struct ry_error error;
    enum ry_code code;
    int status = RY_EXIT_OK;

    if (!ry_selfplay_command_read(count, arguments, &command, &error))
        status = ry_report_job_refusal(&command.job, RY_INVALID_ARGUMENT, &error);
    else if (command.wants_help)
        ry_selfplay_print_help(&command);
    else if (command.wants_shapes)
        status = describe_shapes(&command);
    else if ((code = ry_job_identity_make(command.settings, NULL, &identity, &error)))
        status = ry_report_job_refusal(&command.job, code, &error);
    else
        status = command.job.directory ? ry_run_job_command(&command.job)
                                       : run_without_directory(command);
    ry_job_identity_free(&identity);
    json_decref(command.settings);
    return status;
}

int ry_command_selfplay(int count, char **arguments)
{
    return run_command("selfplay", false, count, arguments);
}

int ry_command_arena(int count, char **arguments)
{
    return run_command("arena", true, count, arguments);
}

int ry_command_selfplays(int count, char **arguments)
{
    return ry_manage_jobs(&selfplay_type, count, arguments);
}
