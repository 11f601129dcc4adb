#include "rollout-manager/inference/engine_spec.h"

#include "common/net/credential.h"

static bool read_url(const char *given, struct ry_engine_spec *spec, struct ry_error *error)
{
    struct ry_api_url api = {0};

    if (!ry_api_url_read(given ? given : "", "an engine", &api, error))
        return false;
    memcpy(spec->url, api.root, sizeof spec->url);
    spec->has_bare_api = api.is_bare;
    if (api.has_route)
        spec->dialect = api.is_chat ? &ry_chat_dialect : &ry_completions_dialect;
    return true;
}

static bool read_dialect(const char *name, struct ry_engine_spec *spec, struct ry_error *error)
{
    struct ry_buffer names = {0};

    for (size_t i = 0; (spec->dialect = ry_dialects[i]); i++)
        if (ry_str_equal_nocase(ry_str_of(name), ry_str_of(spec->dialect->name)))
            return true;
    for (size_t i = 0; ry_dialects[i]; i++)
        ry_buffer_format(&names, "%s%s",
                         !i                   ? ""
                         : ry_dialects[i + 1] ? ", "
                                              : " or ",
                         ry_dialects[i]->name);
    ry_fail(error, "an engine's `kind` must be %.*s", RY_STR_ARG(ry_buffer_text(&names)));
    ry_buffer_free(&names);
    return false;
}

static bool read_member(const char *key, json_t *value, struct ry_engine_spec *spec,
                        struct ry_error *error)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";

    if (strcmp(key, "url") == 0 || json_is_null(value))
        return true;
    if (strcmp(key, "kind") == 0)
        return read_dialect(text, spec, error);
    if (strcmp(key, "max_in_flight") == 0) {
        spec->limit = (size_t)json_integer_value(value);
        return (spec->limit >= 1 && spec->limit <= RY_MOST_IN_FLIGHT) ||
               ry_fail(error, "`max_in_flight` must be a whole number from 1 to %d",
                       RY_MOST_IN_FLIGHT);
    }
    if (strcmp(key, "logprobs_kind") == 0) {
        spec->logprobs_kind = strcmp(text, "raw") == 0 ? "raw" : "processed";
        return strcmp(text, spec->logprobs_kind) == 0 ||
               ry_fail(error, "`logprobs_kind` must be raw or processed");
    }
    if (strcmp(key, "api_key") == 0) {
        spec->key = text;
        return ry_is_visible_word(text, RY_LONGEST_KEY) ||
               ry_fail(error,
                       "an engine's key must be 1 to %d visible ASCII characters, without spaces",
                       RY_LONGEST_KEY);
    }
    return ry_fail(
        error,
        "an engine has url, kind, max_in_flight, logprobs_kind and api_key, but no \"%.40s\"", key);
}

bool ry_engine_spec_read(json_t *description, struct ry_engine_spec *spec, struct ry_error *error)
{
    json_t *url = json_is_object(description) ? json_object_get(description, "url") : description;
    const char *key;
    json_t *value;

    *spec = (struct ry_engine_spec){0};
    if (!json_is_string(url))
        return ry_fail(error, "an engine must be a URL, or an object with a \"url\"");
    if (!read_url(json_string_value(url), spec, error))
        return false;
    json_object_foreach (description, key, value)
        if (!read_member(key, value, spec, error))
            return false;
    return true;
}

json_t *ry_engine_spec_json(const struct ry_engine_spec *spec)
{
    return json_pack("{ss+ ss* so* ss*}", "url", spec->url,
                     spec->has_bare_api ? "/completions" : "", "kind",
                     spec->dialect ? spec->dialect->name : NULL, "max_in_flight",
                     spec->limit ? json_integer((json_int_t)spec->limit) : NULL, "logprobs_kind",
                     spec->logprobs_kind);
}
