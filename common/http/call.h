/* call.h: one HTTP request as a route's handlers see it.
 *
 * A call's handlers run one at a time, and unless the call says `may_block` they must not wait. A
 * handler that has nothing to say yet returns false, and holds no thread. It is called again after
 * ry_http_wake, and from `sleeps_until` on several times a second, so it can watch its deadline. */
#ifndef RY_HTTP_CALL_H
#define RY_HTTP_CALL_H

#include "common/base/buffer.h"
#include "common/base/code.h"

#include <jansson.h>

enum { RY_HTTP_SMALL_BODY = 64 * 1024, RY_HTTP_LONGEST_ID = 128 };

struct ry_http_call {
    void *context; /* The route's. */
    void *state;   /* The handlers' own; NULL at first. */
    const char *method;
    const char *route_name;
    const char *path_rest; /* The path from the route's '*' on. */
    char request_id[RY_HTTP_LONGEST_ID + 1];
    bool is_authorized;
    uint64_t announced_size; /* Content-Length, or 0. */
    size_t max_body;         /* `begin` may change it. */
    struct ry_buffer body;   /* Unless the route has `receive`. */

    bool may_block;        /* At first the route's. It holds for the next `respond` only. */
    bool is_on_own_thread; /* This `respond` is. */
    double sleeps_until;   /* By ry_now. */

    struct ry_buffer reply;
    unsigned status; /* 0 until there is a reply. */
    const char *content_type;
    unsigned retry_after;    /* Seconds; 0 for no such header. */
    const char *page_policy; /* For HTML: its Content-Security-Policy, valid until `end`. */
};

struct ry_http_route {
    const char *method;
    const char *path; /* One '*' may stand for a segment. */

    /* The query parameters that it takes, separated by spaces, with "..." after one that may be
     * repeated. The server refuses any other, so `begin` and `respond` see only these. */
    const char *parameters;

    bool is_public; /* Served without the token. */
    bool is_work;   /* Kept to the CPU limit, and refused while draining. */
    bool may_block; /* The first `respond` gets a thread to itself. */

    /* For callers that cannot set headers: the token may also be a Basic password, or ?token=. */
    bool takes_url_token;

    /* For callers that retry nothing else: a refusal with 429 or 503 is sent as 504. */
    bool asks_for_retries_with_504;

    size_t max_body;  /* 0 for RY_HTTP_SMALL_BODY. */
    const char *name; /* Optional, for a handler that serves several routes. */

    /* Optional. After the headers; it may refuse. */
    void (*begin)(struct ry_http_call *call);

    /* Optional. Takes each piece of the body, and may refuse. False asks for a pause. */
    bool (*receive)(struct ry_http_call *call, struct ry_str bytes);

    /* After the body. True once the reply is whole. If it returns false with a status set, what is
     * in `reply` is sent, and later calls add to the stream. */
    bool (*respond)(struct ry_http_call *call);

    /* Optional. Whenever `state` is set, however the call ended. No wake may follow it. */
    void (*end)(struct ry_http_call *call);
};

/* Safe from any thread. */
void ry_http_wake(struct ry_http_call *call);

/* Ends the connection, even if the client is not reading. Safe from any thread until `end`. */
void ry_http_drop(struct ry_http_call *call);

/* Whether the client has closed its end. Safe from any thread until `end`. */
bool ry_http_has_client_left(const struct ry_http_call *call);

/* NULL if it is absent. */
const char *ry_http_header(const struct ry_http_call *call, const char *name);

/* Visits the query's parameters, in order, until `visit` returns false. A value may hold NUL. */
void ry_http_query(const struct ry_http_call *call,
                   bool (*visit)(void *context, const char *key, struct ry_str value),
                   void *context);

/* The value of one parameter, which ends with a NUL and may hold more. NULL data if it is absent.
 */
struct ry_str ry_http_parameter(const struct ry_http_call *call, const char *key);

/* An error's line, for a stream whose status has gone out. */
void ry_http_write_error(struct ry_buffer *out, unsigned status, const char *message);

/* These return true, for `respond` to return. */

/* `content_type` must be static. The body is what `reply` holds. */
bool ry_http_reply(struct ry_http_call *call, unsigned status, const char *content_type);

/* Takes `value`, which is NULL if memory ran out. */
bool ry_http_reply_json(struct ry_http_call *call, unsigned status, json_t *value);

/* Replies {"error": {"code", "message"}}, and logs it. */
bool ry_http_refuse(struct ry_http_call *call, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same after a call to `service`, which may be repeated, has failed. */
bool ry_http_refuse_for(struct ry_http_call *call, const char *service, enum ry_code code,
                        const char *message);

#endif
