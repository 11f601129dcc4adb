/* job.h: the job of `rollyard rollout`, run in this process or on a manager. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_JOB_H
#define RY_CLI_CLUSTER_ROLLOUT_JOB_H

#include "clients/cli/facility_flags.h"
#include "common/net/code.h"
#include "common/rows/reader.h"
#include "rollout-manager/jobs/settings.h"

struct ry_rollout_command {
    const char *prompts;
    const char *directory;
    const char *url;      /* NULL to run in this process. */
    const char *sft_path; /* NULL for none. */
    struct ry_reader_config reader;
    struct ry_rollout_settings settings; /* Owned. */
    json_t *engines;                     /* Owned: descriptions, with their keys. */
    struct ry_facility_flags facility_flags;
    bool retries_errors;
    bool wants_help;
};

/* After a failure the free is still due. */
bool ry_rollout_command_read(int count, char **arguments, struct ry_rollout_command *command,
                             struct ry_error *error);
void ry_rollout_command_free(struct ry_rollout_command *command);
void ry_rollout_print_help(void);

/* Whether `key` in a message should be shown as a flag. */
bool ry_is_rollout_option(struct ry_str key);

/* Each returns JSON as the REST routes do: a new reference, or NULL. */
struct ry_job_site {
    /* Submits the job, or takes it up again. `*state` is for the close, after a failure too. */
    enum ry_code (*open)(const struct ry_rollout_command *command, void **state,
                         struct ry_error *error);

    /* After the job's end, or a short wait. */
    json_t *(*status)(void *state, struct ry_error *error);

    /* Leaves the merged samples in the directory, writes the SFT file, and returns the summary. */
    json_t *(*collect)(void *state, struct ry_error *error);

    void (*close)(void *state);
    const char *after_interrupt;
};

extern const struct ry_job_site ry_local_site;
extern const struct ry_job_site ry_remote_site;

#endif
