#include "clients/cli/cluster/jobs/remote_job.h"

#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/table.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/random.h"

#include <inttypes.h>
#include <unistd.h>

enum { MARK_VERSION = 1 };

/* A manager that restarts takes its jobs up again. */
static const double LONGEST_ABSENCE = 60;
static const double RETRY_PERIOD = 0.5;

bool ry_remote_job_name(struct ry_remote_job *job, struct ry_error *error)
{
    struct ry_path path = ry_path_in(job->directory, RY_REMOTE_MARK);
    char text[RY_LONGEST_NAME + 64];

    if ((job->is_new = access(path.text, F_OK) != 0)) {
        snprintf(job->id, sizeof job->id, "%016" PRIx64, ry_random());
        snprintf(text, sizeof text, "{\"version\": %d, \"id\": \"%s\"}\n", MARK_VERSION, job->id);
        return ry_make_directories(job->directory, error) &&
               ry_output_save(path.text, ry_str_of(text), error);
    }
    json_t *mark = json_load_file(path.text, 0, NULL);
    bool is_good = json_integer_value(json_object_get(mark, "version")) == MARK_VERSION &&
                   ry_is_plain_name(ry_text_at(mark, "id"));

    snprintf(job->id, sizeof job->id, "%s", ry_text_at(mark, "id"));
    json_decref(mark);
    return is_good || ry_fail(error, "%s is damaged, or from a newer Rollyard", path.text);
}

void ry_remote_job_forget(const struct ry_remote_job *job)
{
    if (job->is_new && unlink(ry_path_in(job->directory, RY_REMOTE_MARK).text) == 0)
        rmdir(job->directory);
}

const char *ry_remote_job_route(struct ry_remote_job *job, const char *rest)
{
    snprintf(job->route, sizeof job->route, "%s/%s%s", job->collection, job->id, rest);
    return job->route;
}

enum ry_code ry_code_of_answer(json_t *answer, unsigned status)
{
    enum ry_code code = answer          ? RY_OK
                        : status == 400 ? RY_INVALID_ARGUMENT
                        : status == 409 ? RY_ALREADY_EXISTS
                                        : RY_INTERNAL;

    json_decref(answer);
    return code;
}

enum ry_code ry_remote_job_post(const struct ry_remote_job *job, const char *path,
                                const json_t *body, struct ry_error *error)
{
    unsigned status;
    json_t *answer = ry_send_json(job->url, "POST", path, body, &status, error);

    return ry_code_of_answer(answer, status);
}

json_t *ry_remote_job_status(struct ry_remote_job *job, struct ry_error *error)
{
    unsigned status;
    json_t *answer =
        ry_send_json(job->url, "GET", ry_remote_job_route(job, "?wait=0.5"), NULL, &status, error);

    if (answer || job->heard_at == 0)
        job->heard_at = ry_now();
    if (answer || (status && status < 500) || ry_now() - job->heard_at > LONGEST_ABSENCE)
        return answer;
    ry_sleep(RETRY_PERIOD);
    return json_pack("{ss ss}", "state", "running", "held_back", "the manager does not answer");
}

bool ry_remote_job_download(struct ry_remote_job *job, const char *rest, const char *path,
                            struct ry_error *error)
{
    struct ry_http_client *client = ry_connect(job->url, error);
    struct ry_output *output = client ? ry_output_open(path, error) : NULL;
    struct ry_http_request request = {"GET", ry_remote_job_route(job, rest), .sink = output};
    struct ry_http_answer answer;
    bool is_saved = output && ry_http_client_call(client, &request, &answer, error) &&
                    ry_output_commit(output, error);

    ry_output_close(output);
    ry_http_client_free(client);
    return is_saved;
}
