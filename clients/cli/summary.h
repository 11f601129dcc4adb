/* summary.h: what a scoring run came to, for the person who started it. */
#ifndef RY_CLI_SUMMARY_H
#define RY_CLI_SUMMARY_H

#include "common/rows/scored.h"

#include <stdio.h>

/* Zero is empty. */
struct ry_summary {
    uint64_t rows;
    uint64_t by_status[RY_STATUS_COUNT];
    double total_reward;
    struct ry_buffer first_errors;

    /* For pass@k. It takes about 90 bytes a group, and none a row. */
    struct ry_group *groups;
    struct ry_arena arena;
    size_t largest_group;
    bool lacks_groups; /* Memory ran out, so the counts are incomplete. */
};

/* An error row counts towards neither the mean reward nor pass@k. */
void ry_summary_add(struct ry_summary *summary, const struct ry_scored_row *row);

void ry_summary_print(const struct ry_summary *summary, double seconds, bool may_suggest_lenient,
                      FILE *out);

void ry_summary_free(struct ry_summary *summary);

#endif
