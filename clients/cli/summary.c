#include "clients/cli/summary.h"

#include "common/base/hash_table.h"
#include "common/base/pass_at.h"
#include "common/base/values.h"

#include <inttypes.h>

enum { SHOWN_ERRORS = 5, LARGEST_K = 4096 };

static const double NOTABLE_SHARE_UNANSWERED = 0.2;

struct ry_group {
    uint64_t key;
    uint32_t samples;
    uint32_t correct;
    UT_hash_handle hh;
};

static void add_to_group(struct ry_summary *summary, uint64_t key, bool is_correct)
{
    unsigned hash = (unsigned)(key >> 32); /* The key is a hash already. */
    struct ry_group *group;

    HASH_FIND_BYHASHVALUE(hh, summary->groups, &key, sizeof key, hash, group);
    if (!group && (group = ry_arena_array(&summary->arena, 1, sizeof *group))) {
        group->key = key;
        HASH_ADD_BYHASHVALUE(hh, summary->groups, key, sizeof key, hash, group);
    }
    if (!group || !RY_HASH_WAS_ADDED(group)) {
        summary->lacks_groups = true;
        return;
    }
    group->samples++;
    group->correct += is_correct;
    summary->largest_group = ry_max(summary->largest_group, group->samples);
}

void ry_summary_add(struct ry_summary *summary, const struct ry_scored_row *row)
{
    summary->rows++;
    summary->by_status[row->status]++;
    if (row->status != RY_ERROR) {
        summary->total_reward += row->reward;
        if (row->group)
            add_to_group(summary, row->group, row->status == RY_CORRECT);
    } else if (summary->by_status[RY_ERROR] <= SHOWN_ERRORS) {
        ry_buffer_append(&summary->first_errors, RY_STR("  "));
        ry_buffer_append_printable(&summary->first_errors, ry_str_of(row->error));
        ry_buffer_append_char(&summary->first_errors, '\n');
    }
}

/* For k = 1, 2, 4, ... and the size of the largest group. Each leaves out the smaller groups. */
static void print_pass_rates(const struct ry_summary *summary, FILE *out)
{
    size_t largest = ry_min(summary->largest_group, LARGEST_K);

    if (summary->lacks_groups) {
        fputs("  pass@k is left out: there was no memory for the groups\n", out);
        return;
    }
    for (size_t k = 1; k <= largest; k = k < largest && 2 * k > largest ? largest : 2 * k) {
        size_t counted = 0;
        double total = 0;

        for (const struct ry_group *group = summary->groups; group; group = group->hh.next) {
            if (group->samples < k)
                continue;
            total += ry_pass_at(group->samples, group->correct, k);
            counted++;
        }
        fprintf(out, "  pass@%-7zu%9.4f  over %zu group%s\n", k, total / (double)counted, counted,
                ry_plural(counted));
    }
}

void ry_summary_print(const struct ry_summary *summary, double seconds, bool may_suggest_lenient,
                      FILE *out)
{
    uint64_t errors = summary->by_status[RY_ERROR];
    uint64_t graded = summary->rows - errors;

    fprintf(out, "Scored %" PRIu64 " row%s in %.3f s\n", summary->rows, ry_plural(summary->rows),
            seconds);
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        if (summary->by_status[status])
            fprintf(out, "  %-12s%9" PRIu64 "  %5.1f%%\n", ry_status_name(status),
                    summary->by_status[status],
                    100.0 * (double)summary->by_status[status] / (double)summary->rows);
    if (graded)
        fprintf(out, "  mean reward %9.4f\n", summary->total_reward / (double)graded);
    print_pass_rates(summary, out);
    if (may_suggest_lenient &&
        (double)summary->by_status[RY_NO_ANSWER] > NOTABLE_SHARE_UNANSWERED * (double)graded)
        fputs("Many responses commit to no answer. To evaluate them by their last formula or "
              "number,\n"
              "as Math-Verify does, use --scorer math-lenient.\n",
              out);
    if (errors)
        fprintf(out, "%" PRIu64 " row%s could not be scored, and got the reward null%s:\n%.*s",
                errors, ry_plural(errors), errors > SHOWN_ERRORS ? ". The first" : "",
                RY_STR_ARG(ry_buffer_text(&summary->first_errors)));
}

void ry_summary_free(struct ry_summary *summary)
{
    HASH_CLEAR(hh, summary->groups);
    ry_arena_free(&summary->arena);
    ry_buffer_free(&summary->first_errors);
}
