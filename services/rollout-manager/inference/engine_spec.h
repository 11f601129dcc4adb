/* engine_spec.h: an engine as its user describes it. */
#ifndef RY_MANAGER_INFERENCE_ENGINE_SPEC_H
#define RY_MANAGER_INFERENCE_ENGINE_SPEC_H

#include "common/http/api_url.h"
#include "rollout-manager/inference/dialects/dialect.h"

#include <jansson.h>

enum { RY_MOST_IN_FLIGHT = 16384 };

struct ry_engine_spec {
    char url[RY_LONGEST_URL + 1];     /* The server's root, without /v1. It is the engine's name. */
    bool has_bare_api;                /* OpenAI's routes are right under it, not under /v1. */
    const struct ry_dialect *dialect; /* NULL to detect it. */
    size_t limit;                     /* Requests in flight; 0 for the dialect's default. */
    const char *logprobs_kind;        /* Static. NULL for the dialect's default. */
    const char *key;                  /* Borrowed; NULL for none. */
};

/* From a URL, or from {"url", "kind", "max_in_flight", "logprobs_kind", "api_key"}. No message
 * repeats a secret. */
bool ry_engine_spec_read(json_t *description, struct ry_engine_spec *spec, struct ry_error *error);

/* A new reference that ry_engine_spec_read takes. It leaves the key out. */
json_t *ry_engine_spec_json(const struct ry_engine_spec *spec);

#endif
