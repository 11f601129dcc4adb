/* report.h: a job's status and summary, as REST gives them, in words. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_REPORT_H
#define RY_CLI_CLUSTER_ROLLOUT_REPORT_H

#include "common/base/buffer.h"

#include <jansson.h>
#include <stdio.h>

/* One line, without its end, and safe for a terminal. */
void ry_describe_rollout(struct ry_buffer *out, const json_t *status);

void ry_print_rollout_summary(FILE *out, const json_t *summary);

#endif
