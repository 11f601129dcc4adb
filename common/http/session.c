#include "common/http/session.h"

#include "common/base/clock.h"

#include <math.h>
#include <stdlib.h>

static const double LONGEST_TIMEOUT = 1e6; /* Its milliseconds fit in any long. */

static size_t collect(char *bytes, size_t size, size_t count, void *opaque)
{
    struct ry_http_session *session = opaque;
    struct ry_str piece = {bytes, size * count};
    long status = 0;

    session->heard_at = ry_now();
    curl_easy_getinfo(session->curl, CURLINFO_RESPONSE_CODE, &status);
    if (session->request->sink && status == 200)
        return ry_output_write(session->request->sink, piece, session->sink_error) ? piece.size : 0;
    ry_buffer_append(&session->body, piece);
    return session->body.failed || session->body.size > session->largest_body ? 0 : piece.size;
}

static int on_progress(void *opaque, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    const struct ry_http_request *request = ((struct ry_http_session *)opaque)->request;

    (void)to_get, (void)got, (void)to_send, (void)sent;
    return request && request->should_stop && request->should_stop(request->context);
}

struct ry_http_session *ry_http_session_new(const char *token, size_t largest_body)
{
    struct ry_http_session *session = calloc(1, sizeof *session);

    if (!session || !(session->curl = ry_curl_new()) ||
        !(session->headers = ry_curl_json_headers(token))) {
        ry_http_session_free(session);
        return NULL;
    }
    session->largest_body = largest_body;
    curl_easy_setopt(session->curl, CURLOPT_HTTPHEADER, session->headers);
    curl_easy_setopt(session->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(session->curl, CURLOPT_WRITEDATA, session);
    curl_easy_setopt(session->curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(session->curl, CURLOPT_XFERINFODATA, session);
    curl_easy_setopt(session->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(session->curl, CURLOPT_ERRORBUFFER, session->problem);
    return session;
}

static CURLcode prepare(CURL *curl, const char *root, const struct ry_http_request *request)
{
    struct ry_buffer url = {0};

    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (request->body.size || strcmp(request->method, "POST") == 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    }
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     (long)ceil(fmin(request->timeout, LONGEST_TIMEOUT) * 1000));
    ry_buffer_format(&url, "%s%s%c", root, request->path, '\0');
    CURLcode fault =
        url.failed ? CURLE_OUT_OF_MEMORY : curl_easy_setopt(curl, CURLOPT_URL, url.data);

    ry_buffer_free(&url);
    return fault ? fault : curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
}

CURLcode ry_http_exchange_begin(struct ry_http_session *session, const char *root,
                                const struct ry_http_request *request, struct ry_error *sink_error)
{
    ry_buffer_clear(&session->body);
    session->problem[0] = '\0';
    session->request = request;
    session->sink_error = sink_error;
    session->heard_at = ry_now();
    return prepare(session->curl, root, request);
}

void ry_http_exchange_end(struct ry_http_session *session, CURLcode result,
                          struct ry_http_answer *answer)
{
    long status = 0;
    curl_off_t retry_after = 0;

    if (!result) {
        curl_easy_getinfo(session->curl, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_getinfo(session->curl, CURLINFO_RETRY_AFTER, &retry_after);
    }
    session->request = NULL;
    *answer = (struct ry_http_answer){
        .status = (unsigned)status,
        .retry_after = (unsigned)ry_min((size_t)retry_after, UINT_MAX),
        .body = result ? RY_STR("") : ry_buffer_text(&session->body),
    };
}

CURLcode ry_http_exchange(struct ry_http_session *session, const char *root,
                          const struct ry_http_request *request, struct ry_http_answer *answer,
                          struct ry_error *sink_error)
{
    CURLcode result = ry_http_exchange_begin(session, root, request, sink_error);

    if (!result)
        result = curl_easy_perform(session->curl);
    ry_http_exchange_end(session, result, answer);
    return result;
}

void ry_http_session_free(struct ry_http_session *session)
{
    if (!session)
        return;
    curl_easy_cleanup(session->curl);
    curl_slist_free_all(session->headers);
    ry_buffer_free(&session->body);
    free(session);
}
