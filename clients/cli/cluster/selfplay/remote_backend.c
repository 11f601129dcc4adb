/* The job on a manager. The user's directory gets its id, and in the end its results. */
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/transfer.h"
#include "common/json/json_dump.h"
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/run/summary.h"

/* Each file's name in `body` becomes the one that the manager has for it. */
static bool send_models(const char *url, const struct ry_job_identity *identity, const char *side,
                        json_t *body, struct ry_error *error)
{
    const json_t *fingerprints = json_object_get(identity->fingerprints, side);
    json_t *models = json_object_get(body, side);

    for (size_t i = 0; i < json_array_size(models); i++) {
        const char *model = json_string_value(json_array_get(models, i));
        const char *fingerprint = json_string_value(json_array_get(fingerprints, i));

        if (ry_model_is_file(model) &&
            json_array_set_new(models, i, ry_upload_model(url, model, fingerprint, error)) != 0)
            return false;
    }
    return true;
}

static enum ry_code submit(const struct ry_selfplay_command *command, struct ry_remote_job *job,
                           json_t *settings, struct ry_error *error)
{
    struct ry_buffer body = {0};

    body.failed = json_object_set_new(settings, "id", json_string(job->id)) != 0;
    ry_json_dump(&body, settings, 0);
    enum ry_code code = ry_remote_job_submit(job, &body, error);

    if (!code && !job->is_new)
        code = ry_remote_job_resume(job, "replay_lost", command->replays_lost, error);
    ry_buffer_free(&body);
    return code;
}

static enum ry_code open_backend(const struct ry_job_command *job, void **state,
                                 struct ry_error *error)
{
    const struct ry_selfplay_command *command = ry_selfplay_command_of(job);
    json_t *settings = json_deep_copy(command->identity->settings.json);
    enum ry_code code = RY_INTERNAL;

    if (ry_remote_job_open(job, state, error) &&
        send_models(job->url, command->identity, "model", settings, error) &&
        send_models(job->url, command->identity, "rival", settings, error))
        code = submit(command, *state, settings, error);
    json_decref(settings);
    return code;
}

static json_t *collect(void *state, struct ry_error *error)
{
    const struct ry_remote_job *job = state;

    if (job->command->is_temporary)
        return ry_remote_job_summary(job, error);
    return ry_download_results(job, error)
               ? ry_selfplay_read_summary(job->command->directory, error)
               : NULL;
}

const struct ry_job_backend ry_remote_selfplay = {
    open_backend, ry_remote_job_status, ry_remote_job_interrupt, collect, ry_remote_job_close};
