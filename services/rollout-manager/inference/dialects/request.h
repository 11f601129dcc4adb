/* request.h: the bodies of requests to engines. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_REQUEST_H
#define RY_MANAGER_INFERENCE_DIALECTS_REQUEST_H

#include "common/base/buffer.h"
#include "rollout-manager/inference/dialects/dialect.h"

#include <jansson.h>

struct ry_sampling {
    double temperature;
    double top_p;
    double top_k; /* 0 for no limit. */
    double min_p;
    double repetition_penalty;
    double frequency_penalty;
    double presence_penalty;
    bool wants_logprobs;

    /* Borrowed, and NULL for none. */
    json_t *stop;
    json_t *sampling; /* More sampling parameters, under the engine's own names. */
    json_t *extra;    /* More members of the request itself. */
};

/* What is the same in all of a job's requests, written once. Zero is empty. */
struct ry_request_parts {
    struct ry_buffer outer[RY_DIALECT_COUNT];
    struct ry_buffer sglang_sampling;
    struct ry_buffer templating;
    struct ry_buffer tools; /* For prompts that have none of their own. */
};

/* False when out of memory. The caller frees `parts` either way. */
bool ry_request_parts_init(struct ry_request_parts *parts, const struct ry_sampling *sampling);
void ry_request_parts_free(struct ry_request_parts *parts);

/* Whether `sampling` and `extra` must leave this key alone, as we set it or cannot read its reply.
 */
bool ry_request_owns_key(const char *key);

struct ry_generation_request {
    enum ry_dialect dialect;
    const char *model;        /* Empty for none. */
    struct ry_str prompt;     /* JSON: a list of messages, or a text to continue. */
    struct ry_str tools;      /* A JSON list; empty for the job's. */
    struct ry_str prompt_ids; /* These two are the insides of JSON arrays. */
    struct ry_str earlier_ids;
    size_t max_tokens;
    uint32_t seed;
    uint64_t id; /* For SGLang, which aborts by it. */
    bool is_streamed;
};

/* Each returns the route, which starts with "/" unless it belongs under the engine's /v1. */

const char *ry_write_generation_request(struct ry_buffer *out, const struct ry_request_parts *parts,
                                        const struct ry_generation_request *request);

/* Asks a token-exact engine for the ids of `prompt`. llama.cpp answers a list of messages with a
 * text, whose ids take a second request. */
const char *ry_write_encoding_request(struct ry_buffer *out, const struct ry_request_parts *parts,
                                      const struct ry_generation_request *request);

/* Asks a token-exact engine for the text of the last of `prompt_ids`, with its special tokens. */
const char *ry_write_ending_request(struct ry_buffer *out,
                                    const struct ry_generation_request *request);

const char *ry_write_abort_request(struct ry_buffer *out, uint64_t id);

#endif
