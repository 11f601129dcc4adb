/* refusal.h: what a model server's refusal means, whichever server it is. No sockets here. */
#ifndef RY_HTTP_REFUSAL_H
#define RY_HTTP_REFUSAL_H

#include "common/base/error.h"
#include "common/json/json_scan.h"

/* How a request ended, which decides who is blamed and whether it is repeated. */
enum ry_call_outcome {
    RY_GENERATED,
    RY_OVERFLOWED, /* The prompt does not fit the context. */
    RY_REJECTED,   /* The engine will never take this request. */
    RY_OVERLOADED, /* 429 or 503. */
    RY_ABORTED,    /* By the engine, as for new weights. */
    RY_GAPPED,     /* llama.cpp left tokens out of its stream. */
    RY_BROKEN,     /* 5xx, garbage or a cut connection. */
    RY_TIMED_OUT,
    RY_UNREACHABLE,
    RY_BARRED, /* A wrong key or model. */
    RY_ROUTE_ABSENT,
};

/* For an answer whose status is not 200. */
enum ry_call_outcome ry_reply_classify(unsigned status, struct ry_str body,
                                       struct ry_error *problem);

/* Its two halves, for an error that comes inside a stream. */
enum ry_call_outcome ry_refusal_outcome(unsigned status, struct ry_str message);
void ry_refusal_quote(struct ry_error *problem, const char *opening, unsigned status,
                      struct ry_json_value message);

/* Looks near the start of `text`, with _ as a space. `phrases` are in lower case, and end with
 * NULL. */
bool ry_refusal_mentions(struct ry_str text, const char *const *phrases);

#endif
