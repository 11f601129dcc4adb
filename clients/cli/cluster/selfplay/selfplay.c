/* rollyard selfplay and rollyard arena: networks in, games out. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/report.h"
#include "clients/cli/cluster/table.h"
#include "common/clock.h"
#include "common/files.h"
#include "rollout-manager/selfplay/jobs/runner.h"
#include "rollout-manager/selfplay/store/game_store.h"
#include "rollout-manager/store/job_file.h"

#include <signal.h>

static const char *const outputs[] = {RY_SAMPLES_STORE, RY_GAMES_FILE, RY_SUMMARY_FILE, "shards",
                                      NULL};

static int refuse(const struct ry_selfplay_command *command, enum ry_code code,
                  const struct ry_error *error)
{
    struct ry_error shown = ry_with_flags(error->message, ry_is_selfplay_option);

    return ry_report_job_refusal(command->name, command->directory, code, &shown);
}

static int describe_shapes(const struct ry_selfplay_command *command)
{
    struct ry_error error;
    const struct ry_game *game = ry_game_find(ry_text_at(command->settings, "game"), &error);

    if (!game)
        return refuse(command, RY_INVALID_ARGUMENT, &error);
    printf("{\"input\": [%u, %u, %u], \"policy\": %u}\n", game->planes, game->height, game->width,
           game->policy_size);
    return RY_EXIT_OK;
}

/* Takes `summary`. */
static int report(const struct ry_selfplay_command *command, json_t *summary, double seconds)
{
    if (command->is_temporary)
        fprintf(stderr, "Played in %.1f s: ", seconds);
    else
        fprintf(stderr, "Finished %s in %.1f s: ", command->directory, seconds);
    ry_print_selfplay_summary(stderr, summary);
    if (command->is_match)
        ry_warn_of_repeats(summary);
    if (command->prints_json)
        ry_print_json(summary, 0);
    else if (command->is_match)
        ry_print_match_result(summary);
    json_decref(summary);
    return RY_EXIT_OK;
}

static int report_early_end(const struct ry_selfplay_command *command, const json_t *status,
                            bool was_interrupted)
{
    const char *problem = ry_text_at(status, "problem");
    struct ry_error error;

    ry_fail(&error, "%s",
            *problem          ? problem
            : was_interrupted ? "interrupted"
                              : "the job was cancelled");
    refuse(command, RY_INTERNAL, &error);
    if (command->is_temporary || strstr(problem, RY_LOST_GAMES_ADVICE))
        return RY_EXIT_FAILED;
    if (!*problem || ry_number_at(status, "games") > 0)
        fprintf(stderr,
                "The %.0f finished games are kept, and the same command goes on from there%s.\n",
                ry_number_at(status, "games"), *problem ? " once that is put right" : "");
    return RY_EXIT_FAILED;
}

static int see_through(const struct ry_selfplay_command *command,
                       const struct ry_selfplay_site *site, void *state, double started)
{
    struct ry_error error;
    json_t *status = ry_follow_job(site->status, state, ry_describe_selfplay, &error);
    bool was_interrupted = ry_job_goes_on(status);
    json_t *summary = NULL;

    if (was_interrupted) {
        json_decref(status);
        status = site->cancel(state, &error);
    }
    bool is_done = strcmp(ry_text_at(status, "state"), "done") == 0;
    int exit_status = !status || (is_done && !(summary = site->collect(state, &error)))
                          ? refuse(command, RY_INTERNAL, &error)
                      : is_done ? report(command, summary, ry_now() - started)
                                : report_early_end(command, status, was_interrupted);

    json_decref(status);
    return exit_status;
}

static int run_job(const struct ry_selfplay_command *command, struct ry_terms *terms)
{
    const struct ry_selfplay_site *site = command->url ? &ry_remote_selfplay : &ry_local_selfplay;
    double started = ry_now();
    struct ry_error error;
    void *state = NULL;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    ry_raise_file_limit();
    ry_catch_interrupts();
    enum ry_code code = ry_check_job_directory(command->directory, command->url, outputs, &error)
                            ? site->open(command, terms, &state, &error)
                            : RY_FAILED_PRECONDITION;
    int exit_status =
        code ? refuse(command, code, &error) : see_through(command, site, state, started);

    site->close(state);
    return exit_status;
}

static int run_without_directory(struct ry_selfplay_command command, struct ry_terms *terms)
{
    struct ry_path directory;
    struct ry_error error;

    if (!ry_make_temporary_directory(&directory, &error))
        return ry_report_failure(&error);
    command.directory = directory.text;
    command.is_temporary = true;
    int exit_status = run_job(&command, terms);

    return ry_remove_tree(directory.text, &error) ? exit_status : ry_report_failure(&error);
}

static int run_command(struct ry_selfplay_command command, int count, char **arguments)
{
    struct ry_terms terms = {0};
    struct ry_error error;
    enum ry_code code;
    int status = RY_EXIT_OK;

    if (!ry_selfplay_command_read(count, arguments, &command, &error))
        status = refuse(&command, RY_INVALID_ARGUMENT, &error);
    else if (command.wants_help)
        ry_selfplay_print_help(&command);
    else if (command.wants_shapes)
        status = describe_shapes(&command);
    else if ((code = ry_terms_make(command.settings, NULL, &terms, &error)))
        status = refuse(&command, code, &error);
    else
        status =
            command.directory ? run_job(&command, &terms) : run_without_directory(command, &terms);
    ry_terms_free(&terms);
    json_decref(command.settings);
    return status;
}

int ry_command_selfplay(int count, char **arguments)
{
    return run_command((struct ry_selfplay_command){.name = "selfplay"}, count, arguments);
}

int ry_command_arena(int count, char **arguments)
{
    return run_command((struct ry_selfplay_command){"arena", .is_match = true}, count, arguments);
}
