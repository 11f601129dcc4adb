/* rollyard check: one verdict, explained. */
#include "clients/cli/cli.h"
#include "clients/cli/facility_flags.h"
#include "common/json/json_write.h"
#include "common/os/input.h"
#include "common/rows/batch.h"

static void print_help(void)
{
    fputs("Usage: rollyard check GOLD RESPONSE [--scorer NAME] [--option KEY=VALUE]...\n\n"
          "Grades one response, and shows what was extracted, how both sides were read, and why\n"
          "the verdict fell as it did. A RESPONSE of - is read from standard input. The exit\n"
          "status is 0 for any verdict.\n\n",
          stdout);
    ry_facility_flags_print();
    ry_print_scorers(stdout);
    fputs("\nExamples:\n"
          "  rollyard check '\\frac{1}{2}' 'So the answer is $\\boxed{0.5}$.'\n"
          "  rollyard check --scorer math-lenient 18 'She has 18 eggs left.'\n",
          stdout);
}

static int explain(struct ry_verifier *verifier, bool is_math, const char *gold,
                   struct ry_str response)
{
    struct ry_str golds[] = {ry_str_of(gold)};
    struct ry_row row = {.response = response, .golds = golds, .gold_count = 1};
    struct ry_arena arena = {0};
    struct ry_buffer lines = {0};
    struct ry_buffer verdict = {0};
    struct ry_result result = ry_verifier_score(verifier, &row, &arena, &lines);

    ry_buffer_format(&verdict, "%s, reward ", ry_status_name(result.status));
    ry_json_write_real(&verdict, result.reward);
    if (result.extracted.data && !ry_str_has_at(ry_buffer_text(&lines), 0, "extracted"))
        ry_explain(&lines, "extracted", result.extracted);
    if (result.parts.size)
        ry_explain(&lines, "parts", result.parts);
    if (result.extras.size)
        ry_explain(&lines, "extras", result.extras);
    ry_explain(&lines, "verdict", ry_buffer_text(&verdict));
    ry_explain(&lines, "reason", ry_str_of(result.reason));
    if (result.status == RY_NO_ANSWER && is_math)
        ry_explain(&lines, "note",
                   RY_STR("an answer counts in \\boxed{...} or after \"the answer is\"; "
                          "the scorer math-lenient also takes a bare value"));
    fwrite(lines.data, 1, lines.size, stdout);
    ry_buffer_free(&lines);
    ry_buffer_free(&verdict);
    ry_arena_free(&arena);
    return result.status == RY_ERROR ? RY_EXIT_FAILED : RY_EXIT_OK;
}

static int check(const struct ry_verifier_config *config, const char *gold, const char *response)
{
    struct ry_error error;
    struct ry_verifier *verifier = ry_verifier_new(config, &error);

    if (!verifier || !ry_verifier_uses_options(verifier, 0, &error)) {
        ry_verifier_free(verifier);
        return ry_report_usage("check", &error);
    }
    struct ry_buffer piped = {0};
    bool is_piped = strcmp(response, "-") == 0;
    int status = is_piped && !ry_input_read_file("-", RY_MAX_ROW_SIZE, &piped, &error)
                     ? ry_report_failure(&error)
                     : explain(verifier, !config->scorer || strcmp(config->scorer, "math") == 0,
                               gold, is_piped ? ry_buffer_text(&piped) : ry_str_of(response));

    ry_buffer_free(&piped);
    ry_verifier_free(verifier);
    return status;
}

int ry_command_check(int count, char **arguments)
{
    struct ry_verifier_config config = {0};
    struct ry_argument_list options = {0};
    struct ry_facility_flags facility_flags = {0};
    struct ry_flag flags[3 + RY_FACILITY_SETTING_COUNT] = {
        {"--scorer", .value = &config.scorer},
        {"--option", .list = &options},
    };
    struct ry_error error;
    int status;

    ry_facility_flags_add(&facility_flags, flags);
    struct ry_arguments given = ry_read_command_line("check", count, arguments, flags, print_help);

    if (given.operands.count != 2) {
        ry_fail(&error, "check needs two arguments, GOLD and RESPONSE, each in single quotes");
        return ry_report_usage("check", &error);
    }
    if (!ry_facility_flags_read(&facility_flags, NULL, &error)) {
        status = ry_report_usage("check", &error);
    } else if (!ry_facility_flags_start(&facility_flags, 1, "check", count, arguments, &error)) {
        status = ry_report_failure(&error);
    } else {
        config.options = (struct ry_options){options.items, options.count};
        config.facilities = facility_flags.facilities;
        status = check(&config, given.operands.items[0], given.operands.items[1]);
    }
    ry_facility_flags_free(&facility_flags);
    return status;
}
