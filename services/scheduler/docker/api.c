#include "scheduler/docker/api.h"

#include "common/base/clock.h"
#include "common/http/session.h"
#include "common/json/json_dump.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OLDEST_API = 25, NEWEST_API = 47, LARGEST_REPLY = 16 * 1024 * 1024, CALL_SECONDS = 30 };

struct ry_docker {
    const char *socket;
    struct ry_http_session *session;
    unsigned minor; /* 0 until it is agreed. */
    _Atomic double deadline;
};

static bool is_too_late(void *docker)
{
    return ry_now() > ((struct ry_docker *)docker)->deadline;
}

struct ry_docker *ry_docker_new(const char *socket, struct ry_error *error)
{
    struct ry_docker *docker = ry_allocate(sizeof *docker, error);

    if (!docker)
        return NULL;
    docker->socket = socket;
    docker->deadline = INFINITY;
    docker->session = ry_http_session_new(NULL, LARGEST_REPLY);

    /* Without its socket, the handle would turn to TCP. */
    if (!docker->session ||
        curl_easy_setopt(docker->session->curl, CURLOPT_UNIX_SOCKET_PATH, socket) != CURLE_OK) {
        ry_docker_free(docker);
        ry_fail(error, "libcurl cannot be set up for the socket %s", socket);
        return NULL;
    }
    curl_easy_setopt(docker->session->curl, CURLOPT_PROXY, "");
    return docker;
}

static bool explain_silence(const char *socket, CURLcode code, struct ry_error *error)
{
    struct stat file;

    if (code != CURLE_COULDNT_CONNECT)
        return ry_fail(error, "Docker gave no answer on %s (%s): see the engine's log", socket,
                       curl_easy_strerror(code));
    if (stat(socket, &file) != 0)
        return ry_fail_errno(error, "mount Docker's socket, as deploy/compose.docker.yml does: %s",
                             socket);
    if (!S_ISSOCK(file.st_mode))
        return ry_fail(error, "%s is not a socket: set DOCKER_SOCKET to Docker's", socket);
    if (access(socket, W_OK) != 0)
        return ry_fail(error,
                       "permission denied on %s: the scheduler must be in its group, so set "
                       "DOCKER_GID=%u",
                       socket, (unsigned)file.st_gid);
    return ry_fail(error,
                   "Docker does not listen on %s: start it, or restart the scheduler if Docker has "
                   "made a new socket",
                   socket);
}

static bool exchange(struct ry_docker *docker, const char *method, const char *path,
                     const json_t *body, struct ry_docker_reply *reply, struct ry_error *error)
{
    char root[32] = "http://localhost";
    struct ry_buffer sent = {0};
    struct ry_http_answer answer = {0};

    if (docker->minor)
        snprintf(root, sizeof root, "http://localhost/v1.%u", docker->minor);
    if (body)
        ry_json_dump(&sent, body, JSON_COMPACT);
    struct ry_http_request request = {.method = method,
                                      .path = path,
                                      .body = ry_buffer_text(&sent),
                                      .timeout = CALL_SECONDS,
                                      .should_stop = is_too_late,
                                      .context = docker};
    CURLcode code = sent.failed ? CURLE_OUT_OF_MEMORY
                                : ry_http_exchange(docker->session, root, &request, &answer, NULL);

    ry_buffer_free(&sent);
    reply->status = answer.status;
    reply->body = code ? NULL : json_loadb(answer.body.data, answer.body.size, 0, NULL);
    if (reply->status / 100 == 2)
        return true;
    const char *message = json_string_value(json_object_get(reply->body, "message"));

    if (code == CURLE_OK)
        ry_fail(error, "Docker answered %ld: %.300s", reply->status, message ? message : "");
    else
        explain_silence(docker->socket, code, error);

    /* It may come back as another version, which refuses ours with 400. */
    if (code != CURLE_OK || reply->status == 400)
        docker->minor = 0;
    json_decref(reply->body);
    reply->body = NULL;
    return false;
}

/* 0 unless it is 1.N. */
static unsigned minor_of(const json_t *version)
{
    const char *text = json_string_value(version);
    unsigned long minor = text && strncmp(text, "1.", 2) == 0 ? strtoul(text + 2, NULL, 10) : 0;

    return minor < 1000 ? (unsigned)minor : 0;
}

bool ry_docker_pick_version(const json_t *versions, unsigned *minor, struct ry_error *error)
{
    unsigned newest = minor_of(json_object_get(versions, "ApiVersion"));
    unsigned oldest = minor_of(json_object_get(versions, "MinAPIVersion"));

    if (!newest)
        return ry_fail(error, "what answers on --docker-socket is not Docker: it has no version");
    if (newest < OLDEST_API)
        return ry_fail(error, "Docker's API is 1.%u: upgrade it to 1.%d or later", newest,
                       OLDEST_API);
    *minor = (unsigned)ry_max(oldest, ry_min(newest, NEWEST_API));
    return true;
}

bool ry_docker_call(struct ry_docker *docker, const char *method, const char *path,
                    const json_t *body, struct ry_docker_reply *reply, struct ry_error *error)
{
    struct ry_docker_reply versions = {0};
    struct ry_docker_reply answer = {0};
    bool is_done =
        (docker->minor || (exchange(docker, "GET", "/version", NULL, &versions, error) &&
                           ry_docker_pick_version(versions.body, &docker->minor, error))) &&
        exchange(docker, method, path, body, &answer, error);

    json_decref(versions.body);
    if (reply)
        *reply = answer;
    else
        json_decref(answer.body);
    return is_done;
}

void ry_docker_set_deadline(struct ry_docker *docker, double deadline)
{
    docker->deadline = deadline;
}

void ry_docker_free(struct ry_docker *docker)
{
    if (!docker)
        return;
    ry_http_session_free(docker->session);
    free(docker);
}
