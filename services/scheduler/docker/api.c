#include "scheduler/docker/api.h"

#include "common/base/clock.h"
#include "common/http/curl.h"
#include "common/json/json_dump.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OLDEST_API = 25, NEWEST_API = 47, LARGEST_REPLY = 16 * 1024 * 1024, CALL_SECONDS = 30 };

struct ry_docker {
    const char *socket;
    CURL *curl;
    struct curl_slist *headers;
    unsigned minor; /* 0 until it is agreed. */
    _Atomic double deadline;
};

static size_t receive(char *data, size_t size, size_t count, void *opaque)
{
    struct ry_buffer *text = opaque;

    ry_buffer_append(text, (struct ry_str){data, size * count});
    return text->failed || text->size > LARGEST_REPLY ? 0 : size * count;
}

static int is_too_late(void *opaque, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    struct ry_docker *docker = opaque;

    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ry_now() > docker->deadline;
}

struct ry_docker *ry_docker_new(const char *socket, struct ry_error *error)
{
    struct ry_docker *docker = ry_allocate(sizeof *docker, error);

    if (!docker)
        return NULL;
    docker->socket = socket;
    docker->deadline = INFINITY;
    docker->curl = ry_curl_new();
    docker->headers = ry_curl_json_headers(NULL);

    /* Without its socket, the handle would turn to TCP. */
    if (!docker->curl || !docker->headers ||
        curl_easy_setopt(docker->curl, CURLOPT_UNIX_SOCKET_PATH, socket) != CURLE_OK) {
        ry_docker_free(docker);
        ry_fail(error, "libcurl cannot be set up for the socket %s", socket);
        return NULL;
    }
    curl_easy_setopt(docker->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(docker->curl, CURLOPT_HTTPHEADER, docker->headers);
    curl_easy_setopt(docker->curl, CURLOPT_TIMEOUT, (long)CALL_SECONDS);
    curl_easy_setopt(docker->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(docker->curl, CURLOPT_XFERINFOFUNCTION, is_too_late);
    curl_easy_setopt(docker->curl, CURLOPT_XFERINFODATA, docker);
    curl_easy_setopt(docker->curl, CURLOPT_NOPROGRESS, 0L);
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
    struct ry_buffer url = {0};
    struct ry_buffer sent = {0};
    struct ry_buffer received = {0};

    ry_buffer_format(&url, "http://localhost");
    if (docker->minor)
        ry_buffer_format(&url, "/v1.%u", docker->minor);
    ry_buffer_format(&url, "%s%c", path, '\0');
    if (body)
        ry_json_dump(&sent, body, JSON_COMPACT);
    curl_easy_setopt(docker->curl, CURLOPT_POSTFIELDSIZE, (long)sent.size);
    curl_easy_setopt(docker->curl, CURLOPT_POSTFIELDS, ry_buffer_text(&sent).data);
    if (strcmp(method, "POST") != 0)
        curl_easy_setopt(docker->curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(docker->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(docker->curl, CURLOPT_URL, url.failed ? NULL : url.data);
    curl_easy_setopt(docker->curl, CURLOPT_WRITEDATA, &received);
    CURLcode code = sent.failed ? CURLE_OUT_OF_MEMORY : curl_easy_perform(docker->curl);

    *reply = (struct ry_docker_reply){0};
    if (code == CURLE_OK) {
        curl_easy_getinfo(docker->curl, CURLINFO_RESPONSE_CODE, &reply->status);
        reply->body = json_loadb(ry_buffer_text(&received).data, received.size, 0, NULL);
    }
    ry_buffer_free(&url);
    ry_buffer_free(&sent);
    ry_buffer_free(&received);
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
    curl_easy_cleanup(docker->curl);
    curl_slist_free_all(docker->headers);
    free(docker);
}
