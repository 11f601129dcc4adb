/* dialect.h: how one kind of engine is spoken to. Nothing outside this folder names a dialect: a
 * new one is a file that fills this table, and a row of ry_dialects. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_DIALECT_H
#define RY_MANAGER_INFERENCE_DIALECTS_DIALECT_H

#include "rollout-manager/inference/dialects/reply_parser.h"
#include "rollout-manager/inference/dialects/request.h"
#include "rollout-manager/inference/dialects/weight_routes.h"

enum { RY_MOST_DIALECTS = 8 };

/* What an engine says of its own size. 0 for what it does not say. */
struct ry_engine_limits {
    size_t in_flight;
    size_t context;
};

/* A route starts with "/" unless it belongs under the engine's /v1. Each `write_` function appends
 * a request's body and returns its route. */
struct ry_dialect {
    const char *name;
    const char *logprobs_kind;
    bool is_token_exact; /* It takes and gives token ids, so a sample can be continued. */
    bool takes_any_name; /* It answers with its own model, whichever is asked for. */

    /* Set if it takes lists of messages as they are: the dialect for every other prompt. */
    const struct ry_dialect *without_messages;

    /* Detection, all optional. `owner` is the engine's "owned_by" in its list of models. Where that
     * is `router_owner`, it has this dialect if `router_route` answers with a list `router_key`. */
    const char *owner;
    const char *router_owner;
    const char *router_route;
    const char *router_key;
    const char *limits_route;
    struct ry_engine_limits (*read_limits)(const json_t *answer);

    /* For an engine that ignores unknown keys: its request's name in its /openapi.json. */
    const char *request_schema;

    /* Adds to what is the same in all of a client's requests: `body`, and `sampling`, which holds
     * the standard parameters. They are merged, unless it `nests_sampling`. */
    bool (*set_parameters)(json_t *body, json_t *sampling, bool wants_logprobs);
    bool nests_sampling;
    const char *(*write_generation)(struct ry_buffer *out, const struct ry_engine_request *request);

    /* Optional, for an engine that is slow to notice a closed connection. */
    const char *(*write_abort)(struct ry_buffer *out, uint64_t id);

    /* If it is token-exact. The answer to the first has "tokens"; or, for messages where there is a
     * `template_key`, a text to ask again with. The answer to the second has `ending_key`. */
    const char *(*write_tokenize)(struct ry_buffer *out, const struct ry_engine_request *request);
    const char *(*write_ending)(struct ry_buffer *out, const struct ry_engine_request *request);
    const char *template_key;
    const char *ending_key;

    const struct ry_weight_routes *weights; /* NULL if it cannot load any. */

    const struct ry_reply_member *reply;
    bool has_gaps; /* Its stream may leave tokens out that a whole reply has. */

    /* Optional. Makes a piece's ids and logprobs pair up. True if the piece repeats earlier ones.
     */
    bool (*mend_piece)(struct ry_reply_piece *piece, bool wants_logprobs);
};

/* Ends with NULL. */
extern const struct ry_dialect *const ry_dialects[];

/* For engines that are not known to be anything else. */
extern const struct ry_dialect ry_chat_dialect;
extern const struct ry_dialect ry_completions_dialect;
extern const struct ry_reply_member ry_openai_reply[];

size_t ry_dialect_index(const struct ry_dialect *dialect);

#endif
