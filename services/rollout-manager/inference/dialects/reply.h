/* reply.h: an engine's answer to one request, checked and added to a sample. No sockets here. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_REPLY_H
#define RY_MANAGER_INFERENCE_DIALECTS_REPLY_H

#include "common/http/refusal.h"
#include "rollout-manager/inference/dialects/dialect.h"

/* The caller sets the members up to `checks_weights`, and zeroes the rest. */
struct ry_reply {
    const struct ry_dialect *dialect;
    size_t max_tokens;
    bool wants_logprobs;
    bool keeps_unknown_fields;
    struct ry_generation *generation; /* It only ever gains pieces that passed every check. */
    struct ry_generation_mark start;
    struct ry_generation_mark safe; /* From `start` on, the last place where it can be continued. */
    struct ry_reply_piece *scratch; /* May be shared by all replies on a thread. */

    /* Optional. Whether the right weights have made a sound piece, which ends after `tokens`. */
    bool (*checks_weights)(struct ry_reply *reply, const struct ry_reply_piece *piece,
                           size_t tokens);

    bool has_events;
    enum ry_call_outcome outcome; /* RY_GENERATED until something is wrong. */
    struct ry_error problem;
};

/* Reads the whole events at the start of `bytes`, and returns their size. The caller offers the
 * rest again, with more after it. */
size_t ry_reply_read_events(struct ry_reply *reply, struct ry_str bytes);

/* After a status of 200, with the bytes that were not read as events. Sets the outcome. */
void ry_reply_finish(struct ry_reply *reply, struct ry_str rest);

#endif
