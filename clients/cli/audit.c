/* rollyard audit: the golds of a data set that no response, or only an exact copy, can match. */
#include "clients/cli/cli.h"
#include "clients/cli/row_file.h"
#include "common/json/json_write.h"
#include "reward-verifier/scorers/math/gold_audit.h"

#include <inttypes.h>
#include <unistd.h>

static const struct {
    const char *name;
    const char *meaning;
} kinds[RY_GOLD_FLAW_COUNT] = {
    [RY_GOLD_FINE] = {"fine", "can be compared by value"},
    [RY_GOLD_TEXT] = {"text", "matches only as text"},
    [RY_GOLD_PLACEHOLDER] = {"placeholder", "looks like a mark for a missing answer"},
    [RY_GOLD_EMPTY] = {"empty", "null, blank or NaN"},
    [RY_GOLD_TOO_LARGE] = {"too_large", "past a limit of the math scorers"},
    [RY_GOLD_UNREADABLE] = {"unreadable", "the row or its gold cannot be read"},
};

struct audit {
    uint64_t rows;
    uint64_t counts[RY_GOLD_FLAW_COUNT];
    struct ry_buffer line;
};

static void print_help(void)
{
    fputs(
        "Usage: rollyard audit FILE... [FLAG]...\n\n"
        "Lists the gold answers that the math scorers cannot compare by value. FILE is as for\n"
        "`rollyard score`, but needs no responses, so a data set of prompts will do. Findings are\n"
        "JSON Lines on standard output; a summary goes to standard error. The exit status is 0\n"
        "however many there are, and 1 if any row is unreadable.\n\n"
        "Kinds of finding:\n",
        stdout);
    for (enum ry_gold_flaw flaw = RY_GOLD_FINE + 1; flaw < RY_GOLD_FLAW_COUNT; flaw++)
        printf("  %-27s%s\n", kinds[flaw].name, kinds[flaw].meaning);
    putchar('\n');
    ry_row_file_print_flags(true);
    fputs("Examples:\n"
          "  rollyard audit train.jsonl > findings.jsonl\n"
          "  rollyard audit problems.csv --gold-column final --id-column number\n",
          stdout);
}

static bool holds_nothing(struct ry_json_value value)
{
    if (value.type != RY_JSON_ARRAY)
        return value.type == RY_JSON_NULL;
    RY_JSON_FOR_EACH (item, value.text)
        if (item.value.type != RY_JSON_NULL)
            return false;
    return true;
}

static struct ry_gold_finding examine(const struct ry_file_row *at)
{
    struct ry_json_value gold;

    if (!at->problem)
        return ry_audit_golds(&at->row, at->arena);

    /* The reader refuses a row whose gold is null, which is just what is looked for here. */
    bool is_empty = ry_file_row_gold(at, &gold) && holds_nothing(gold);

    return (struct ry_gold_finding){is_empty ? RY_GOLD_EMPTY : RY_GOLD_UNREADABLE, at->problem};
}

static bool audit_row(void *context, const struct ry_file_row *at, struct ry_error *error)
{
    struct audit *audit = context;
    struct ry_gold_finding finding = examine(at);

    audit->rows++;
    audit->counts[finding.flaw]++;
    if (finding.flaw == RY_GOLD_FINE)
        return true;
    ry_buffer_clear(&audit->line);
    ry_file_row_start_finding(at, kinds[finding.flaw].name, &audit->line);
    ry_json_put_text(&audit->line, "reason", finding.reason);
    ry_buffer_append(&audit->line, RY_STR("}\n"));
    if (audit->line.failed || at->arena->failed)
        return ry_fail(error, "out of memory");
    fwrite(audit->line.data, 1, audit->line.size, stdout);
    return true;
}

static void print_summary(const struct audit *audit)
{
    fprintf(stderr, "Audited %" PRIu64 " row%s\n", audit->rows, ry_plural(audit->rows));
    for (enum ry_gold_flaw flaw = 0; flaw < RY_GOLD_FLAW_COUNT; flaw++)
        if (audit->counts[flaw])
            fprintf(stderr, "  %-12s%9" PRIu64 "  %5.1f%%  %s\n", kinds[flaw].name,
                    audit->counts[flaw], 100.0 * (double)audit->counts[flaw] / (double)audit->rows,
                    kinds[flaw].meaning);
}

static int audit_files(struct ry_row_file *file)
{
    struct audit audit = {0};
    struct ry_error error;
    bool shows_progress = isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO);
    struct ry_reader *reader = ry_row_file_open(file, &error);
    bool is_done = reader && ry_row_file_walk(reader, shows_progress, audit_row, &audit, &error);

    ry_reader_close(reader);
    ry_buffer_free(&audit.line);
    fflush(stdout); /* The summary comes last. A failure to write is reported by main. */
    if (!is_done)
        return ry_report_failure(&error);
    print_summary(&audit);
    return audit.counts[RY_GOLD_UNREADABLE] ? RY_EXIT_FAILED : RY_EXIT_OK;
}

int ry_command_audit(int count, char **arguments)
{
    struct ry_row_file file = {.reader.names.needs = RY_NEEDS_ONLY_GOLDS};
    struct ry_error error;
    bool is_read = ry_row_file_read_arguments("audit", count, arguments, &(struct ry_flag){0},
                                              print_help, &file, &error) &&
                   ry_row_file_check_output(&file, "-", &error);
    int status = is_read ? audit_files(&file) : ry_report_usage("audit", &error);

    ry_row_file_free(&file);
    return status;
}
