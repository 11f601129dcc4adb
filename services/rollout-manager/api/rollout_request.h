/* rollout_request.h: the body of POST /v1/rollouts, and of POST /v1/rollouts/ID/prompts. */
#ifndef RY_MANAGER_API_ROLLOUT_REQUEST_H
#define RY_MANAGER_API_ROLLOUT_REQUEST_H

#include "common/rows/batch.h"
#include "rollout-manager/rollouts/settings.h"

/* The batch's text is the body, which the caller puts there. Item N of "prompts" counts as line N.
 */
struct ry_rollout_request {
    struct ry_batch prompts;
    struct ry_rollout_settings settings;
    const char *id; /* NULL for none. */
    bool has_more;
    json_t *engines; /* As they were given; NULL for none. */
    json_t *members; /* Owns the two above, and the column names. */
};

/* The free is due after a failure too. */
bool ry_rollout_request_read(struct ry_rollout_request *request, struct ry_error *error);

/* Likewise, for more prompts. `offset` is -1 if there is none. */
bool ry_append_request_read(struct ry_rollout_request *request, int64_t *offset,
                            struct ry_error *error);
void ry_rollout_request_free(struct ry_rollout_request *request);

#endif
