#include "clients/cli/cluster/engine_flags.h"

#include "common/config/setting.h"
#include "rollout-manager/inference/engine_spec.h"

struct ry_flag *ry_engine_flags_add(struct ry_flag *flags, struct ry_engine_flags *given)
{
    while (flags->name)
        flags++;
    *flags++ = (struct ry_flag){"--kind", .value = &given->kind};
    *flags++ = (struct ry_flag){"--max-in-flight", .value = &given->max_in_flight};
    *flags++ = (struct ry_flag){"--logprobs-kind", .value = &given->logprobs_kind};
    *flags++ = (struct ry_flag){"--engine-key-file", .value = &given->key_file};
    return flags;
}

bool ry_is_engine_option(struct ry_str key)
{
    return ry_str_is(key, "kind") || ry_str_is(key, "max_in_flight") ||
           ry_str_is(key, "logprobs_kind");
}

/* Anything but a number is left for the description's reader to refuse. */
static json_t *limit_of(const char *text)
{
    json_t *number = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

    return number || !text ? number : json_false();
}

json_t *ry_describe_engine(const char *url, const struct ry_engine_flags *given,
                           struct ry_error *error)
{
    struct ry_arena arena = {0};
    const char *key = ry_variable("ROLLYARD_ENGINE_KEY", &arena);
    struct ry_engine_spec spec;
    json_t *description = NULL;

    if (!given->key_file || ry_token_read_file(given->key_file, &key, &arena, error)) {
        description = json_pack("{ss ss* so* ss* ss*}", "url", url, "kind", given->kind,
                                "max_in_flight", limit_of(given->max_in_flight), "logprobs_kind",
                                given->logprobs_kind, "api_key", key);
        ry_fail(error, "an engine's URL, kind or key is not UTF-8");
    }
    ry_arena_free(&arena);
    if (description && ry_engine_spec_read(description, &spec, error))
        return description;
    json_decref(description);
    return NULL;
}
