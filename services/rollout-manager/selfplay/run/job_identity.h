/* job_identity.h: a job's settings and what its models hold, by which a later run is judged to be
 * the same job or another. */
#ifndef RY_MANAGER_SELFPLAY_RUN_JOB_IDENTITY_H
#define RY_MANAGER_SELFPLAY_RUN_JOB_IDENTITY_H

#include "common/base/code.h"
#include "rollout-manager/selfplay/run/settings.h"

/* After any failure the free is still due. */
struct ry_job_identity {
    struct ry_selfplay_settings settings;
    json_t *fingerprints; /* Owned: {"model": [...], "rival": [...]} */
};

/* Reads the settings, and the models' files. `root` is as for ry_model_locate. Bad settings are
 * RY_INVALID_ARGUMENT, and a model that cannot be read is RY_FAILED_PRECONDITION. */
enum ry_code ry_job_identity_make(json_t *given, const char *root, struct ry_job_identity *identity,
                                  struct ry_error *error);

/* Unless a seed was given, takes that of `earlier`, or draws one if that is NULL. */
bool ry_job_identity_settle_seed(struct ry_job_identity *identity,
                                 const struct ry_job_identity *earlier, struct ry_error *error);

/* Fails, naming the first difference, unless games played under both could share a job. Whether
 * `games` may fall depends on which are finished, and is left to the caller. */
bool ry_job_identity_agree(const struct ry_job_identity *old, const struct ry_job_identity *new,
                           struct ry_error *error);

/* The stored form, with its version: a new reference, or NULL. */
json_t *ry_job_identity_to_json(const struct ry_job_identity *identity);
bool ry_job_identity_from_json(json_t *stored, struct ry_job_identity *identity,
                               struct ry_error *error);

void ry_job_identity_free(struct ry_job_identity *identity);

#endif
