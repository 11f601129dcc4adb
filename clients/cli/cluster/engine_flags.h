/* engine_flags.h: the flags that describe an engine, for `rollout` and `engines add`. */
#ifndef RY_CLI_CLUSTER_ENGINE_FLAGS_H
#define RY_CLI_CLUSTER_ENGINE_FLAGS_H

#include "common/base/text.h"
#include "common/config/arguments.h"

#include <jansson.h>

struct ry_engine_flags {
    const char *kind;
    const char *max_in_flight;
    const char *logprobs_kind;
    const char *key_file;
};

#define RY_ENGINE_FLAGS_HELP                                                                       \
    "  --kind NAME               vllm, sglang, llama.cpp, chat or completions (detected)\n"        \
    "  --max-in-flight N         requests at an engine (256; llama.cpp its slots; others 64)\n"    \
    "  --logprobs-kind NAME      raw or processed, if the server was started with the other\n"     \
    "  --engine-key-file FILE    holds the API key, unless that is in ROLLYARD_ENGINE_KEY\n"

/* Fills the first four free places in `flags`, and returns the next. */
struct ry_flag *ry_engine_flags_add(struct ry_flag *flags, struct ry_engine_flags *given);

bool ry_is_engine_option(struct ry_str key);

/* A new reference to a valid body for POST /v1/engines, or NULL. */
json_t *ry_describe_engine(const char *url, const struct ry_engine_flags *given,
                           struct ry_error *error);

#endif
