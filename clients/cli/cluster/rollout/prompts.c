/* The files of prompts. Faults of usage are found before anything is written, so that the command
 * can be corrected and run again. */
#include "clients/cli/cluster/jobs/remote_job.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/unused_options.h"
#include "common/os/files.h"
#include "reward-verifier/core/missing_gold.h"
#include "rollout-manager/jobs/job_file.h"

static bool check_scorer(const struct ry_verifier_config *config, struct ry_error *error)
{
    struct ry_verifier *trial = ry_verifier_new(config, error);
    bool is_valid = trial != NULL;

    ry_verifier_free(trial);
    return is_valid;
}

static enum ry_code open_prompts(const struct ry_rollout_command *command,
                                 const struct ry_verifier_config *config, struct ry_reader **reader,
                                 struct ry_error *error)
{
    if (!command->job.url && !check_scorer(config, error))
        return RY_INVALID_ARGUMENT;
    if (!(*reader = ry_row_file_open(command->prompts, error)))
        return RY_INTERNAL;

    /* A job that has begun can go on only with the options that it has. */
    if (ry_directory_has(command->job.directory, RY_JOURNAL_FILE) ||
        ry_directory_has(command->job.directory, RY_REMOTE_MARK))
        return RY_OK;
    enum ry_option_use use = ry_check_option_use(config, *reader, command->job.url, error);

    if (use == RY_OPTION_UNUSED)
        return RY_INVALID_ARGUMENT;
    return use == RY_ROWS_UNREADABLE ? RY_INTERNAL : RY_OK;
}

/* Its options are in `arena`, and NULL if memory ran out. */
static struct ry_verifier_config config_of(const struct ry_rollout_command *command,
                                           struct ry_arena *arena)
{
    const struct ry_rollout_settings *settings = &command->settings;
    struct ry_options options = {ry_rollout_settings_options(settings, arena),
                                 json_object_size(settings->options)};

    return (struct ry_verifier_config){settings->scorer, options,
                                       command->facility_flags.facilities};
}

enum ry_code ry_rollout_open_prompts(const struct ry_rollout_command *command,
                                     struct ry_reader **reader, struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_verifier_config config = config_of(command, &arena);
    enum ry_code code = config.options.items ? open_prompts(command, &config, reader, error)
                                             : ry_refuse(error, RY_INTERNAL, "out of memory");

    ry_arena_free(&arena);
    return code;
}

struct ry_verifier *ry_rollout_open_verifier(const struct ry_rollout_command *command,
                                             struct ry_arena *arena, struct ry_error *error)
{
    struct ry_verifier_config config = config_of(command, arena);

    if (config.options.items)
        return ry_verifier_new(&config, error);
    ry_fail(error, "out of memory");
    return NULL;
}

void ry_rollout_check_prompt(struct ry_verifier *verifier, const struct ry_batch *batch,
                             size_t index, struct ry_buffer *problem)
{
    struct ry_arena arena = {0};
    struct ry_row row;
    struct ry_error ignored;
    struct ry_result result;

    if (ry_batch_row(batch, index, NULL, &arena, &row, &ignored) &&
        (row.options.size || ry_golds_are_missing(row.golds, row.gold_count))) {
        /* The response starts with the prompt, as the option strip_prompt needs. */
        row.prompt = RY_STR("\"x\"");
        row.response = RY_STR("x");
        if (ry_verifier_try(verifier, &row, ~ry_lane_bit(RY_LANE_QUICK), &arena, &result) ==
                RY_LANE_QUICK &&
            result.status == RY_ERROR) {
            ry_batch_write_place(problem, batch, index);
            ry_buffer_format(problem, ": %s", result.reason);
        }
    }
    problem->failed |= arena.failed;
    ry_arena_free(&arena);
}
