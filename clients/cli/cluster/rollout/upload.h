/* upload.h: a job's prompts go to its manager in pieces, so that a data set may have any size.
 *
 * The first piece is the submission, and the others are appended at their offsets. The same command
 * sends them all again: the manager compares those that it has, and adds the rest. Until the last
 * is there the job is cancelled, and one with steps has been asked for none. So nobody takes it for
 * done, and its shuffle and epochs cover them all. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_UPLOAD_H
#define RY_CLI_CLUSTER_ROLLOUT_UPLOAD_H

#include "clients/cli/cluster/jobs/remote_job.h"

/* Submits the job, or takes it up again. After RY_OK it has all its prompts, and is under way. */
enum ry_code ry_upload_rollout(struct ry_remote_job *job, struct ry_error *error);

#endif
