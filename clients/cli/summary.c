#include "clients/cli/summary.h"

#include <inttypes.h>

enum { SHOWN_ERRORS = 5, LARGEST_K = 4096 };

static const double NOTABLE_SHARE_UNANSWERED = 0.2;

void ry_summary_add(struct ry_summary *summary, const struct ry_scored_row *row)
{
    summary->rows++;
    summary->by_status[row->status]++;
    if (row->status != RY_ERROR) {
        summary->total_reward += row->reward;
        if (row->group)
            ry_group_counts_add(&summary->groups, row->group, row->status == RY_CORRECT);
    } else if (summary->by_status[RY_ERROR] <= SHOWN_ERRORS) {
        ry_buffer_format(&summary->first_errors, "  line %" PRIu64 ": ", row->line);
        ry_buffer_append_printable(&summary->first_errors, ry_str_of(row->error));
        ry_buffer_append_char(&summary->first_errors, '\n');
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* For k = 1, 2, 4, ... and the size of the largest group. */
static void print_pass_rates(const struct ry_group_counts *groups, FILE *out)
{
    uint32_t largest = (uint32_t)ry_min(ry_group_counts_largest(groups), LARGEST_K);

    if (groups->failed) {
        fputs("  pass@k is left out: there was no memory for the groups\n", out);
        return;
    }
    for (uint32_t k = 1; k <= largest; k = k < largest && 2 * k > largest ? largest : 2 * k) {
        size_t counted;
        double rate = ry_group_counts_pass_at(groups, k, &counted);

        fprintf(out, "  pass@%-7" PRIu32 "%9.4f  over %zu group%s\n", k, rate, counted,
                plural(counted));
    }
}

void ry_summary_print(const struct ry_summary *summary, double seconds, bool may_suggest_lenient,
                      FILE *out)
{
    uint64_t errors = summary->by_status[RY_ERROR];
    uint64_t graded = summary->rows - errors;

    fprintf(out, "Scored %" PRIu64 " row%s in %.3f s\n", summary->rows, plural(summary->rows),
            seconds);
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        if (summary->by_status[status])
            fprintf(out, "  %-12s%9" PRIu64 "  %5.1f%%\n", ry_status_name(status),
                    summary->by_status[status],
                    100.0 * (double)summary->by_status[status] / (double)summary->rows);
    if (graded)
        fprintf(out, "  mean reward %9.4f\n", summary->total_reward / (double)graded);
    print_pass_rates(&summary->groups, out);
    if (may_suggest_lenient &&
        (double)summary->by_status[RY_NO_ANSWER] > NOTABLE_SHARE_UNANSWERED * (double)graded)
        fputs("Many responses commit to no answer. To evaluate them by their last formula or "
              "number,\n"
              "as Math-Verify does, use --scorer math-lenient.\n",
              out);
    if (errors)
        fprintf(out, "%" PRIu64 " row%s could not be scored, and got the reward null%s:\n%.*s",
                errors, plural(errors), errors > SHOWN_ERRORS ? ". The first" : "",
                RY_STR_ARG(ry_buffer_text(&summary->first_errors)));
}

void ry_summary_free(struct ry_summary *summary)
{
    ry_group_counts_free(&summary->groups);
    ry_buffer_free(&summary->first_errors);
}
