/* The job in this process, with its journal in the user's directory. */
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/local_scoring.h"
#include "rollout-manager/rollouts/generator.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <stdlib.h>

#define ID "rollout"

static const double STATUS_PERIOD = 0.1;

struct backend {
    const struct ry_rollout_command *command;
    struct ry_log log;
    struct ry_generator *generator;
    struct ry_reader *reader;
    struct ry_batch batch;
    struct ry_verifier *verifier; /* For a look at the prompts. */
    struct ry_arena options;
};

static const struct ry_batch *read_batch(void *opaque, struct ry_error *error)
{
    struct backend *backend = opaque;

    return ry_reader_next(backend->reader, &backend->batch, error) ? &backend->batch : NULL;
}

static void check_prompt(void *opaque, const struct ry_batch *batch, size_t index,
                         struct ry_buffer *problem)
{
    ry_rollout_check_prompt(((struct backend *)opaque)->verifier, batch, index, problem);
}

static enum ry_code add_engines(struct backend *backend, struct ry_error *error)
{
    const json_t *engines = backend->command->engines;
    struct ry_engine_spec spec;
    enum ry_code code = RY_OK;

    for (size_t i = 0; !code && i < json_array_size(engines); i++)
        code = ry_engine_spec_read(json_array_get(engines, i), &spec, error)
                   ? ry_generator_add_engine(backend->generator, &spec, true, error)
                   : RY_INVALID_ARGUMENT;
    return code;
}

static enum ry_code open_backend(const struct ry_job_command *job, void **state,
                                 struct ry_error *error)
{
    const struct ry_rollout_command *command = ry_rollout_command_of(job);
    struct backend *backend = *state = ry_allocate(sizeof *backend, error);

    if (!backend)
        return RY_INTERNAL;
    *backend = (struct backend){command, .log = {"rollyard", RY_WARNING, .is_text = true}};
    enum ry_code code = ry_rollout_open_prompts(command, &backend->reader, error);

    if (code)
        return code;
    if (!(backend->verifier = ry_rollout_open_verifier(command, &backend->options, error)) ||
        !(backend->generator = ry_generator_start(
              &(struct ry_generator_config){ry_local_scoring(command->facility_flags.facilities),
                                            &backend->log, .is_command = true},
              error)))
        return RY_INTERNAL;
    code = ry_generator_submit(backend->generator,
                               &(struct ry_rollout_submission){ID, command->job.directory,
                                                               &command->settings, read_batch,
                                                               backend, check_prompt},
                               error);

    ry_batch_free(&backend->batch);
    if (!code)
        code = ry_generator_continue(backend->generator, ID, command->retries_errors, error);
    return code ? code : add_engines(backend, error);
}

static json_t *status(void *state, struct ry_error *error)
{
    struct backend *backend = state;
    enum ry_code code;

    return ry_generator_status(backend->generator, ID, STATUS_PERIOD, &code, error);
}

static bool save_sft(const struct ry_rollout_hold *hold, const char *path, struct ry_error *error)
{
    struct ry_export export;
    bool is_saved = ry_export_open(&export, hold->journal, hold->settings, error) &&
                    ry_export_save(&export, RY_EXPORT_SFT, path, NULL, NULL, error);

    ry_export_close(&export);
    return is_saved;
}

static json_t *collect(void *state, struct ry_error *error)
{
    struct backend *backend = state;
    const char *sft_path = backend->command->sft_path;
    struct ry_rollout_hold hold = {0};
    json_t *summary = NULL;

    if (ry_generator_hold(backend->generator, ID, &hold, error) == RY_OK &&
        (!sft_path || save_sft(&hold, sft_path, error)))
        summary = ry_rollout_summary(hold.journal, hold.settings, error);
    ry_generator_release(backend->generator, &hold);
    return summary;
}

static void close_backend(void *state)
{
    struct backend *backend = state;

    if (!backend)
        return;
    ry_generator_stop(backend->generator);
    ry_reader_close(backend->reader);
    ry_verifier_free(backend->verifier);
    ry_arena_free(&backend->options);
    free(backend);
}

/* An interrupt needs no more than the close, which saves even unfinished samples. */
const struct ry_job_backend ry_local_rollout = {open_backend, status, status, collect,
                                                close_backend};
