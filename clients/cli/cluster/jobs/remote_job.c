#include "clients/cli/cluster/jobs/remote_job.h"

#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/table.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/json/json_dump.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { MARK_VERSION = 1 };

/* A manager that restarts takes its jobs up again. */
static const double LONGEST_ABSENCE = 60;
static const double RETRY_PERIOD = 0.5;

struct route {
    char text[RY_LONGEST_NAME + 64];
};

static struct route route_of(const struct ry_remote_job *job, const char *rest)
{
    struct route route;

    snprintf(route.text, sizeof route.text, "%s/%s%s", job->command->type->route, job->id, rest);
    return route;
}

static json_t *ask(const struct ry_remote_job *job, const char *method, const char *rest,
                   unsigned *status, struct ry_error *error)
{
    return ry_send_json(job->command->url, method, route_of(job, rest).text, NULL, status, error);
}

/* Takes `answer`, which is NULL after a refusal with `status`. */
static enum ry_code code_of(json_t *answer, unsigned status)
{
    enum ry_code code = answer          ? RY_OK
                        : status == 400 ? RY_INVALID_ARGUMENT
                        : status == 409 ? RY_ALREADY_EXISTS
                        : status == 413 ? RY_RESOURCE_EXHAUSTED
                                        : RY_INTERNAL;

    json_decref(answer);
    return code;
}

enum ry_code ry_post_to_manager(const char *url, const char *path, const json_t *body,
                                struct ry_error *error)
{
    unsigned status;
    json_t *answer = ry_send_json(url, "POST", path, body, &status, error);

    return code_of(answer, status);
}

static struct ry_path mark_path(const struct ry_remote_job *job)
{
    return ry_path_in(job->command->directory, RY_REMOTE_MARK);
}

/* Early marks do not name their type. */
static bool read_mark(struct ry_remote_job *job, struct ry_error *error)
{
    const char *noun = job->command->type->noun;
    json_t *mark = json_load_file(mark_path(job).text, 0, NULL);
    const char *type = ry_text_at(mark, "type");
    bool is_good = (json_integer_value(json_object_get(mark, "version")) == MARK_VERSION &&
                    ry_is_job_id(ry_text_at(mark, "id"))) ||
                   ry_fail(error, "%s is damaged, or from a newer Rollyard", mark_path(job).text);

    if (is_good && *type && strcmp(type, noun) != 0)
        is_good = ry_fail(error, "%s holds a %s job, not a %s job; give another -o",
                          job->command->directory, type, noun);
    snprintf(job->id, sizeof job->id, "%s", ry_text_at(mark, "id"));
    job->first_piece = (uint64_t)json_integer_value(json_object_get(mark, "first_piece"));
    job->has_all_pieces = json_is_true(json_object_get(mark, "has_all_pieces"));
    json_decref(mark);
    return is_good;
}

bool ry_remote_job_save(const struct ry_remote_job *job, struct ry_error *error)
{
    json_t *mark = json_pack("{si ss ss sI sb}", "version", MARK_VERSION, "id", job->id, "type",
                             job->command->type->noun, "first_piece", (json_int_t)job->first_piece,
                             "has_all_pieces", job->has_all_pieces);
    bool is_written = ry_make_directories(job->command->directory, error) &&
                      ry_json_save(mark_path(job).text, mark, error);

    json_decref(mark);
    return is_written;
}

bool ry_remote_job_open(const struct ry_job_command *command, void **state, struct ry_error *error)
{
    struct ry_remote_job *job = *state = ry_allocate(sizeof *job, error);
    unsigned status;

    if (!job)
        return false;
    job->command = command;
    job->is_new = !ry_directory_has(command->directory, RY_REMOTE_MARK);
    if (job->is_new)
        snprintf(job->id, sizeof job->id, "%016" PRIx64, ry_random());
    else if (!read_mark(job, error))
        return false;
    json_t *known = ask(job, "GET", "", &status, error);

    job->is_known = known != NULL;
    if (status != 404)
        return code_of(known, status) == RY_OK;
    job->has_all_pieces = false;

    /* Only the manager's job could show that this command asks for what those results are. */
    return !ry_find_job_result(command) ||
           ry_fail(error,
                   "%s holds the results of the job %s, which %s does not have; give another -o",
                   command->directory, job->id, command->url);
}

/* The manager stores the prompts or tries the networks first, which may take any time. */
static enum ry_code post(struct ry_remote_job *job, const char *path, const struct ry_buffer *body,
                         unsigned *status, struct ry_error *error)
{
    struct ry_http_request request = {"POST", path, ry_buffer_text(body), .timeout = 0};

    *status = 0;
    if (body->failed)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    json_t *answer = ry_fetch_json(job->command->url, &request, status, error);

    if (answer) {
        json_decref(job->status);
        job->status = json_incref(answer);
    }
    return code_of(answer, *status);
}

enum ry_code ry_remote_job_submit(struct ry_remote_job *job, const struct ry_buffer *body,
                                  struct ry_error *error)
{
    const struct ry_job_command *command = job->command;
    unsigned status;

    if (!job->is_known && !ry_remote_job_save(job, error))
        return RY_INTERNAL;
    enum ry_code code = post(job, command->type->route, body, &status, error);

    /* After a refusal no job was made, so the directory is left as free as it was. */
    if (code && status && job->is_new && unlink(mark_path(job).text) == 0)
        rmdir(command->directory);
    job->is_submitted = !code;
    return code;
}

enum ry_code ry_remote_job_post(struct ry_remote_job *job, const char *rest,
                                const struct ry_buffer *body, struct ry_error *error)
{
    unsigned status;

    return post(job, route_of(job, rest).text, body, &status, error);
}

enum ry_code ry_remote_job_resume(const struct ry_remote_job *job, const char *key, bool value,
                                  struct ry_error *error)
{
    json_t *options = json_pack("{sb}", key, value);
    enum ry_code code =
        ry_post_to_manager(job->command->url, route_of(job, "/resume").text, options, error);

    json_decref(options);
    return code;
}

bool ry_remote_job_download(const struct ry_remote_job *job, const char *rest, const char *path,
                            struct ry_error *error)
{
    struct route route = route_of(job, rest);
    struct ry_http_client *client = ry_connect(job->command->url, error);
    struct ry_output *output = client ? ry_output_open(path, error) : NULL;
    struct ry_http_request request = {"GET", route.text, .sink = output};
    struct ry_http_answer answer;
    bool is_saved = output && ry_http_client_call(client, &request, &answer, error) &&
                    ry_output_commit(output, error);

    ry_output_close(output);
    ry_http_client_free(client);
    return is_saved;
}

json_t *ry_remote_job_summary(const struct ry_remote_job *job, struct ry_error *error)
{
    struct route route = route_of(job, "/summary");
    unsigned status;

    return ry_fetch_json(job->command->url,
                         &(struct ry_http_request){"GET", route.text, .timeout = 0}, &status,
                         error);
}

json_t *ry_remote_job_status(void *state, struct ry_error *error)
{
    struct ry_remote_job *job = state;
    unsigned status;
    json_t *answer = ask(job, "GET", "?wait=0.5", &status, error);

    if (answer || job->heard_at == 0)
        job->heard_at = ry_now();
    if (answer || (status && status < 500) || ry_now() - job->heard_at > LONGEST_ABSENCE)
        return answer;
    ry_sleep(RETRY_PERIOD);
    return json_pack("{ss ss}", "state", "running", "held_back", "the manager does not answer");
}

json_t *ry_remote_job_interrupt(void *state, struct ry_error *error)
{
    const struct ry_remote_job *job = state;

    if (job->command->is_temporary)
        ry_fail(error, "interrupted");
    else
        ry_fail(error,
                "interrupted; the job goes on at the manager. The same command follows it again, "
                "and `rollyard %s cancel %s --url %s` stops it",
                job->command->type->managing_command, job->id, job->command->url);
    return NULL;
}

static void delete_job(const struct ry_remote_job *job)
{
    struct ry_error cause, warning;
    unsigned status;
    json_t *answer = ask(job, "DELETE", "", &status, &cause);

    if (code_of(answer, status) == RY_OK)
        return;
    ry_fail(&warning, "warning: the job %s may go on at the manager: %s", job->id, cause.message);
    ry_report_failure(&warning);
}

void ry_remote_job_close(void *state)
{
    struct ry_remote_job *job = state;

    if (!job)
        return;
    if (job->is_submitted && job->command->is_temporary)
        delete_job(job);
    json_decref(job->status);
    free(job);
}
