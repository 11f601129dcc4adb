/* The command line of `rollyard rollout`. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/engine_flags.h"
#include "clients/cli/cluster/jobs/setting_flags.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/output_name.h"
#include "clients/cli/row_file.h"
#include "common/base/values.h"
#include "common/os/files.h"

enum { OTHER_FLAGS = 20 };

bool ry_is_rollout_option(struct ry_str key)
{
    return ry_setting_table_has(&ry_rollout_setting_table, key) || ry_is_engine_option(key);
}

void ry_rollout_print_help(void)
{
    fputs("Usage: rollyard rollout PROMPTS --engine URL [--engine URL]... -n SAMPLES -o DIR "
          "[FLAG]...\n\n"
          "Samples responses to every prompt, scores them, and writes DIR/samples.jsonl with "
          "rewards and\n"
          "advantages. PROMPTS is JSON Lines, JSON or CSV, or - for standard input; a row needs a "
          "prompt (a\n"
          "text, chat messages or token ids) and a ground_truth. After any interruption the same "
          "command\n"
          "goes on where it was. A flag with ... may be repeated.\n\n"
          "  -o, --output DIR          the job's directory\n"
          "  --engine URL...           vLLM, SGLang, llama.cpp or any OpenAI-compatible "
          "server\n" RY_ENGINE_FLAGS_HELP
          "  --url URL                 run on a manager; without --engine, on its whole pool\n"
          "  --sft FILE                also write the correct samples as chats\n"
          "  --retry-errors            generate again the samples that ended as errors\n"
          "  --encoding NAME           of PROMPTS, if it is not UTF-8 and has no BOM\n"
          "  --prompt-column NAME      likewise --gold-column, --id-column, --scorer-column and\n"
          "                            --options-column\n\n",
          stdout);
    for (size_t i = 0; i < ry_rollout_setting_table.count; i++)
        if (ry_rollout_setting_table.rows[i].help)
            ry_print_job_setting(&ry_rollout_setting_table.rows[i]);
    putchar('\n');
    ry_facility_flags_print();
    fputs("Examples:\n"
          "  rollyard rollout gsm8k.jsonl --engine http://localhost:8000 -n 8 -o out --sft "
          "sft.jsonl\n"
          "  rollyard rollout train.jsonl --engine gpu1:8000 --engine gpu2:8000 -n 16 -o step \\\n"
          "      --groups 64 --over-sample 96 --drop-equal --max-tokens 8192 --overlong-buffer "
          "2048\n",
          stdout);
}

static bool read_settings(const struct ry_setting_flags *given,
                          const struct ry_engine_flags *engine_flags,
                          struct ry_rollout_command *command, struct ry_error *error)
{
    json_t *settings = ry_setting_flags_json(given, error);
    bool is_read = settings && ry_rollout_settings_read(settings, &command->settings, error);
    const json_t *urls = json_object_get(settings, "engines");

    command->engines = json_array();
    for (size_t i = 0; is_read && i < json_array_size(urls); i++)
        is_read =
            json_array_append_new(command->engines,
                                  ry_describe_engine(json_string_value(json_array_get(urls, i)),
                                                     engine_flags, error)) == 0;
    json_decref(settings);
    return is_read;
}

static bool check_operands(const struct ry_arguments *rest, struct ry_rollout_command *command,
                           struct ry_error *error)
{
    for (size_t i = 0; i < rest->operands.count; i++)
        if (rest->operands.items[i][0] == '-' && rest->operands.items[i][1])
            return ry_fail(error, "unknown flag %s", rest->operands.items[i]);
    if (rest->operands.count > 1)
        return ry_fail(error,
                       "rollout takes one file of PROMPTS, but got \"%s\" and \"%s\"; a switch is "
                       "turned off as in --logprobs=false",
                       rest->operands.items[0], rest->operands.items[1]);
    if (rest->operands.count != 1)
        return ry_fail(error, "rollout needs one file of PROMPTS, or - for standard input");
    command->prompts = rest->operands.items[0];
    if (!command->job.directory || !*command->job.directory ||
        strcmp(command->job.directory, "-") == 0)
        return ry_fail(error, "rollout needs -o DIR, a directory for the job");
    if (ry_names_another_format(command->job.directory))
        return ry_fail(error, "-o is a directory, which gets samples.jsonl, and not a %s file",
                       strrchr(command->job.directory, '.'));
    if (command->sft_path && ry_is_same_file(command->prompts, command->sft_path))
        return ry_fail(error, "--sft is the file of prompts, which would be lost");
    return ry_check_output_name("--sft", command->sft_path, error) &&
           ry_check_encoding(command->reader.encoding, error);
}

static bool read_flags(int count, char **arguments, struct ry_setting_flags *given,
                       struct ry_rollout_command *command, struct ry_error *error)
{
    const char **columns = command->reader.names.of;
    const char *retry = NULL;
    struct ry_engine_flags engine_flags = {0};
    struct ry_flag flags[RY_MOST_JOB_SETTINGS + OTHER_FLAGS + RY_FACILITY_SETTING_COUNT] = {
        {"--output", "-o", .value = &command->job.directory},
        {"--url", .value = &command->job.url},
        {"--sft", .value = &command->sft_path},
        {"--retry-errors", .value = &retry, .is_switch = true},
        {"--encoding", .value = &command->reader.encoding},
        {"--prompt-column", .value = &columns[RY_FIELD_PROMPT]},
        {"--gold-column", .value = &columns[RY_FIELD_GOLD]},
        {"--id-column", .value = &columns[RY_FIELD_ID]},
        {"--scorer-column", .value = &columns[RY_FIELD_SCORER]},
        {"--options-column", .value = &columns[RY_FIELD_OPTIONS]},
    };
    struct ry_arguments rest;

    ry_engine_flags_add(flags, &engine_flags);
    ry_setting_flags_add(given, flags);
    ry_facility_flags_add(&command->facility_flags, flags);
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    return (command->wants_help = rest.wants_help) ||
           (check_operands(&rest, command, error) &&
            ry_facility_flags_read(&command->facility_flags, command->job.url, error) &&
            read_settings(given, &engine_flags, command, error) &&
            (!retry || ry_read_switch(retry, &command->retries_errors) ||
             ry_fail(error, "--retry-errors takes no value")) &&
            (command->job.url || command->settings.engines ||
             ry_fail(error, "rollout needs --engine URL, an inference server")));
}

bool ry_rollout_command_read(int count, char **arguments, struct ry_rollout_command *command,
                             struct ry_error *error)
{
    struct ry_setting_flags given = {.table = &ry_rollout_setting_table};

    command->reader.names.needs = RY_NEEDS_PROMPTS;
    return read_flags(count, arguments, &given, command, error);
}

void ry_rollout_command_free(struct ry_rollout_command *command)
{
    ry_rollout_settings_free(&command->settings);
    json_decref(command->engines);
    ry_facility_flags_free(&command->facility_flags);
}
