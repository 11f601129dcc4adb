/* session.h: blocking HTTP exchanges in JSON, over one kept connection. One thread uses a session
 * at a time. */
#ifndef RY_HTTP_SESSION_H
#define RY_HTTP_SESSION_H

#include "common/base/buffer.h"
#include "common/http/curl.h"
#include "common/os/output.h"

struct ry_http_request {
    const char *method;
    const char *path;
    struct ry_str body;     /* JSON. */
    double timeout;         /* 0 for none. */
    struct ry_output *sink; /* Unless NULL, it takes a good answer's body, of any size. */

    /* Unless NULL, it is asked at least about once a second, and true cancels the exchange. */
    bool (*should_stop)(void *context);
    void *context;
};

/* Valid until the session's next exchange. */
struct ry_http_answer {
    unsigned status; /* 0 if no whole answer came. */
    unsigned retry_after;
    struct ry_str body;
};

struct ry_http_session {
    CURL *curl;      /* The owner may set where and how it connects: TLS, a proxy, a socket. */
    double heard_at; /* When the exchange began, or the last bytes of its answer came. */
    char problem[CURL_ERROR_SIZE]; /* libcurl's details of the last fault; may be empty. */

    /* Private. */
    struct curl_slist *headers;
    size_t largest_body;
    struct ry_buffer body;
    const struct ry_http_request *request;
    struct ry_error *sink_error;
};

/* Copies the bearer token, which may be NULL, and does not connect yet. NULL when out of memory. */
struct ry_http_session *ry_http_session_new(const char *token, size_t largest_body);

/* Sends the request to `root` followed by its path. An answer of any status is CURLE_OK.
 * CURLE_ABORTED_BY_CALLBACK means that it was cancelled. CURLE_WRITE_ERROR means that the body is
 * too large, or that the sink failed; nothing else sets `sink_error`, which only a sink needs. */
CURLcode ry_http_exchange(struct ry_http_session *session, const char *root,
                          const struct ry_http_request *request, struct ry_http_answer *answer,
                          struct ry_error *sink_error);

/* Its two halves, for a caller that runs `curl` in between. `request` is borrowed until the end. */
CURLcode ry_http_exchange_begin(struct ry_http_session *session, const char *root,
                                const struct ry_http_request *request, struct ry_error *sink_error);
void ry_http_exchange_end(struct ry_http_session *session, CURLcode result,
                          struct ry_http_answer *answer);

/* Accepts NULL. */
void ry_http_session_free(struct ry_http_session *session);

#endif
