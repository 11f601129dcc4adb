/* The job in this process, with its journal in the user's directory. */
#include "clients/cli/cluster/rollout/agents/launcher.h"
#include "clients/cli/cluster/rollout/agents/local_gateway.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/local_interpreters.h"
#include "clients/cli/cluster/rollout/local_scoring.h"
#include "common/base/clock.h"
#include "rollout-manager/rollouts/rollouts.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <semaphore.h>
#include <stdlib.h>

#define ID "rollout"

static const double STATUS_PERIOD = 0.1;

struct backend {
    const struct ry_rollout_command *command;
    struct ry_log log;
    struct ry_engine_pool *pool;
    struct ry_job_table *jobs;
    struct ry_job_watch watch;
    sem_t woken;
    struct ry_reader *reader;
    struct ry_batch batch;
    struct ry_verifier *verifier; /* For a look at the prompts. */
    struct ry_arena options;
    struct ry_local_gateway gateway;
    struct ry_launcher *launcher; /* NULL without --agent. */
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

static void wake(void *woken)
{
    sem_post(woken);
}

static enum ry_code add_engines(struct backend *backend, struct ry_error *error)
{
    const json_t *engines = backend->command->engines;
    struct ry_engine_spec spec;
    enum ry_code code = RY_OK;

    for (size_t i = 0; !code && i < json_array_size(engines); i++)
        code = ry_engine_spec_read(json_array_get(engines, i), &spec, error)
                   ? ry_engine_pool_add(backend->pool, &spec, true, error)
                   : RY_INVALID_ARGUMENT;
    return code;
}

static bool launch_agents(struct backend *backend, struct ry_error *error)
{
    struct ry_launcher_config config = {.agent = &backend->command->agent,
                                        .job = ID,
                                        .url = backend->gateway.url.text,
                                        .local_token = backend->gateway.token};

    return !config.agent->command ||
           (ry_local_gateway_open(&backend->gateway, backend->jobs, &backend->log, error) &&
            (backend->launcher = ry_launcher_start(&config, error)));
}

static enum ry_code open_backend(const struct ry_job_command *job, void **state,
                                 struct ry_error *error)
{
    const struct ry_rollout_command *command = ry_rollout_command_of(job);
    struct backend *backend = *state = ry_allocate(sizeof *backend, error);

    if (!backend)
        return RY_INTERNAL;
    *backend = (struct backend){command, .log = {"rollyard", RY_WARNING, .is_text = true}};
    sem_init(&backend->woken, 0, 0);
    ry_waiter_init(&backend->watch.waiter, wake, &backend->woken);
    enum ry_code code = ry_rollout_open_prompts(command, &backend->reader, error);

    if (code)
        return code;
    if (!(backend->verifier = ry_rollout_open_verifier(command, &backend->options, error)) ||
        !(backend->pool = ry_engine_pool_start(&backend->log, NULL, error)))
        return RY_INTERNAL;
    struct ry_rollouts_config config = {
        .pool = backend->pool,
        .scoring = ry_local_scoring(command->facility_flags.facilities),
        .interpreters = ry_local_interpreters(command->facility_flags.facilities),
        .tools = &command->tool_flags.settings,
        .log = &backend->log,
        .is_command = true};
    struct ry_rollout_submission submission = {.id = ID,
                                               .directory = command->job.directory,
                                               .settings = &command->settings,
                                               .read = read_batch,
                                               .source = backend,
                                               .check = check_prompt};

    if (!(backend->jobs = ry_rollouts_new(&config, error)))
        return RY_INTERNAL;
    code = ry_rollouts_submit(backend->jobs, &submission, error);
    ry_batch_free(&backend->batch);
    if (!code)
        code = ry_job_resume(backend->jobs, ID, command->retries_errors, error);
    if (!code)
        code = add_engines(backend, error);
    return code || launch_agents(backend, error) ? code : RY_INTERNAL;
}

static json_t *status(void *state, struct ry_error *error)
{
    struct backend *backend = state;
    struct timespec until = ry_timespec(ry_now() + STATUS_PERIOD);
    json_t *json;

    if (ry_job_status(backend->jobs, ID, &backend->watch, true, &json, error) || json)
        return ry_launcher_check(backend->launcher, json, error);
    sem_clockwait(&backend->woken, CLOCK_MONOTONIC, &until);
    ry_job_status(backend->jobs, ID, NULL, false, &json, error);
    return ry_launcher_check(backend->launcher, json, error);
}

static bool save_sft(const struct ry_rollout_reader *reader, const char *path,
                     struct ry_error *error)
{
    struct ry_export export;
    bool is_saved = ry_export_open(&export, reader->journal, reader->settings, error) &&
                    ry_export_save(&export, RY_EXPORT_SFT, path, NULL, NULL, error);

    ry_export_close(&export);
    return is_saved;
}

static json_t *collect(void *state, struct ry_error *error)
{
    struct backend *backend = state;
    const char *sft_path = backend->command->sft_path;
    struct ry_rollout_reader reader = {0};
    json_t *summary = NULL;

    ry_waiter_init(&reader.watch.waiter, wake, &backend->woken);
    if (ry_rollout_reader_open(backend->jobs, ID, &reader, error) == RY_OK &&
        (!sft_path || save_sft(&reader, sft_path, error)))
        summary = ry_rollout_summary(reader.journal, reader.settings, error);
    ry_rollout_reader_close(&reader);
    return summary;
}

static void close_backend(void *state)
{
    struct backend *backend = state;

    if (!backend)
        return;
    ry_launcher_stop(backend->launcher);
    ry_local_gateway_close(&backend->gateway);
    if (backend->jobs)
        ry_job_unwatch(backend->jobs, &backend->watch);
    ry_job_table_free(backend->jobs);
    ry_engine_pool_stop(backend->pool);
    ry_reader_close(backend->reader);
    ry_verifier_free(backend->verifier);
    ry_arena_free(&backend->options);
    free(backend);
}

/* An interrupt needs no more than the close, which saves even unfinished samples. */
const struct ry_job_backend ry_local_rollout = {open_backend, status, status, collect,
                                                close_backend};
