/* The job on a manager. The user's directory gets its id, and in the end its samples. */
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/jobs/remote_job.h"
#include "clients/cli/cluster/rollout/agents/launcher.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/upload.h"
#include "clients/cli/cluster/table.h"
#include "common/os/files.h"
#include "rollout-manager/rollouts/rollouts.h"

#include <stdlib.h>

struct backend {
    struct ry_remote_job *job;
    struct ry_launcher *launcher; /* NULL without --agent. */
};

static bool is_at_work(const json_t *pool, const char *url)
{
    const json_t *engines = json_object_get(pool, "engines");

    for (size_t i = 0; i < json_array_size(engines); i++) {
        const json_t *engine = json_array_get(engines, i);

        if (strcmp(ry_text_at(engine, "url"), url) == 0)
            return strcmp(ry_text_at(engine, "state"), "up") == 0 &&
                   (json_integer_value(json_object_get(engine, "samples")) ||
                    json_integer_value(json_object_get(engine, "in_flight")));
    }
    return false;
}

/* The job adds plain URLs by itself. An engine that works for others is not changed under them. */
static enum ry_code describe_engines(const struct ry_rollout_command *command,
                                     struct ry_error *error)
{
    const json_t *engines = command->engines;
    unsigned status;
    json_t *pool = ry_send_json(command->job.url, "GET", "/v1/engines", NULL, &status, error);
    enum ry_code code = pool ? RY_OK : RY_INTERNAL;
    struct ry_engine_spec spec;

    for (size_t i = 0; !code && i < json_array_size(engines); i++) {
        json_t *engine = json_array_get(engines, i);

        if (!ry_engine_spec_read(engine, &spec, error) ||
            (json_object_size(engine) == 1 && !spec.dialect))
            continue;
        if (is_at_work(pool, spec.url))
            fprintf(stderr,
                    "rollyard: %s keeps the key and settings that the manager has for it; "
                    "`rollyard engines add` changes them\n",
                    spec.url);
        else
            code = ry_post_to_manager(command->job.url, "/v1/engines", engine, error);
    }
    json_decref(pool);
    return code;
}

static enum ry_code open_backend(const struct ry_job_command *job, void **state,
                                 struct ry_error *error)
{
    const struct ry_rollout_command *command = ry_rollout_command_of(job);
    struct backend *backend = *state = ry_allocate(sizeof *backend, error);
    void *remote = NULL;

    if (!backend)
        return RY_INTERNAL;
    enum ry_code code =
        ry_remote_job_open(job, &remote, error) ? describe_engines(command, error) : RY_INTERNAL;

    backend->job = remote;
    if (code || (code = ry_upload_rollout(backend->job, error)) || !command->agent.command)
        return code;
    backend->launcher = ry_launcher_start(
        &(struct ry_launcher_config){&command->agent, backend->job->id, .url = job->url}, error);
    return backend->launcher ? RY_OK : RY_INTERNAL;
}

static json_t *status(void *state, struct ry_error *error)
{
    const struct backend *backend = state;

    return ry_launcher_check(backend->launcher, ry_remote_job_status(backend->job, error), error);
}

static json_t *interrupt(void *state, struct ry_error *error)
{
    const struct backend *backend = state;

    if (!backend->launcher)
        return ry_remote_job_interrupt(backend->job, error);
    ry_fail(error,
            "interrupted; the job waits for agents at the manager. The same command goes on with "
            "it, and `rollyard rollouts cancel %s --url %s` stops it",
            backend->job->id, backend->job->command->url);
    return NULL;
}

static json_t *collect(void *state, struct ry_error *error)
{
    const struct ry_remote_job *job = ((struct backend *)state)->job;
    const char *sft_path = ry_rollout_command_of(job->command)->sft_path;
    struct ry_path samples = ry_path_in(job->command->directory, RY_SAMPLES_FILE);

    if (!ry_remote_job_download(job, "/samples", samples.text, error) ||
        (sft_path && !ry_remote_job_download(job, "/sft", sft_path, error)))
        return NULL;
    return ry_remote_job_summary(job, error);
}

static void close_backend(void *state)
{
    struct backend *backend = state;

    if (!backend)
        return;
    ry_launcher_stop(backend->launcher);
    ry_remote_job_close(backend->job);
    free(backend);
}

const struct ry_job_backend ry_remote_rollout = {open_backend, status, interrupt, collect,
                                                 close_backend};
