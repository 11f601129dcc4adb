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

struct ry_error ry_with_flags(const char *message, bool (*is_option)(struct ry_str key))
{
    struct ry_str text = ry_str_of(message);
    struct ry_buffer words = {0};
    struct ry_buffer printable = {0};
    struct ry_error result;

    for (size_t at = 0; at < text.size; at++) {
        struct ry_str key = text.data[at] == '`'
                                ? ry_str_slice(text, at + 1, ry_str_find(text, at + 1, "`"))
                                : RY_STR("");

        if (!is_option(key)) {
            ry_buffer_append_char(&words, text.data[at]);
            continue;
        }
        ry_buffer_append(&words, key.size == 1 ? RY_STR("-") : RY_STR("--"));
        for (size_t i = 0; i < key.size; i++)
            ry_buffer_append_char(&words, (char)(key.data[i] == '_' ? '-' : key.data[i]));
        at += key.size + 1;
    }
    ry_buffer_append_printable(&printable, ry_buffer_text(&words));
    ry_fail(&result, "%.*s", RY_STR_ARG(ry_buffer_text(&printable)));
    ry_buffer_free(&words);
    ry_buffer_free(&printable);
    return result;
}

static void print_options(FILE *out, const struct ry_option *option)
{
    for (; option && option->key; option++) {
        fprintf(out, "    %-25s%s", ry_option_form(option).text, option->help);
        fprintf(out, option->fallback ? " (default %s)\n" : "\n", option->fallback);
    }
}

void ry_print_scorers(FILE *out)
{
    fputs("Scorers, and their options:\n", out);
    for (size_t i = 0; i < ry_scorer_count; i++) {
        const struct ry_scorer *scorer = ry_scorers[i];
        struct ry_buffer name = {0};

        if (!scorer->summary)
            continue;
        ry_scorer_write_name(&name, i);
        fprintf(out, "  %-27.*s%s\n", RY_STR_ARG(ry_buffer_text(&name)), scorer->summary);
        ry_buffer_free(&name);
        if (i + 1 == ry_scorer_count || ry_scorers[i + 1]->options != scorer->options)
            print_options(out, scorer->options);
    }
    fputs("  With a function of --rewards:\n", out);
    print_options(out, ry_reward_function_options);
    fputs("  With any scorer:\n", out);
    print_options(out, ry_general_option_table);
}
