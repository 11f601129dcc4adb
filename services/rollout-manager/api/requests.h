/* requests.h: what the handlers of jobs and engines share. */
#ifndef RY_MANAGER_API_REQUESTS_H
#define RY_MANAGER_API_REQUESTS_H

#include "common/base/code.h"
#include "common/http/call.h"
#include "common/service/settings.h"

struct ry_job_id {
    char text[RY_LONGEST_NAME + 2];
};

/* From the path. */
struct ry_job_id ry_job_id_of(const struct ry_http_call *call);

/* For a body without an id: the Idempotency-Key, or else a new one, in `storage`. */
const char *ry_implied_job_id(const struct ry_http_call *call, struct ry_job_id *storage);

/* The query's `wait`, or 0. False after a refusal. */
bool ry_read_wait(struct ry_http_call *call, double *wait);
bool ry_read_wait_of(struct ry_http_call *call, double longest, double *wait);

/* A new reference to an object, which is empty for an empty body. Unless `only_key` is NULL it may
 * have no other. NULL after a refusal. */
json_t *ry_read_small_body(struct ry_http_call *call, const char *only_key);

/* ry_http_wake, for a waiter whose owner is the call. */
void ry_wake_call(void *call);

/* Returns true, for `respond` to return. */
bool ry_refuse_with(struct ry_http_call *call, enum ry_code code, const struct ry_error *error);

#endif
