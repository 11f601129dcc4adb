/* The messages that every command has. */
#include "clients/cli/cli.h"

int ry_report_failure(const struct ry_error *error)
{
    fprintf(stderr, "rollyard: %s\n", error->message);
    return RY_EXIT_FAILED;
}

int ry_report_usage(const char *command, const struct ry_error *error)
{
    ry_report_failure(error);
    fprintf(stderr, "See `rollyard%s%s --help`.\n", command ? " " : "", command ? command : "");
    return RY_EXIT_USAGE;
}

void ry_print_scorers(FILE *out)
{
    fputs("Scorers, and their options:\n", out);
    for (size_t i = 0; i < ry_scorer_count; i++) {
        const struct ry_scorer *scorer = ry_scorers[i];

        fprintf(out, "  %-24s%s\n", scorer->name, scorer->summary);
        if (i + 1 < ry_scorer_count && ry_scorers[i + 1]->options == scorer->options)
            continue;
        for (const struct ry_option_help *option = scorer->options; option->form; option++)
            fprintf(out, "    %-22s%s\n", option->form, option->meaning);
    }
}
