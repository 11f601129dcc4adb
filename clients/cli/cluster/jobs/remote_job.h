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
    bool is_new;   /* The directory had no job. */
    bool is_known; /* The manager had it at the open. */
    bool is_submitted;
    json_t *status; /* Owned: the answer to the last submission or post that succeeded. */
    double heard_at;

    /* Kept with the id, for a job whose rows are sent in pieces. */
    uint64_t first_piece; /* The rows in its submission; 0 if that has them all. */
    bool has_all_pieces;
};

/* Finds the directory's job or names a new one, once the manager has answered. It writes nothing.
 * `*state` is the job, and is for the close after a failure too. */
bool ry_remote_job_open(const struct ry_job_command *command, void **state, struct ry_error *error);

/* Writes the mark. */
bool ry_remote_job_save(const struct ry_remote_job *job, struct ry_error *error);

/* The mark is on disk before `body` is sent, so the same command finds the job after any crash.
 * RY_RESOURCE_EXHAUSTED if the body is too large. */
enum ry_code ry_remote_job_submit(struct ry_remote_job *job, const struct ry_buffer *body,
                                  struct ry_error *error);

/* Likewise, to the job's own route followed by `rest`. */
enum ry_code ry_remote_job_post(struct ry_remote_job *job, const char *rest,
                                const struct ry_buffer *body, struct ry_error *error);

/* With the switch `key`. */
enum ry_code ry_remote_job_resume(const struct ry_remote_job *job, const char *key, bool value,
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
