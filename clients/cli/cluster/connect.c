#include "clients/cli/cluster/connect.h"

#include "common/service/settings.h"

#include <stdlib.h>

/* Longer than a service waits for another. */
static const double TIMEOUT = 15;

static const char *variable(const char *name)
{
    const char *text = getenv(name);

    return text && *text ? text : NULL;
}

struct ry_http_client *ry_connect(const char *url, struct ry_error *error)
{
    const char *token = variable("ROLLYARD_TOKEN");
    const char *token_file = token ? NULL : variable("ROLLYARD_TOKEN_FILE");
    const char *name = variable("ROLLYARD_TLS_NAME");
    const char *scope = variable("ROLLYARD_TLS_ONLY");
    struct ry_tls_settings tls = {variable("ROLLYARD_TLS_CERT"), variable("ROLLYARD_TLS_KEY"),
                                  variable("ROLLYARD_TLS_CA"), name ? name : RY_TLS_DEFAULT_NAME};
    bool prefers_https = (tls.ca || tls.certificate) && !(scope && strcmp(scope, "nng") == 0);
    struct ry_http_client *client = NULL;
    struct ry_arena arena = {0};

    url = url ? url : variable("ROLLYARD_URL");
    if (!url)
        url = prefers_https ? "https://127.0.0.1:8080" : "http://127.0.0.1:8080";
    if (!token_file || ry_token_read_file(token_file, &token, &arena, error))
        client = ry_http_client_new(url, token, &tls, prefers_https, error);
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
