/* follow.h: what the commands that run a job do alike, whether it is here or on a manager. */
#ifndef RY_CLI_CLUSTER_JOBS_FOLLOW_H
#define RY_CLI_CLUSTER_JOBS_FOLLOW_H

#include "common/buffer.h"
#include "common/net/code.h"

#include <jansson.h>

/* A new reference, after the job's end or a short wait; or NULL. */
typedef json_t *ry_job_status(void *state, struct ry_error *error);

/* Appends one line's worth. */
typedef void ry_job_describer(struct ry_buffer *out, const json_t *status);

/* Refuses to replace `outputs`, which end with NULL, unless they are a job's that ran likewise. */
bool ry_check_job_directory(const char *directory, bool is_remote, const char *const *outputs,
                            struct ry_error *error);

/* The first SIGINT or SIGTERM ends ry_follow_job, and the second the process. */
void ry_catch_interrupts(void);

bool ry_job_goes_on(const json_t *status);

/* Shows progress until the job ends or is interrupted. Returns the last status, or NULL. */
json_t *ry_follow_job(ry_job_status *ask, void *state, ry_job_describer *describe,
                      struct ry_error *error);

/* The end of a description: the time left, and what is wrong. */
void ry_describe_outlook(struct ry_buffer *out, const json_t *status);

/* A line of a summary, unless `count` is 0. */
void ry_print_share(FILE *out, const char *name, double count, double total);

/* Says why a job did not start, and returns the exit status. */
int ry_report_job_refusal(const char *command, const char *directory, enum ry_code code,
                          const struct ry_error *error);

#endif
