/* diff_report.h: what `rollyard diff` tells people: totals, and a few examples of each kind. */
#ifndef RY_CLI_DIFF_REPORT_H
#define RY_CLI_DIFF_REPORT_H

#include "clients/cli/difference.h"
#include "clients/cli/row_file.h"

#include <stdio.h>

/* Start with the first four, and zeros. It borrows the names, and owns the examples. */
struct ry_diff_report {
    const char *old_name;
    const char *new_name;
    bool old_is_column;
    unsigned most_examples;

    uint64_t rows;
    uint64_t rows_with_own_scorer;
    uint64_t counts[RY_NO_DIFFERENCE + 1];
    double old_total; /* Both over the rows that have both rewards. */
    double new_total;
    struct ry_buffer examples[RY_NO_DIFFERENCE];
};

void ry_diff_report_add(struct ry_diff_report *report, const struct ry_file_row *at,
                        const struct ry_result_pair *pair, enum ry_difference kind);

/* The rows with an error on either side. */
uint64_t ry_diff_report_errors(const struct ry_diff_report *report);

void ry_diff_report_print(const struct ry_diff_report *report, FILE *out);
void ry_diff_report_free(struct ry_diff_report *report);

#endif
