#include "common/http/client.h"

#include "common/base/clock.h"
#include "common/net/credential.h"

#include <assert.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

#define SCORE_ROUTE "/v1/score"

enum { LARGEST_ANSWER = 1024 * 1024 * 1024, LONGEST_TOKEN = 4096 };

static const double QUIET_BEFORE_PROBE = 10;
static const double PROBE_TIMEOUT = 20;

struct ry_http_client {
    struct ry_str url;     /* As the user wrote it, for messages. */
    struct ry_buffer root; /* A C string: what libcurl is given before each path. */
    struct ry_http_session *session;
    struct ry_tls_settings tls;
    bool prefers_https;
    struct curl_slist *connect_to;
};

static struct ry_str without_last_slashes(const char *text)
{
    struct ry_str url = ry_str_of(text);

    while (ry_str_ends_with(url, "/"))
        url.size--;
    return url;
}

/* Work may rightly take any time, so a long call is given up only if /ready falls silent too. */
static bool has_died(void *opaque)
{
    struct ry_http_client *client = opaque;
    struct ry_http_request ready = {.method = "GET", .path = "/ready", .timeout = PROBE_TIMEOUT};
    struct ry_http_answer answer = {0};
    struct ry_error ignored;

    if (ry_now() - client->session->heard_at < QUIET_BEFORE_PROBE)
        return false;
    struct ry_http_client *probe =
        ry_http_client_new(client->url.data, NULL, &client->tls, client->prefers_https, &ignored);

    if (probe)
        ry_http_client_call(probe, &ready, &answer, &ignored);
    ry_http_client_free(probe);
    client->session->heard_at = ry_now();
    return answer.status == 0;
}

/* libcurl verifies the URL's host. So that becomes the cluster's name, and the real host only the
 * place to connect to. */
static bool aim_at_cluster(struct ry_http_client *client)
{
    CURLU *target = curl_url();
    char *host = NULL;
    char *root = NULL;
    struct ry_buffer line = {0};

    if (target && !curl_url_set(target, CURLUPART_URL, client->root.data, 0) &&
        !curl_url_get(target, CURLUPART_HOST, &host, 0) &&
        !curl_url_set(target, CURLUPART_HOST, client->tls.name, 0) &&
        !curl_url_get(target, CURLUPART_URL, &root, 0)) {
        ry_buffer_format(&line, "::%s:%c", host, '\0');
        client->connect_to = line.failed ? NULL : curl_slist_append(NULL, line.data);
        ry_buffer_clear(&client->root);
        ry_buffer_format(&client->root, "%.*s%c", RY_STR_ARG(without_last_slashes(root)), '\0');
    }
    curl_free(host);
    curl_free(root);
    curl_url_cleanup(target);
    ry_buffer_free(&line);
    curl_easy_setopt(client->session->curl, CURLOPT_CONNECT_TO, client->connect_to);
    curl_easy_setopt(client->session->curl, CURLOPT_PROXY, ""); /* no_proxy sees the wrong host. */
    return client->connect_to && !client->root.failed;
}

static bool set_up(struct ry_http_client *client, const char *token, struct ry_error *error)
{
    if (ry_str_find(client->url, 0, "://") == RY_NOT_FOUND)
        ry_buffer_append(&client->root, ry_str_of(client->prefers_https ? "https://" : "http://"));
    ry_buffer_format(&client->root, "%.*s%c", RY_STR_ARG(client->url), '\0');
    if (client->root.failed || !(client->session = ry_http_session_new(token, LARGEST_ANSWER)))
        return ry_fail(error, "out of memory");
    curl_easy_setopt(client->session->curl, CURLOPT_SSLCERT, client->tls.certificate);
    curl_easy_setopt(client->session->curl, CURLOPT_SSLKEY, client->tls.key);
    if (!client->tls.ca)
        return true;
    curl_easy_setopt(client->session->curl, CURLOPT_CAINFO, client->tls.ca);
    curl_easy_setopt(client->session->curl, CURLOPT_CAPATH, NULL);
    return strncasecmp(client->root.data, "https:", strlen("https:")) != 0 ||
           aim_at_cluster(client) ||
           ry_fail(error, "cannot reach %.*s: %s", RY_STR_ARG(client->url),
                   curl_easy_strerror(CURLE_URL_MALFORMAT));
}

/* libcurl's messages do not say what is wrong with a file, and it would ask for a password. */
static bool check_files(const struct ry_tls_settings *settings, struct ry_error *error)
{
    struct ry_tls *tls = ry_tls_open(settings, error);
    bool are_good = tls != NULL;

    ry_tls_free(tls);
    return are_good;
}

struct ry_http_client *ry_http_client_new(const char *url, const char *token,
                                          const struct ry_tls_settings *tls, bool prefers_https,
                                          struct ry_error *error)
{
    if (token && !ry_is_visible_word(token, LONGEST_TOKEN)) {
        ry_fail(error, "the token must be visible ASCII characters, without spaces");
        return NULL;
    }
    struct ry_http_client *client =
        check_files(tls, error) ? ry_allocate(sizeof *client, error) : NULL;

    if (!client)
        return NULL;
    client->tls = *tls;
    client->prefers_https = prefers_https;
    client->url = without_last_slashes(url);
    if (ry_str_ends_with(client->url, SCORE_ROUTE)) /* People paste what they gave to curl. */
        client->url.size -= strlen(SCORE_ROUTE);
    if (set_up(client, token, error))
        return client;
    ry_http_client_free(client);
    return NULL;
}

static bool explain_refusal(const struct ry_http_client *client,
                            const struct ry_http_answer *answer, struct ry_error *error)
{
    json_t *body = json_loadb(answer->body.data, answer->body.size, 0, NULL);
    const char *message =
        json_string_value(json_object_get(json_object_get(body, "error"), "message"));
    struct ry_buffer printable = {0};

    ry_buffer_append_printable(&printable,
                               ry_str_of(message ? message : "is it a Rollyard service?"));
    if (answer->status == 401)
        ry_fail(error, "%.*s answered that the token is missing or wrong; see ROLLYARD_TOKEN",
                RY_STR_ARG(client->url));
    else
        ry_fail(error, "%.*s answered %u: %.*s", RY_STR_ARG(client->url), answer->status,
                RY_STR_ARG(ry_buffer_text(&printable)));
    ry_buffer_free(&printable);
    json_decref(body);
    return false;
}

static const char *advice_for(CURLcode result)
{
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return "; see ROLLYARD_TLS_CA and ROLLYARD_TLS_NAME";
    return result == CURLE_SSL_CONNECT_ERROR ? "; does it serve HTTPS?" : "";
}

static bool check_answer(const struct ry_http_client *client, CURLcode result,
                         const struct ry_http_answer *answer, struct ry_error *error)
{
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return ry_fail(error, "%.*s has stopped answering, even at /ready",
                       RY_STR_ARG(client->url));
    if (result)
        return ry_fail(error, "cannot reach %.*s: %s%s", RY_STR_ARG(client->url),
                       *client->session->problem ? client->session->problem
                                                 : curl_easy_strerror(result),
                       advice_for(result));
    return answer->status == 200 || explain_refusal(client, answer, error);
}

bool ry_http_client_call(struct ry_http_client *client, const struct ry_http_request *request,
                         struct ry_http_answer *answer, struct ry_error *error)
{
    struct ry_http_request watched = *request;

    assert(client->session);
    if (request->timeout == 0) {
        watched.should_stop = has_died;
        watched.context = client;
    }
    CURLcode result = ry_http_exchange(client->session, client->root.data, &watched, answer, error);

    if (result == CURLE_WRITE_ERROR && request->sink)
        return false;
    return check_answer(client, result, answer, error);
}

CURL *ry_http_client_begin(struct ry_http_client *client, const struct ry_http_request *request)
{
    assert(request->timeout > 0 && !request->sink);
    return ry_http_exchange_begin(client->session, client->root.data, request, NULL)
               ? NULL
               : client->session->curl;
}

bool ry_http_client_end(struct ry_http_client *client, CURLcode result,
                        struct ry_http_answer *answer, struct ry_error *error)
{
    ry_http_exchange_end(client->session, result, answer);
    return check_answer(client, result, answer, error);
}

void ry_http_client_write_url(const struct ry_http_client *client, struct ry_buffer *out)
{
    size_t scheme_end = ry_str_find(client->url, 0, "://");
    struct ry_str rest = ry_str_from(client->url, scheme_end == RY_NOT_FOUND ? 0 : scheme_end + 3);
    size_t user_end = ry_str_find_last(ry_str_slice(rest, 0, ry_str_find(rest, 0, "/")), "@");

    ry_buffer_format(out, "%.*s://%.*s", (int)strcspn(client->root.data, ":"), client->root.data,
                     RY_STR_ARG(ry_str_from(rest, user_end == RY_NOT_FOUND ? 0 : user_end + 1)));
}

void ry_http_client_free(struct ry_http_client *client)
{
    if (!client)
        return;
    ry_http_session_free(client->session);
    curl_slist_free_all(client->connect_to);
    ry_buffer_free(&client->root);
    free(client);
}
