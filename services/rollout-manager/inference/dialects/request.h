/* request.h: the bodies of requests to engines, and the parts of them that dialects share. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_REQUEST_H
#define RY_MANAGER_INFERENCE_DIALECTS_REQUEST_H

#include "common/base/buffer.h"

#include <jansson.h>

/* A cancelled sample loses at most so many tokens, and a stream costs that much less. */
enum { RY_TOKENS_AN_EVENT = 16 };

struct ry_dialect;

struct ry_sampling {
    double temperature;
    double top_p;
    double top_k; /* 0 for no limit. */
    double min_p;
    double repetition_penalty;
    double frequency_penalty;
    double presence_penalty;
    bool wants_logprobs;
    bool omits_seed; /* With a seed and a filter, vLLM and SGLang use slower samplers. */

    /* Borrowed, and NULL for none. */
    json_t *stop;
    json_t *sampling; /* More sampling parameters, under the engine's own names. */
    json_t *extra;    /* More members of the request itself. */
};

/* What is the same in all of a client's requests in one dialect, written once: JSON members, each
 * after a comma. Zero is empty. */
struct ry_request_parts {
    struct ry_buffer body;
    struct ry_buffer sampling; /* Empty unless the dialect nests it. */
    struct ry_buffer templating;
    struct ry_buffer tools; /* For prompts that have none of their own. */
};

/* False when out of memory. The caller frees `parts` either way. */
bool ry_request_parts_init(struct ry_request_parts *parts, const struct ry_dialect *dialect,
                           const struct ry_sampling *sampling);
void ry_request_parts_free(struct ry_request_parts *parts);

/* Whether `sampling` and `extra` must leave this key alone, as we set it or cannot read its reply.
 */
bool ry_request_owns_key(const char *key);

/* A key of `sampling` or `extra` that would be sent, and is not one of `known`; or NULL. */
const char *ry_unknown_request_key(const struct ry_sampling *sampling, const json_t *known);

/* Everything is borrowed. */
struct ry_engine_request {
    const struct ry_request_parts *parts;
    const char *model;        /* Empty for none. */
    struct ry_str prompt;     /* JSON: a list of messages, or a text to continue. */
    struct ry_str tools;      /* A JSON list; empty for those of `parts`. */
    struct ry_str prompt_ids; /* These two are the insides of JSON arrays. */
    struct ry_str earlier_ids;
    struct ry_str templating; /* An agent's members for the chat template, each after a comma. */
    struct ry_str stop;       /* An agent's JSON list; empty for those of `parts`. */
    bool is_fragment;         /* No prompt: it is converted whole, with no token added. */
    size_t max_tokens;        /* For a chat, 0 is all that the context has left. */
    int64_t seed;             /* Negative for none. */
    uint64_t id;              /* By which it can be aborted. */
    bool is_streamed;

    /* For a dialect with routes for weights. */
    uint64_t salt;       /* Keeps other weights' prefixes out of its cache hits; 0 for none. */
    const char *adapter; /* Its name, or NULL. */
    bool wants_versions;
};

/* For dialects. The first takes `members`, and both are false when out of memory. */
bool ry_merge_into(json_t *object, json_t *members);
bool ry_keep_special_tokens(json_t *sampling);

/* These open the body, with all ids so far under `key`, or with the prompt's last as "tokens". */
void ry_begin_with_ids(struct ry_buffer *out, const char *key,
                       const struct ry_engine_request *request);
void ry_begin_with_last_ids(struct ry_buffer *out, const struct ry_engine_request *request);

void ry_put_seed(struct ry_buffer *out, const char *key, const struct ry_engine_request *request);
void ry_put_stop(struct ry_buffer *out, const struct ry_engine_request *request);
void ry_put_salt(struct ry_buffer *out, const struct ry_engine_request *request);
void ry_put_model(struct ry_buffer *out, const struct ry_engine_request *request);
void ry_put_tools(struct ry_buffer *out, const struct ry_engine_request *request);

/* With the tools, and what else the chat template reads. */
void ry_put_messages(struct ry_buffer *out, const struct ry_engine_request *request);
void ry_end_generation_request(struct ry_buffer *out, const struct ry_engine_request *request);

/* The /tokenize of vLLM and SGLang. */
const char *ry_write_tokenize(struct ry_buffer *out, const struct ry_engine_request *request);

#endif
