/* rollyard prompts: a data set as a rollout reads it. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/rollout/prompt_rows.h"

static void print_help(void)
{
    fputs("Usage: rollyard prompts PROMPTS... [FLAG]...\n\n"
          "Prints the rows of PROMPTS as `rollyard rollout` reads them: JSON Lines that a manager\n"
          "takes as a job's prompts. A row that cannot be used has its cause in \"unusable\". The\n"
          "exit status is 0 however many there are.\n\n" RY_PROMPT_FLAGS_HELP
          "  --for-episodes            as for a job with an agent, whose rows need no "
          "gold\n\n"
          "Examples:\n"
          "  rollyard prompts shards/ --gold-column meta.answer > prompts.jsonl\n",
          stdout);
}

static int print_rows(struct ry_row_file *prompts)
{
    struct ry_error error;
    struct ry_prompt_rows rows = {.reader = ry_row_file_open(prompts, &error)};
    bool is_read = rows.reader != NULL;

    /* A failure to write is reported by main. */
    while (is_read && (is_read = ry_prompt_rows_next(&rows, &error)) && rows.json.size &&
           !ferror(stdout)) {
        fwrite(rows.json.data, 1, rows.json.size, stdout);
        putchar('\n');
    }
    ry_prompt_rows_close(&rows);
    return is_read ? RY_EXIT_OK : ry_report_failure(&error);
}

int ry_command_prompts(int count, char **arguments)
{
    struct ry_row_file prompts = {0};
    bool is_for_episodes = false;
    struct ry_flag flags[RY_PROMPT_FLAG_COUNT + 2] = {
        {"--for-episodes", .is_on = &is_for_episodes}};
    struct ry_error error;

    ry_prompt_flags_add(flags, &prompts);
    ry_read_command_line("prompts", count, arguments, flags, print_help);
    if (is_for_episodes)
        prompts.reader.names.needs = RY_NEEDS_ONLY_PROMPTS;
    bool is_read = ry_row_file_check_usage("prompts", "PROMPTS", &prompts, &error) &&
                   ry_row_file_check_output(&prompts, "-", &error);
    int status = is_read ? print_rows(&prompts) : ry_report_usage("prompts", &error);

    ry_row_file_free(&prompts);
    return status;
}
