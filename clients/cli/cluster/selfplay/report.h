/* report.h: a self-play job's status and summary, for a person. */
#ifndef RY_CLI_CLUSTER_SELFPLAY_REPORT_H
#define RY_CLI_CLUSTER_SELFPLAY_REPORT_H

#include "common/base/buffer.h"

#include <jansson.h>
#include <stdio.h>

/* One line, without its end, and safe for a terminal. */
void ry_describe_selfplay(struct ry_buffer *out, const json_t *status);

void ry_print_selfplay_summary(FILE *out, const json_t *summary);

/* On standard error, in place of any progress bar. Safe from any thread. */
void ry_print_selfplay_warning(const char *text);

/* If many of a match's pairs were alike. */
void ry_warn_of_repeats(const json_t *summary);

/* Who is stronger, on standard output. */
void ry_print_match_result(const json_t *summary);

#endif
