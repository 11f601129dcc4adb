#include "common/http/client.h"

#include "common/base/clock.h"
#include "common/http/curl.h"
#include "common/net/credential.h"

#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

#define SCORE_ROUTE "/v1/score"

enum { LARGEST_ANSWER = 1024 * 1024 * 1024, LONGEST_TOKEN = 4096 };

static const double QUIET_BEFORE_PROBE = 10;
static const double PROBE_TIMEOUT = 20;

struct ry_http_client {
    double heard_at;
    struct ry_str url;
    CURL *curl;
    struct curl_slist *headers;
    struct ry_tls_settings tls;
    bool prefers_https;
    CURLU *target;
    struct curl_slist *detour;
    struct ry_buffer answer;
    struct ry_output *sink;
    struct ry_error *sink_error;
    char problem[CURL_ERROR_SIZE];
};

static size_t collect(char *bytes, size_t size, size_t count, void *opaque)
{
    struct ry_http_client *client = opaque;
    struct ry_str piece = {bytes, size * count};
    long status = 0;

    client->heard_at = ry_now();
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (client->sink && status == 200)
        return ry_output_write(client->sink, piece, client->sink_error) ? piece.size : 0;
    ry_buffer_append(&client->answer, piece);
    return client->answer.failed || client->answer.size > LARGEST_ANSWER ? 0 : piece.size;
}

/* Work may rightly take any time, so a long call is given up only if /ready falls silent too. */
static int check_life(void *opaque, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
    struct ry_http_client *client = opaque;
    struct ry_http_answer answer = {0};
    struct ry_error ignored;

    (void)to_get, (void)got, (void)to_send, (void)sent;
    if (ry_now() - client->heard_at < QUIET_BEFORE_PROBE)
        return 0;
    struct ry_http_client *probe =
        ry_http_client_new(client->url.data, NULL, &client->tls, client->prefers_https, &ignored);

    if (probe)
        ry_http_client_call(probe,
                            &(struct ry_http_request){"GET", "/ready", .timeout = PROBE_TIMEOUT},
                            &answer, &ignored);
    ry_http_client_free(probe);
    client->heard_at = ry_now();
    return answer.status == 0;
}

static void set_options(struct ry_http_client *client)
{
    CURL *curl = client->curl;

    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_life);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->problem);
    curl_easy_setopt(curl, CURLOPT_CURLU, client->target);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, client->tls.certificate);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, client->tls.key);
    if (client->tls.ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->tls.ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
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
    client->url = ry_str_of(url);
    while (ry_str_ends_with(client->url, "/"))
        client->url.size--;
    if (ry_str_ends_with(client->url, SCORE_ROUTE)) /* People paste what they gave to curl. */
        client->url.size -= strlen(SCORE_ROUTE);
    client->curl = ry_curl_new();
    client->headers = ry_curl_json_headers(token);
    client->target = curl_url();
    if (client->curl && client->headers && client->target) {
        set_options(client);
        return client;
    }
    ry_fail(error, "out of memory");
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

/* libcurl verifies the URL's host. So that becomes the cluster's name, and the real host only the
 * place to connect to. */
static CURLcode aim_at_cluster(struct ry_http_client *client)
{
    char *host = NULL;
    struct ry_buffer line = {0};

    if (!client->detour && curl_url_get(client->target, CURLUPART_HOST, &host, 0) == CURLUE_OK) {
        ry_buffer_format(&line, "::%s:%c", host, '\0');
        client->detour = line.failed ? NULL : curl_slist_append(NULL, line.data);
    }
    curl_free(host);
    ry_buffer_free(&line);
    if (!client->detour)
        return CURLE_OUT_OF_MEMORY;
    curl_easy_setopt(client->curl, CURLOPT_CONNECT_TO, client->detour);
    curl_easy_setopt(client->curl, CURLOPT_PROXY, ""); /* no_proxy would see the wrong host. */
    return curl_url_set(client->target, CURLUPART_HOST, client->tls.name, 0) ? CURLE_URL_MALFORMAT
                                                                             : CURLE_OK;
}

static CURLcode aim(struct ry_http_client *client, const char *path)
{
    struct ry_buffer url = {0};

    if (ry_str_find(client->url, 0, "://") == RY_NOT_FOUND)
        ry_buffer_append(&url, ry_str_of(client->prefers_https ? "https://" : "http://"));
    ry_buffer_format(&url, "%.*s%s%c", RY_STR_ARG(client->url), path, '\0');
    CURLcode result = CURLE_OK;

    if (url.failed)
        result = CURLE_OUT_OF_MEMORY;
    else if (curl_url_set(client->target, CURLUPART_URL, url.data, CURLU_NON_SUPPORT_SCHEME))
        result = CURLE_URL_MALFORMAT;
    else if (client->tls.ca && strncasecmp(url.data, "https:", strlen("https:")) == 0)
        result = aim_at_cluster(client);
    ry_buffer_free(&url);
    return result;
}

static const char *advice_for(CURLcode result)
{
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return "; see ROLLYARD_TLS_CA and ROLLYARD_TLS_NAME";
    return result == CURLE_SSL_CONNECT_ERROR ? "; does it serve HTTPS?" : "";
}

static CURLcode perform(struct ry_http_client *client, const struct ry_http_request *request)
{
    CURLcode result = aim(client, request->path);

    curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    if (request->body.size) {
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, request->body.data);
    }
    curl_easy_setopt(client->curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout * 1000));
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, (long)(request->timeout > 0));
    client->heard_at = ry_now();
    return result ? result : curl_easy_perform(client->curl);
}

bool ry_http_client_call(struct ry_http_client *client, const struct ry_http_request *request,
                         struct ry_http_answer *answer, struct ry_error *error)
{
    long status = 0;
    curl_off_t retry_after = 0;

    *answer = (struct ry_http_answer){0};
    ry_buffer_clear(&client->answer);
    client->problem[0] = '\0';
    client->sink = request->sink;
    client->sink_error = error;
    CURLcode result = perform(client, request);

    if (result == CURLE_WRITE_ERROR && request->sink)
        return false;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return ry_fail(error, "%.*s has stopped answering, even at /ready",
                       RY_STR_ARG(client->url));
    if (result)
        return ry_fail(error, "cannot reach %.*s: %s%s", RY_STR_ARG(client->url),
                       *client->problem ? client->problem : curl_easy_strerror(result),
                       advice_for(result));
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after);
    *answer = (struct ry_http_answer){(unsigned)status, (unsigned)retry_after,
                                      ry_buffer_text(&client->answer)};
    return status == 200 || explain_refusal(client, answer, error);
}

void ry_http_client_free(struct ry_http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    curl_slist_free_all(client->detour);
    curl_url_cleanup(client->target);
    ry_buffer_free(&client->answer);
    free(client);
}
