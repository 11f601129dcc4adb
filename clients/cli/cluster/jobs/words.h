/* words.h: the parts that every type of job has in its progress line and its summary. */
#ifndef RY_CLI_CLUSTER_JOBS_WORDS_H
#define RY_CLI_CLUSTER_JOBS_WORDS_H

#include "common/base/buffer.h"

#include <jansson.h>
#include <stdio.h>

/* The end of a description: the time left, and what is wrong. */
void ry_describe_outlook(struct ry_buffer *out, const json_t *status);

/* A line of a summary, unless `count` is 0. */
void ry_print_share(FILE *out, const char *name, double count, double total);

#endif
