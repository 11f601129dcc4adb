/* remote_job.h: a job on a manager, whose id is kept in the user's directory. */
#ifndef RY_CLI_CLUSTER_JOBS_REMOTE_JOB_H
#define RY_CLI_CLUSTER_JOBS_REMOTE_JOB_H

#include "common/net/code.h"
#include "common/service/settings.h"

#include <jansson.h>

/* Marks a directory whose job is on a manager. */
#define RY_REMOTE_MARK "remote-job.json"

/* The caller sets the first three members, which are borrowed. */
struct ry_remote_job {
    const char *url;
    const char *collection; /* Such as "/v1/rollouts". */
    const char *directory;

    char id[RY_LONGEST_NAME + 1];
    char route[RY_LONGEST_NAME + 64];
    bool is_new;
    double heard_at;
};

/* The id is on disk before the job is sent, so the same command finds the job after any crash. */
bool ry_remote_job_name(struct ry_remote_job *job, struct ry_error *error);

/* For when no job was made: the directory is then as free as before. */
void ry_remote_job_forget(const struct ry_remote_job *job);

/* The job's own path and then `rest`. Valid until the next call. */
const char *ry_remote_job_route(struct ry_remote_job *job, const char *rest);

/* Takes `answer`, which is NULL after a refusal with `status`. */
enum ry_code ry_code_of_answer(json_t *answer, unsigned status);

enum ry_code ry_remote_job_post(const struct ry_remote_job *job, const char *path,
                                const json_t *body, struct ry_error *error);

/* A new reference, or NULL. It waits a little for the end, and sits out a manager's restart. */
json_t *ry_remote_job_status(struct ry_remote_job *job, struct ry_error *error);

/* The file appears whole or not at all. */
bool ry_remote_job_download(struct ry_remote_job *job, const char *rest, const char *path,
                            struct ry_error *error);

#endif
