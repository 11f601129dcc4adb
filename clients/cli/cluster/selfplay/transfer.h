/* transfer.h: models on their way to a manager, and results on their way back. */
#ifndef RY_CLI_CLUSTER_SELFPLAY_TRANSFER_H
#define RY_CLI_CLUSTER_SELFPLAY_TRANSFER_H

#include "clients/cli/cluster/jobs/remote_job.h"

/* Sends an ONNX file and its weights, unless the manager has them. Returns a new reference to the
 * name that a job gives it there, or NULL. */
json_t *ry_upload_model(const char *url, const char *path, const char *fingerprint,
                        struct ry_error *error);

/* Into the job's directory. Each result appears whole or not at all, and the summary last. */
bool ry_download_results(const struct ry_remote_job *job, struct ry_error *error);

#endif
