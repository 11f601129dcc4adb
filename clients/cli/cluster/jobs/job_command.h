/* job_command.h: what the commands of rollouts and of self-play do alike: run a job, here or on a
 * manager, and manage those that a manager has. Statuses and summaries are JSON as REST gives it.
 */
#ifndef RY_CLI_CLUSTER_JOBS_JOB_COMMAND_H
#define RY_CLI_CLUSTER_JOBS_JOB_COMMAND_H

#include "common/base/buffer.h"
#include "common/base/code.h"

#include <jansson.h>

/* The first member of each type's own command. */
struct ry_job_command {
    const struct ry_job_type *type;
    const char *name;
    const char *directory;
    const char *url;   /* NULL to run in this process. */
    bool is_temporary; /* Nobody will take the job up again. */
};

/* Where a job runs. The JSON is a new reference, or NULL after a failure. */
struct ry_job_backend {
    /* Starts the job, or takes it up again. It borrows the command. `*state` is for the close,
     * after a failure too. */
    enum ry_code (*open)(const struct ry_job_command *command, void **state,
                         struct ry_error *error);

    /* After the job's end, or a short wait. */
    json_t *(*status)(void *state, struct ry_error *error);

    /* After Ctrl-C: the last status of a job that ends with the command. One that goes on without
     * it says so in `error`. */
    json_t *(*interrupt)(void *state, struct ry_error *error);

    /* Leaves the results in the directory, and returns the summary. */
    json_t *(*collect)(void *state, struct ry_error *error);

    void (*close)(void *state);
};

struct ry_job_type {
    const char *noun;             /* As in "the rollout jobs". */
    const char *managing_command; /* Such as "rollouts". */
    const char *route;            /* Such as "/v1/rollouts". */
    const char *list_key;         /* In that route's answer. */
    const char *const *results;   /* In the job's directory. They end with NULL. */
    const struct ry_job_backend *local_backend;
    const struct ry_job_backend *remote_backend;

    /* Whether `key` in a message should be shown as a flag. */
    bool (*is_option)(struct ry_str key);

    /* Appends one line's worth, without its end, and safe for a terminal. */
    void (*describe)(struct ry_buffer *out, const json_t *status);

    /* On standard output. */
    void (*print_summary)(const json_t *summary);

    /* Ends the command of a job that has results, and returns the exit status. */
    int (*report)(const struct ry_job_command *command, const json_t *summary, double seconds);

    /* Says how to go on with a job that stopped early. */
    void (*advise)(const json_t *status);
};

/* These three return the exit status. */

/* Shows progress until the job ends or is interrupted. */
int ry_run_job_command(const struct ry_job_command *command);

/* Says why a job did not start. */
int ry_report_job_refusal(const struct ry_job_command *command, enum ry_code code,
                          const struct ry_error *error);

/* The type's `managing_command`, given the arguments after its name. */
int ry_manage_jobs(const struct ry_job_type *type, int count, char **arguments);

/* The first of the type's results that is in the command's directory, or NULL. */
const char *ry_find_job_result(const struct ry_job_command *command);

#endif
