#include "common/http/client.h"

#include "common/clock.h"
#include "common/net/credential.h"

#include <curl/curl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>

#define SCORE_ROUTE "/v1/score"

enum { CONNECT_SECONDS = 10, LARGEST_ANSWER = 1024 * 1024 * 1024, LONGEST_TOKEN = 4096 };

static const double QUIET_BEFORE_PROBE = 10;
static const double PROBE_TIMEOUT = 20;

struct ry_http_client {
    double heard_at;
    struct ry_str url;
    CURL *curl;
    struct curl_slist *headers;
    struct ry_buffer answer;
    char problem[CURL_ERROR_SIZE];
};

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static size_t collect(char *bytes, size_t size, size_t count, void *opaque)
{
    struct ry_buffer *answer = opaque;

    ry_buffer_append(answer, (struct ry_str){bytes, size * count});
    return answer->failed || answer->size > LARGEST_ANSWER ? 0 : size * count;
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
    struct ry_http_client *probe = ry_http_client_new(client->url.data, NULL, &ignored);

    if (probe)
        ry_http_client_call(probe,
                            &(struct ry_http_request){"GET", "/ready", .timeout = PROBE_TIMEOUT},
                            &answer, &ignored);
    ry_http_client_free(probe);
    client->heard_at = ry_now();
    return answer.status == 0;
}

static bool add_header(struct ry_http_client *client, const char *header)
{
    struct curl_slist *longer = curl_slist_append(client->headers, header);

    client->headers = longer ? longer : client->headers;
    return longer != NULL;
}

static void set_options(struct ry_http_client *client, const char *token)
{
    CURL *curl = client->curl;

    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "http");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->answer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_life);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->problem);
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    if (token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
}

struct ry_http_client *ry_http_client_new(const char *url, const char *token,
                                          struct ry_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (token && !ry_is_visible_word(token, LONGEST_TOKEN)) {
        ry_fail(error, "the token must be visible ASCII characters, without spaces");
        return NULL;
    }
    struct ry_http_client *client = ry_allocate(sizeof *client, error);

    if (!client)
        return NULL;
    pthread_once(&once, start_curl);
    client->url = ry_str_of(url);
    while (ry_str_ends_with(client->url, "/"))
        client->url.size--;
    if (ry_str_ends_with(client->url, SCORE_ROUTE)) /* People paste what they gave to curl. */
        client->url.size -= strlen(SCORE_ROUTE);
    client->curl = curl_easy_init();
    if (client->curl && add_header(client, "Content-Type: application/json") &&
        add_header(client, "Expect:")) {
        set_options(client, token);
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

static CURLcode perform(struct ry_http_client *client, const struct ry_http_request *request)
{
    struct ry_buffer url = {0};

    ry_buffer_format(&url, "%.*s%s%c", RY_STR_ARG(client->url), request->path, '\0');
    CURLcode result =
        url.failed ? CURLE_OUT_OF_MEMORY : curl_easy_setopt(client->curl, CURLOPT_URL, url.data);

    ry_buffer_free(&url);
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
    CURLcode result = perform(client, request);

    if (result == CURLE_ABORTED_BY_CALLBACK)
        return ry_fail(error, "%.*s has stopped answering, even at /ready",
                       RY_STR_ARG(client->url));
    if (result)
        return ry_fail(error, "cannot reach %.*s: %s", RY_STR_ARG(client->url),
                       *client->problem ? client->problem : curl_easy_strerror(result));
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
    ry_buffer_free(&client->answer);
    free(client);
}
