/* The job on a manager. The user's directory gets its id, and in the end its samples. */
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/jobs/remote_job.h"
#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/table.h"
#include "common/rows/json_write.h"
#include "rollout-manager/generator/generator.h"

#include <limits.h>
#include <stdlib.h>

struct site {
    const struct ry_rollout_command *command;
    struct ry_remote_job job;
};

/* A row that cannot be used goes without its prompt, and comes back as errors. */
static void write_prompt(struct ry_buffer *body, const struct ry_prompt *prompt)
{
    ry_buffer_append(body, prompt->number ? RY_STR(",{\"id\":") : RY_STR("{\"id\":"));
    ry_buffer_append(body, ry_buffer_text(&prompt->id));
    ry_buffer_append(body, RY_STR(",\"prompt\":"));
    ry_buffer_append(body,
                     prompt->problem.size ? RY_STR("null") : ry_buffer_text(&prompt->content));
    ry_buffer_append_char(body, ',');
    ry_buffer_append(body, ry_buffer_text(&prompt->grading));
    if (prompt->problem.size) {
        ry_buffer_append(body, RY_STR(",\"unusable\":"));
        ry_json_write_string(body, ry_buffer_text(&prompt->problem));
    }
    ry_buffer_append_char(body, '}');
    body->failed |= ry_prompt_lacks_memory(prompt);
}

static bool write_prompts(const struct ry_rollout_command *command, struct ry_buffer *body,
                          struct ry_error *error)
{
    struct ry_reader *reader = ry_reader_open(command->prompts, &command->reader, error);
    struct ry_batch batch = {0};
    struct ry_prompt prompt = {0};
    struct ry_arena arena = {0};
    bool is_read = reader != NULL;

    while (is_read && (is_read = ry_reader_next(reader, &batch, error)) && batch.count) {
        for (size_t i = 0; i < batch.count; i++) {
            ry_prompt_read(&prompt, &batch, i, &arena);
            write_prompt(body, &prompt);
        }
    }
    ry_arena_free(&arena);
    ry_prompt_free(&prompt);
    ry_batch_free(&batch);
    ry_reader_close(reader);
    return is_read;
}

static enum ry_code submit(struct site *site, struct ry_error *error)
{
    char *settings = json_dumps(site->command->settings.json, JSON_EMBED);
    struct ry_buffer body = {0};
    enum ry_code code = RY_INTERNAL;
    unsigned status = 0;

    ry_buffer_format(&body, "{\"id\": \"%s\", %s, \"prompts\": [", site->job.id,
                     settings ? settings : "");
    bool is_read = write_prompts(site->command, &body, error);

    ry_buffer_append(&body, RY_STR("]}"));
    if (is_read && ((settings && !body.failed) || ry_fail(error, "out of memory"))) {
        json_t *answer = ry_fetch_json(
            site->command->url,
            &(struct ry_http_request){"POST", "/v1/rollouts", ry_buffer_text(&body), .timeout = 0},
            &status, error);

        code = ry_code_of_answer(answer, status);
    }
    if (code && (status || !is_read))
        ry_remote_job_forget(&site->job);
    free(settings);
    ry_buffer_free(&body);
    return code;
}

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
static enum ry_code describe_engines(struct site *site, struct ry_error *error)
{
    const json_t *engines = site->command->engines;
    unsigned status;
    json_t *pool = ry_send_json(site->command->url, "GET", "/v1/engines", NULL, &status, error);
    enum ry_code code = pool ? RY_OK : RY_INTERNAL;
    struct ry_engine_spec spec;

    for (size_t i = 0; !code && i < json_array_size(engines); i++) {
        json_t *engine = json_array_get(engines, i);

        if (!ry_engine_spec_read(engine, &spec, error) ||
            (json_object_size(engine) == 1 && !spec.has_dialect))
            continue;
        if (is_at_work(pool, spec.url))
            fprintf(stderr,
                    "rollyard: %s keeps the key and settings that the manager has for it; "
                    "`rollyard engines add` changes them\n",
                    spec.url);
        else
            code = ry_remote_job_post(&site->job, "/v1/engines", engine, error);
    }
    json_decref(pool);
    return code;
}

static enum ry_code open_site(const struct ry_rollout_command *command, void **state,
                              struct ry_error *error)
{
    struct site *site = *state = ry_allocate(sizeof *site, error);

    if (!site)
        return RY_INTERNAL;
    *site = (struct site){command, {command->url, "/v1/rollouts", .directory = command->directory}};
    enum ry_code code = describe_engines(site, error);

    if (code || (code = ry_remote_job_name(&site->job, error) ? submit(site, error) : RY_INTERNAL))
        return code;
    json_t *body = json_pack("{sb}", "retry_errors", command->retries_errors);

    code = ry_remote_job_post(&site->job, ry_remote_job_route(&site->job, "/resume"), body, error);
    json_decref(body);
    return code;
}

static json_t *status(void *state, struct ry_error *error)
{
    return ry_remote_job_status(&((struct site *)state)->job, error);
}

static json_t *collect(void *state, struct ry_error *error)
{
    struct site *site = state;
    const struct ry_rollout_command *command = site->command;
    char path[PATH_MAX];
    unsigned http_status;

    snprintf(path, sizeof path, "%s/" RY_SAMPLES_FILE, command->directory);
    if (!ry_remote_job_download(&site->job, "/samples", path, error) ||
        (command->sft_path &&
         !ry_remote_job_download(&site->job, "/sft", command->sft_path, error)))
        return NULL;
    return ry_fetch_json(
        command->url,
        &(struct ry_http_request){"GET", ry_remote_job_route(&site->job, "/summary"), .timeout = 0},
        &http_status, error);
}

const struct ry_job_site ry_remote_site = {open_site, status, collect, free,
                                           "the job goes on at the manager; run the same command "
                                           "to follow it, or see `rollyard rollouts`"};
