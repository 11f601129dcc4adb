#include "clients/cli/diff_report.h"

#include <inttypes.h>
#include <math.h>

enum { LONGEST_SHOWN = 64, MOST_GOLDS_SHOWN = 3 };

static void add_clipped(struct ry_buffer *out, struct ry_str text)
{
    ry_buffer_append_printable(out, ry_str_clip(text, LONGEST_SHOWN));
    if (text.size > LONGEST_SHOWN)
        ry_buffer_append(out, RY_STR("..."));
}

static void add_side(struct ry_buffer *out, const char *label, const struct ry_result *result,
                     bool is_column)
{
    ry_buffer_format(out, "    %-6s", label);
    if (result->status == RY_ERROR) {
        ry_buffer_append(out, RY_STR("error: "));
        ry_buffer_append_printable(out, ry_str_of(result->reason));
    } else if (is_column) {
        ry_buffer_format(out, "%g", result->reward);
    } else {
        ry_buffer_format(out, "%g, %s: ", result->reward, ry_status_name(result->status));
        if (result->extracted.size)
            add_clipped(out, result->extracted);
        else
            ry_buffer_append_printable(out, ry_str_of(result->reason));
    }
    ry_buffer_append_char(out, '\n');
}

static void add_example(struct ry_buffer *out, const struct ry_file_row *at,
                        const struct ry_result_pair *pair, bool old_is_column)
{
    ry_buffer_append(out, RY_STR("  "));
    ry_batch_write_place(out, at->batch, at->index);
    if (at->problem) {
        ry_buffer_append(out, RY_STR(": "));
        ry_buffer_append_printable(out, ry_str_of(at->problem));
        ry_buffer_append_char(out, '\n');
        return;
    }
    for (size_t i = 0; i < ry_min(at->row.gold_count, MOST_GOLDS_SHOWN); i++) {
        ry_buffer_append(out, i ? RY_STR(" | ") : RY_STR(", gold "));
        add_clipped(out, at->row.golds[i].size ? at->row.golds[i] : RY_STR("\"\""));
    }
    ry_buffer_append(out,
                     at->row.gold_count > MOST_GOLDS_SHOWN ? RY_STR(" | ...\n") : RY_STR("\n"));
    add_side(out, "old", &pair->old, old_is_column);
    add_side(out, "new", &pair->new, false);
}

void ry_diff_report_add(struct ry_diff_report *report, const struct ry_file_row *at,
                        const struct ry_result_pair *pair, enum ry_difference kind)
{
    report->rows++;
    report->rows_with_own_scorer += at->row.scorer.size > 0;
    report->counts[kind]++;
    if (pair->old.status != RY_ERROR && pair->new.status != RY_ERROR) {
        report->old_total += pair->old.reward;
        report->new_total += pair->new.reward;
    }
    if (kind != RY_NO_DIFFERENCE && report->counts[kind] <= report->most_examples)
        add_example(&report->examples[kind], at, pair, report->old_is_column);
}

uint64_t ry_diff_report_errors(const struct ry_diff_report *report)
{
    return report->counts[RY_ERROR_OLD] + report->counts[RY_ERROR_NEW] +
           report->counts[RY_ERROR_BOTH];
}

/* Never rounded to 0 or 100, so that one change in a million rows still shows. */
static void print_share(const char *label, uint64_t count, uint64_t rows, FILE *out)
{
    double percent = 100.0 * (double)count / (double)rows;

    if (count > 0 && count < rows)
        percent = fmin(fmax(percent, 0.1), 99.9);
    fprintf(out, "  %-16s%9" PRIu64 "  %5.1f%%\n", label, count, percent);
}

static void print_totals(const struct ry_diff_report *report, FILE *out)
{
    uint64_t errors = ry_diff_report_errors(report);
    uint64_t same = report->counts[RY_NO_DIFFERENCE];
    uint64_t compared = report->rows - errors;

    print_share("same reward", same, report->rows, out);
    print_share("another reward", compared - same, report->rows, out);
    if (errors)
        print_share("errors", errors, report->rows, out);
    if (compared)
        fprintf(out, "  old mean reward %9.4f\n  new mean reward %9.4f\n",
                report->old_total / (double)compared, report->new_total / (double)compared);
    if (report->rows_with_own_scorer)
        fprintf(out, "On the new side, a row's own scorer replaced %s in %" PRIu64 " of them.\n",
                report->new_name, report->rows_with_own_scorer);
}

void ry_diff_report_print(const struct ry_diff_report *report, FILE *out)
{
    fprintf(out, "Compared %" PRIu64 " row%s: %s%s (old) and %s (new)\n", report->rows,
            ry_plural(report->rows), report->old_is_column ? "the column " : "", report->old_name,
            report->new_name);
    if (report->rows)
        print_totals(report, out);
    for (enum ry_difference kind = 0; kind < RY_NO_DIFFERENCE; kind++)
        if (report->counts[kind])
            fprintf(out, "\n%" PRIu64 " %s: %s\n%.*s", report->counts[kind],
                    ry_difference_name(kind), ry_difference_meaning(kind),
                    RY_STR_ARG(ry_buffer_text(&report->examples[kind])));
}

void ry_diff_report_free(struct ry_diff_report *report)
{
    for (size_t kind = 0; kind < RY_COUNT(report->examples); kind++)
        ry_buffer_free(&report->examples[kind]);
}
