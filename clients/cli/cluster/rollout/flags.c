/* The command line of `rollyard rollout`. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/engine_flags.h"
#include "clients/cli/cluster/rollout/job.h"
#include "common/files.h"
#include "common/values.h"

#include <stdlib.h>

enum { MOST_SETTINGS = 40, OTHER_FLAGS = 16, LONGEST_FLAG = 32 };

struct given_setting {
    char flag[LONGEST_FLAG];
    const char *value;
    struct ry_argument_list list;
};

static void name_flag(const struct ry_rollout_setting *setting, char flag[LONGEST_FLAG])
{
    bool is_plural = strcmp(setting->key, "options") == 0 || strcmp(setting->key, "engines") == 0;

    snprintf(flag, LONGEST_FLAG, "--%.*s", (int)strlen(setting->key) - is_plural, setting->key);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
}

bool ry_is_rollout_option(struct ry_str key)
{
    for (size_t i = 0; i < ry_rollout_setting_count; i++)
        if (ry_str_is(key, ry_rollout_setting_table[i].key))
            return true;
    return ry_is_engine_option(key);
}

static void print_setting(const struct ry_rollout_setting *setting)
{
    static const char *const placeholders[] = {
        [RY_SETTING_COUNT] = "N",      [RY_SETTING_WHOLE] = "N",
        [RY_SETTING_NUMBER] = "X",     [RY_SETTING_TIME] = "TIME",
        [RY_SETTING_SWITCH] = "",      [RY_SETTING_TEXT] = "TEXT",
        [RY_SETTING_LIST] = "TEXT...", [RY_SETTING_OBJECT] = "KEY=VALUE..."};
    bool shows_default = setting->fallback && setting->type != RY_SETTING_SWITCH;
    char flag[LONGEST_FLAG];

    name_flag(setting, flag);
    const char *shown = flag + (strlen(setting->key) == 1);

    printf("  %s %-*s%s", shown, 25 - (int)strlen(shown), placeholders[setting->type],
           setting->help);
    printf(shows_default ? " (%s)\n" : "\n%.0s", shows_default ? setting->fallback : "");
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
          "  --prompt-column NAME      likewise --gold-column, --id-column and --scorer-column\n\n",
          stdout);
    for (size_t i = 0; i < ry_rollout_setting_count; i++)
        if (ry_rollout_setting_table[i].help)
            print_setting(&ry_rollout_setting_table[i]);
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

/* A value is JSON where it can be read so, except for a scorer, whose options are text. */
static bool add_member(json_t *object, const struct ry_rollout_setting *setting, const char *flag,
                       const char *item, struct ry_error *error)
{
    const char *equals = strchr(item, '=');

    if (!equals || equals == item)
        return ry_fail(error, "%s takes KEY=VALUE, not \"%s\"", flag, item);
    json_t *value =
        strcmp(setting->key, "options") == 0 ? NULL : json_loads(equals + 1, JSON_DECODE_ANY, NULL);

    return json_object_setn_new(object, item, (size_t)(equals - item),
                                value ? value : json_string(equals + 1)) == 0 ||
           ry_fail(error, "%s is not UTF-8", flag);
}

static bool add_setting(json_t *settings, const struct ry_rollout_setting *setting,
                        const struct given_setting *given, struct ry_error *error)
{
    bool is_object = setting->type == RY_SETTING_OBJECT;

    if (!given->value && !given->list.count)
        return true;
    json_t *value = given->value ? json_string(given->value)
                    : is_object  ? json_object()
                                 : json_array();
    bool is_added = json_object_set_new(settings, setting->key, value) == 0;

    ry_fail(error, "%s is not UTF-8", given->flag);
    for (size_t i = 0; is_added && i < given->list.count; i++)
        is_added = is_object ? add_member(value, setting, given->flag, given->list.items[i], error)
                             : json_array_append_new(value, json_string(given->list.items[i])) == 0;
    return is_added;
}

static bool read_settings(const struct given_setting *given,
                          const struct ry_engine_flags *engine_flags,
                          struct ry_rollout_command *command, struct ry_error *error)
{
    json_t *settings = json_object();
    bool is_read = true;

    for (size_t i = 0; is_read && i < ry_rollout_setting_count; i++)
        is_read = add_setting(settings, &ry_rollout_setting_table[i], &given[i], error);
    is_read = is_read && ry_rollout_settings_read(settings, &command->settings, error);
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
    if (!command->directory || !*command->directory || strcmp(command->directory, "-") == 0)
        return ry_fail(error, "rollout needs -o DIR, a directory for the job");
    return !command->sft_path || !ry_is_same_file(command->prompts, command->sft_path) ||
           ry_fail(error, "--sft is the file of prompts, which would be lost");
}

static bool read_flags(int count, char **arguments, struct given_setting *given,
                       struct ry_rollout_command *command, struct ry_error *error)
{
    const char **columns = command->reader.names.of;
    const char *retry = NULL;
    struct ry_engine_flags engine_flags = {0};
    struct ry_flag flags[MOST_SETTINGS + OTHER_FLAGS + RY_FACILITY_SETTING_COUNT] = {
        {"--output", "-o", .value = &command->directory},
        {"--url", .value = &command->url},
        {"--sft", .value = &command->sft_path},
        {"--retry-errors", .value = &retry, .is_switch = true},
        {"--prompt-column", .value = &columns[RY_FIELD_PROMPT]},
        {"--gold-column", .value = &columns[RY_FIELD_GOLD]},
        {"--id-column", .value = &columns[RY_FIELD_ID]},
        {"--scorer-column", .value = &columns[RY_FIELD_SCORER]},
    };
    struct ry_flag *next = ry_engine_flags_add(flags, &engine_flags);
    struct ry_arguments rest;

    for (size_t i = 0; i < ry_rollout_setting_count; i++) {
        enum ry_setting_type type = ry_rollout_setting_table[i].type;
        bool is_repeated = type == RY_SETTING_LIST || type == RY_SETTING_OBJECT;

        name_flag(&ry_rollout_setting_table[i], given[i].flag);
        *next++ = (struct ry_flag){given[i].flag, strcmp(given[i].flag, "--n") == 0 ? "-n" : NULL,
                                   is_repeated ? NULL : &given[i].value,
                                   is_repeated ? &given[i].list : NULL, type == RY_SETTING_SWITCH};
    }
    ry_facility_flags_add(&command->facility_flags, flags);
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    return (command->wants_help = rest.wants_help) ||
           (check_operands(&rest, command, error) &&
            ry_facility_flags_read(&command->facility_flags, command->url, error) &&
            read_settings(given, &engine_flags, command, error) &&
            (!retry || ry_read_switch(retry, &command->retries_errors) ||
             ry_fail(error, "--retry-errors takes no value")) &&
            (command->url || command->settings.engines ||
             ry_fail(error, "rollout needs --engine URL, an inference server")));
}

bool ry_rollout_command_read(int count, char **arguments, struct ry_rollout_command *command,
                             struct ry_error *error)
{
    struct given_setting *given = ry_allocate(ry_rollout_setting_count * sizeof *given, error);

    *command = (struct ry_rollout_command){.reader.names.needs = RY_NEEDS_PROMPTS};
    bool is_read = given && read_flags(count, arguments, given, command, error);

    free(given);
    return is_read;
}

void ry_rollout_command_free(struct ry_rollout_command *command)
{
    ry_rollout_settings_free(&command->settings);
    json_decref(command->engines);
    ry_facility_flags_free(&command->facility_flags);
}
