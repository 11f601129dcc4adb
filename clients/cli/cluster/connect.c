#include "clients/cli/cluster/connect.h"

#include "common/config/setting.h"

#include <pthread.h>
#include <stdlib.h>

/* Longer than a service waits for another. */
static const double TIMEOUT = 15;

/* Read once, as clients borrow from it. */
static struct {
    struct ry_arena arena;
    const char *url;
    const char *token;
    const char *token_file;
    struct ry_tls_settings tls;
    bool prefers_https;
} usual;

static const char *variable(const char *name, const char *fallback)
{
    const char *text = ry_variable(name, &usual.arena);

    return text ? text : fallback;
}

static void read_variables(void)
{
    usual.token = variable("ROLLYARD_TOKEN", NULL);
    usual.token_file = usual.token ? NULL : variable("ROLLYARD_TOKEN_FILE", NULL);
    usual.tls = (struct ry_tls_settings){
        variable("ROLLYARD_TLS_CERT", NULL), variable("ROLLYARD_TLS_KEY", NULL),
        variable("ROLLYARD_TLS_CA", NULL), variable("ROLLYARD_TLS_NAME", RY_TLS_DEFAULT_NAME)};
    usual.prefers_https = (usual.tls.ca || usual.tls.certificate) &&
                          strcmp(variable("ROLLYARD_TLS_ONLY", ""), "nng") != 0;
    usual.url = variable("ROLLYARD_URL",
                         usual.prefers_https ? "https://127.0.0.1:8080" : "http://127.0.0.1:8080");
}

struct ry_http_client *ry_connect(const char *url, struct ry_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct ry_http_client *client = NULL;
    struct ry_arena arena = {0};

    pthread_once(&once, read_variables);
    const char *token = usual.token;

    if (!usual.token_file || ry_token_read_file(usual.token_file, &token, &arena, error))
        client = ry_http_client_new(url ? url : usual.url, token, &usual.tls, usual.prefers_https,
                                    error);
    ry_arena_free(&arena);
    return client;
}

json_t *ry_fetch_json(const char *url, const struct ry_http_request *request, unsigned *status,
                      struct ry_error *error)
{
    struct ry_http_client *client = ry_connect(url, error);
    struct ry_http_answer answer = {0};
    json_t *value = NULL;

    if (client && ry_http_client_call(client, request, &answer, error) &&
        !(value = json_loadb(answer.body.data, answer.body.size, 0, NULL)))
        ry_fail(error, "the answer to %s is not JSON; is the URL that of a Rollyard service?",
                request->path);
    *status = answer.status;
    ry_http_client_free(client);
    return value;
}

json_t *ry_send_json(const char *url, const char *method, const char *path, const json_t *body,
                     unsigned *status, struct ry_error *error)
{
    char *text = body ? json_dumps(body, 0) : NULL;
    struct ry_http_request request = {method, path, ry_str_of(text ? text : ""),
                                      .timeout = TIMEOUT};
    json_t *answer = NULL;

    *status = 0;
    if (text || !body || ry_fail(error, "out of memory"))
        answer = ry_fetch_json(url, &request, status, error);
    free(text);
    return answer;
}
