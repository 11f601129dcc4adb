/* The command line of `rollyard rollout`. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/engine_flags.h"
#include "clients/cli/cluster/jobs/setting_flags.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/prompt_rows.h"
#include "clients/cli/output_name.h"
#include "common/base/values.h"

#include <unistd.h>

enum { OTHER_FLAGS = 20 + RY_AGENT_FLAG_COUNT };

bool ry_is_rollout_option(struct ry_str key)
{
    /* Columns have flags of their own. */
    return (ry_setting_table_has(&ry_rollout_setting_table, key) && !ry_str_is(key, "columns")) ||
           ry_is_engine_option(key);
}

void ry_rollout_print_help(void)
{
    fputs("Usage: rollyard rollout PROMPTS... --engine URL [--engine URL]... -n SAMPLES -o DIR "
          "[FLAG]...\n\n"
          "Samples responses to every prompt, scores them, and writes DIR/samples.jsonl with "
          "rewards and\n"
          "advantages. PROMPTS are files of JSON Lines, JSON or CSV, a directory of shards, or - "
          "for\n"
          "standard input; a row needs a prompt (a text, chat messages or token ids) and a "
          "ground_truth.\n"
          "After any interruption the same command goes on where it was. A flag with ... may be "
          "repeated.\n\n"
          "  -o, --output DIR          the job's directory\n"
          "  --engine URL...           vLLM, SGLang, llama.cpp or any OpenAI-compatible "
          "server\n" RY_ENGINE_FLAGS_HELP
          "  --url URL                 run on a manager; without --engine, on its whole pool\n"
          "  --sft FILE                also write the correct samples as chats\n"
          "  --retry-errors            generate again the samples that ended as "
          "errors\n" RY_AGENT_FLAGS_HELP RY_PROMPT_FLAGS_HELP "\n",
          stdout);
    for (size_t i = 0; i < ry_rollout_setting_table.count; i++)
        if (ry_rollout_setting_table.rows[i].help)
            ry_print_job_setting(&ry_rollout_setting_table.rows[i]);
    putchar('\n');
    ry_tool_flags_print();
    ry_facility_flags_print();
    fputs("Examples:\n"
          "  rollyard rollout gsm8k.jsonl --engine http://localhost:8000 -n 8 -o out --sft "
          "sft.jsonl\n"
          "  rollyard rollout train.jsonl --engine gpu1:8000 --engine gpu2:8000 -n 16 -o step \\\n"
          "      --groups 64 --over-sample 96 --drop-equal --max-tokens 8192 --overlong-buffer "
          "2048\n"
          "  rollyard rollout tasks.jsonl --engine localhost:8000 -n 8 -o out --agent 'python "
          "agent.py'\n",
          stdout);
}

static bool read_settings(const struct ry_setting_flags *given,
                          const struct ry_engine_flags *engine_flags,
                          struct ry_rollout_command *command, struct ry_error *error)
{
    json_t *settings = ry_setting_flags_json(given, error);
    bool is_read =
        settings &&
        (!command->agent.command || json_object_set_new(settings, "agent", json_true()) == 0 ||
         ry_fail(error, "out of memory")) &&
        ry_rollout_settings_read(settings, &command->settings, error);
    const json_t *urls = json_object_get(settings, "engines");

    if (is_read && ry_may_give_rewards(&command->settings))
        command->prompts->reader.names.needs = RY_NEEDS_ONLY_PROMPTS;
    command->engines = json_array();
    for (size_t i = 0; is_read && i < json_array_size(urls); i++)
        is_read =
            json_array_append_new(command->engines,
                                  ry_describe_engine(json_string_value(json_array_get(urls, i)),
                                                     engine_flags, error)) == 0;
    json_decref(settings);
    return is_read;
}

static bool check_operands(const struct ry_rollout_command *command, struct ry_error *error)
{
    const struct ry_operand_list *operands = &command->prompts->operands;
    bool is_on;

    for (const char **each = operands->items; each && each < operands->items + operands->count;
         each++)
        if (operands->count > 1 && ry_read_switch(*each, &is_on) && access(*each, F_OK) != 0)
            return ry_fail(error,
                           "there is no file \"%s\"; a switch is turned off as in --logprobs=false",
                           *each);
    if (!ry_row_file_check_usage("rollout", "PROMPTS", command->prompts, error))
        return false;
    if (!command->job.directory || !*command->job.directory ||
        strcmp(command->job.directory, "-") == 0)
        return ry_fail(error, "rollout needs -o DIR, a directory for the job");
    if (ry_names_another_format(command->job.directory))
        return ry_fail(error, "-o is a directory, which gets samples.jsonl, and not a %s file",
                       strrchr(command->job.directory, '.'));
    return ry_row_file_check_apart(command->prompts, "-o", command->job.directory, error) &&
           (!command->sft_path ||
            ry_row_file_check_apart(command->prompts, "--sft", command->sft_path, error)) &&
           ry_check_output_name("--sft", command->sft_path, error);
}

/* A manager generates only so far ahead of the steps that a trainer has read. */
static bool check_staleness(const struct ry_rollout_command *command, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = &command->settings;

    return !command->job.url || settings->max_staleness < 0 ||
           settings->steps <= settings->first_step + 1 ||
           ry_fail(error,
                   "with --url, `max_staleness` makes later steps wait for a trainer to read "
                   "the earlier ones, and this command has none; leave it out, or use "
                   "rollyard.Run in Python");
}

static bool read_flags(int count, char **arguments, struct ry_setting_flags *given,
                       struct ry_rollout_command *command, struct ry_error *error)
{
    const char *retry = NULL;
    struct ry_engine_flags engine_flags = {0};
    struct ry_flag flags[RY_MOST_JOB_SETTINGS + OTHER_FLAGS + RY_TOOL_SETTING_COUNT +
                         RY_FACILITY_SETTING_COUNT] = {
        {"--output", "-o", .value = &command->job.directory},
        {"--url", .value = &command->job.url},
        {"--sft", .value = &command->sft_path},
        {"--retry-errors", .value = &retry, .is_switch = true},
    };
    struct ry_arguments rest;

    ry_prompt_flags_add(flags, command->prompts);
    ry_engine_flags_add(flags, &engine_flags);
    ry_agent_flags_add(&command->agent, flags); /* First, to hide the setting's own --agent. */
    ry_setting_flags_add(given, flags);
    ry_tool_flags_add(&command->tool_flags, flags);
    ry_facility_flags_add(&command->facility_flags, flags);
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    return (command->wants_help = rest.wants_help) ||
           (ry_agent_flags_read(&command->agent, error) && check_operands(command, error) &&
            ry_facility_flags_read(&command->facility_flags, command->job.url, error) &&
            read_settings(given, &engine_flags, command, error) &&
            ry_tool_flags_read(&command->tool_flags, command->job.url, command->settings.tools,
                               error) &&
            check_staleness(command, error) &&
            (!retry || ry_read_switch(retry, &command->retries_errors) ||
             ry_fail(error, "--retry-errors takes no value")) &&
            (command->job.url || command->settings.engines ||
             ry_fail(error, "rollout needs --engine URL, an inference server")));
}

bool ry_rollout_command_read(int count, char **arguments, struct ry_rollout_command *command,
                             struct ry_error *error)
{
    struct ry_setting_flags given = {.table = &ry_rollout_setting_table};

    return read_flags(count, arguments, &given, command, error);
}

void ry_rollout_command_free(struct ry_rollout_command *command)
{
    ry_rollout_settings_free(&command->settings);
    json_decref(command->engines);
    ry_tool_flags_free(&command->tool_flags);
    ry_facility_flags_free(&command->facility_flags);
}
