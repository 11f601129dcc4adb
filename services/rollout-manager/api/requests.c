#include "rollout-manager/api/requests.h"

#include "common/base/random.h"
#include "common/base/values.h"
#include "common/rpc/message_json.h"

#include <inttypes.h>
#include <stdio.h>

static const double LONGEST_WAIT = 10;

struct ry_job_id ry_job_id_of(const struct ry_http_call *call)
{
    struct ry_job_id id;

    snprintf(id.text, sizeof id.text, "%.*s", (int)strcspn(call->path_rest, "/"), call->path_rest);
    return id;
}

const char *ry_implied_job_id(const struct ry_http_call *call, struct ry_job_id *storage)
{
    const char *key = ry_http_header(call, "Idempotency-Key");

    snprintf(storage->text, sizeof storage->text, "%016" PRIx64, ry_random());
    return key ? key : storage->text;
}

bool ry_read_wait_of(struct ry_http_call *call, double longest, double *wait)
{
    const char *text = ry_http_parameter(call, "wait").data;

    *wait = 0;
    return !text || (ry_read_duration(text, wait) && *wait >= 0 && *wait <= longest) ||
           !ry_http_refuse(call, 400, "wait must be a time of up to %g s", longest);
}

bool ry_read_wait(struct ry_http_call *call, double *wait)
{
    return ry_read_wait_of(call, LONGEST_WAIT, wait);
}

/* The parser's own message would quote the text at the fault, which may be a key. */
json_t *ry_read_small_body(struct ry_http_call *call, const char *only_key)
{
    struct ry_str text = ry_buffer_text(&call->body);
    json_error_t fault = {0};
    json_t *body = ry_str_trim(text).size
                       ? json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &fault)
                       : json_object();

    if (!body)
        ry_http_refuse(call, 400, "invalid JSON at line %d, column %d", fault.line, fault.column);
    else if (!json_is_object(body))
        ry_http_refuse(call, 400, "expected a JSON object");
    else if (only_key && json_object_size(body) > (json_object_get(body, only_key) != NULL))
        ry_http_refuse(call, 400, "the body may have only the key \"%s\"", only_key);
    else
        return body;
    json_decref(body);
    return NULL;
}

void ry_wake_call(void *call)
{
    ry_http_wake(call);
}

bool ry_refuse_with(struct ry_http_call *call, enum ry_code code, const struct ry_error *error)
{
    if (code == RY_UNAVAILABLE)
        call->retry_after = 1;
    return ry_http_refuse(call, ry_code_http_status(code), "%s", error->message);
}
