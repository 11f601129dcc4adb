/* The job on a manager. The user's directory gets its id, and in the end its results. */
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/selfplay/transfer.h"
#include "rollout-manager/selfplay/jobs/summary.h"
#include "rollout-manager/selfplay/networks/network.h"

#include <stdlib.h>

struct site {
    struct ry_remote_job job;
    bool is_temporary;
};

/* Asked first, so that a mistyped URL leaves no mark in the directory. */
static bool answers(const char *url, struct ry_error *error)
{
    unsigned status;
    json_t *health = ry_send_json(url, "GET", "/health", NULL, &status, error);

    return ry_code_of_answer(health, status) == RY_OK;
}

/* Each file's name in `body` becomes the one that the manager has for it. */
static bool send_models(const char *url, const struct ry_terms *terms, const char *side,
                        json_t *body, struct ry_error *error)
{
    const json_t *fingerprints = json_object_get(terms->fingerprints, side);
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

/* The manager tries the networks before it answers, which may take any time. */
static enum ry_code submit(struct ry_remote_job *job, json_t *body, struct ry_error *error)
{
    char *text =
        json_object_set_new(body, "id", json_string(job->id)) == 0 ? json_dumps(body, 0) : NULL;
    unsigned status = 0;

    if (!text)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    json_t *answer = ry_fetch_json(
        job->url, &(struct ry_http_request){"POST", job->collection, ry_str_of(text), .timeout = 0},
        &status, error);

    if (!answer && status)
        ry_remote_job_forget(job);
    free(text);
    return ry_code_of_answer(answer, status);
}

static enum ry_code resume(struct ry_remote_job *job, bool replays_lost, struct ry_error *error)
{
    json_t *body = json_pack("{sb}", "replay_lost", replays_lost);
    enum ry_code code = ry_remote_job_post(job, ry_remote_job_route(job, "/resume"), body, error);

    json_decref(body);
    return code;
}

static enum ry_code open_site(const struct ry_selfplay_command *command, struct ry_terms *terms,
                              void **state, struct ry_error *error)
{
    struct site *site = *state = ry_allocate(sizeof *site, error);
    json_t *body = json_deep_copy(terms->settings.json);
    enum ry_code code = RY_INTERNAL;

    if (site && answers(command->url, error) &&
        send_models(command->url, terms, "model", body, error) &&
        send_models(command->url, terms, "rival", body, error)) {
        site->job =
            (struct ry_remote_job){command->url, "/v1/selfplay", .directory = command->directory};
        code =
            ry_remote_job_name(&site->job, error) ? submit(&site->job, body, error) : RY_INTERNAL;
    }
    json_decref(body);
    if (code)
        return code;
    site->is_temporary = command->is_temporary;
    return site->job.is_new ? RY_OK : resume(&site->job, command->replays_lost, error);
}

static json_t *status(void *state, struct ry_error *error)
{
    return ry_remote_job_status(&((struct site *)state)->job, error);
}

static json_t *ask(struct site *site, const char *method, const char *rest, struct ry_error *error)
{
    unsigned http_status;

    return ry_send_json(site->job.url, method, ry_remote_job_route(&site->job, rest), NULL,
                        &http_status, error);
}

static json_t *cancel(void *state, struct ry_error *error)
{
    struct ry_error cause;
    json_t *last_status = ask(state, "POST", "/cancel", &cause);

    if (!last_status)
        ry_fail(error, "interrupted, but the job %s may go on at the manager: %s",
                ((struct site *)state)->job.id, cause.message);
    return last_status;
}

static json_t *collect(void *state, struct ry_error *error)
{
    struct site *site = state;

    if (site->is_temporary)
        return ask(site, "GET", "/summary", error);
    return ry_download_results(&site->job, error)
               ? ry_selfplay_read_summary(site->job.directory, error)
               : NULL;
}

static void close_site(void *state)
{
    struct site *site = state;

    if (site && site->is_temporary)
        json_decref(ask(site, "DELETE", "", &(struct ry_error){""}));
    free(site);
}

const struct ry_selfplay_site ry_remote_selfplay = {open_site, status, cancel, collect, close_site};
