/* remote_job.h: a job on a manager, whose id is kept in the user's directory. It is the state of
 * every remote backend. */
#ifndef RY_CLI_CLUSTER_JOBS_REMOTE_JOB_H
#define RY_CLI_CLUSTER_JOBS_REMOTE_JOB_H

#include "clients/cli/cluster/jobs/job_command.h"
#include "common/service/settings.h"

/* Marks a directory whose job is on a manager. */
#define RY_REMOTE_MARK "remote-job.json"

struct ry_remote_job {
    const struct ry_job_command *command;
    char id[RY_LONGEST_NAME + 1];
    bool is_new;
    bool is_submitted;
    double heard_at;
};

/* Finds the directory's job or names a new one, once the manager has answered. It writes nothing.
 * `*state` is the job, and is for the close after a failure too. */
bool ry_remote_job_open(const struct ry_job_command *command, void **state, struct ry_error *error);

/* The id is on disk before `body` is sent, so the same command finds the job after any crash. A job
 * that was there already is resumed, with the switch `resume_key`. */
enum ry_code ry_remote_job_submit(struct ry_remote_job *job, const struct ry_buffer *body,
                                  const char *resume_key, bool resume_value,
                                  struct ry_error *error);

/* For a call whose answer is of no interest. */
enum ry_code ry_post_to_manager(const char *url, const char *path, const json_t *body,
                                struct ry_error *error);

/* `rest` follows the job's own route. The file appears whole or not at all. */
bool ry_remote_job_download(const struct ry_remote_job *job, const char *rest, const char *path,
                            struct ry_error *error);

/* A new reference, or NULL. */
json_t *ry_remote_job_summary(const struct ry_remote_job *job, struct ry_error *error);

/* A backend's members. The status sits out a manager's restart. A temporary job is deleted at the
 * close, and any other goes on without the command. */
json_t *ry_remote_job_status(void *state, struct ry_error *error);
json_t *ry_remote_job_interrupt(void *state, struct ry_error *error);
void ry_remote_job_close(void *state);

#endif
