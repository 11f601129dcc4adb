#include "rollout-manager/tools/settings.h"

#include "common/base/values.h"
#include "common/http/curl.h"
#include "common/net/credential.h"
#include "common/service/name.h"

enum { LONGEST_VALUE = 4096, MOST_CONCURRENCY = 4096 };

size_t ry_named_values_find(const struct ry_named_values *values, struct ry_str name)
{
    for (size_t i = 0; i < values->count; i++)
        if (ry_str_equal(values->items[i].name, name))
            return i;
    return RY_NOT_FOUND;
}

static bool is_word(struct ry_str text, size_t longest, bool (*accepts)(char))
{
    return text.size && text.size <= longest && ry_str_skip(text, 0, accepts) == text.size;
}

static bool read_pairs(const char *text, const char *placeholder, struct ry_named_values *values,
                       struct ry_error *error)
{
    struct ry_str list = ry_str_of(text);

    values->count = 0;
    for (size_t start = 0; start <= list.size;) {
        struct ry_str item = ry_str_slice(list, start, ry_str_find(list, start, ","));
        size_t equals = ry_min(ry_str_find(item, 0, "="), item.size);
        struct ry_named_value pair = {ry_str_trim(ry_str_slice(item, 0, equals)),
                                      ry_str_trim(ry_str_from(item, equals + 1))};

        if (!is_word(pair.name, RY_LONGEST_NAME, ry_is_name_character) ||
            !is_word(pair.value, LONGEST_VALUE, ry_is_visible))
            return ry_fail(error,
                           "takes NAME=%s,..., and its item %zu is not one; a name has letters, "
                           "digits or ._:@-, and a %s up to %d visible ASCII characters",
                           placeholder, values->count + 1, placeholder, LONGEST_VALUE);
        if (ry_named_values_find(values, pair.name) != RY_NOT_FOUND)
            return ry_fail(error, "names %.*s twice", RY_STR_ARG(pair.name));
        if (values->count == RY_MOST_TOOL_SERVERS)
            return ry_fail(error, "may name at most %d servers", RY_MOST_TOOL_SERVERS);
        values->items[values->count++] = pair;
        start += item.size + 1;
    }
    return true;
}

static bool is_http_url(struct ry_str url)
{
    char text[LONGEST_VALUE + 1];
    CURLU *parsed = curl_url();

    snprintf(text, sizeof text, "%.*s", RY_STR_ARG(url));
    bool is_good = (ry_str_has_at(url, 0, "http://") || ry_str_has_at(url, 0, "https://")) &&
                   parsed && curl_url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return is_good;
}

static bool read_urls(const char *text, void *value, struct ry_error *error)
{
    struct ry_named_values *urls = value;

    if (!read_pairs(text, "URL", urls, error))
        return false;
    for (const struct ry_named_value *at = urls->items; at < urls->items + urls->count; at++) {
        if (ry_str_is(at->name, RY_PYTHON_TOOL))
            return ry_fail(error, "cannot name a server " RY_PYTHON_TOOL ", which is built in");
        if (!is_http_url(at->value))
            return ry_fail(error, "needs a URL like http://HOST:PORT/mcp for %.*s",
                           RY_STR_ARG(at->name));
    }
    return true;
}

static bool read_keys(const char *text, void *value, struct ry_error *error)
{
    return read_pairs(text, "KEY", value, error);
}

static bool read_concurrency(const char *text, void *value, struct ry_error *error)
{
    return ry_read_whole(text, 1, MOST_CONCURRENCY, value) ||
           ry_fail(error, "must be a whole number from 1 to %d, not \"%s\"", MOST_CONCURRENCY,
                   text);
}

#define AT(member) offsetof(struct ry_tool_settings, member)

const struct ry_setting ry_tool_setting_table[RY_TOOL_SETTING_COUNT + 1] = {
    {"--tool-server", "NAME=URL,...", read_urls, AT(urls), NULL,
     "MCP servers that a job's tools may name"},
    {"--tool-key", "NAME=KEY,...", read_keys, AT(keys), NULL,
     "bearer keys of MCP servers; prefer ROLLYARD_TOOL_KEY"},
    {"--tool-concurrency", "N", read_concurrency, AT(concurrency), "64",
     "calls to one MCP server at once"},
    {0},
};

/* The name is not shown: in a bare key that ends with "==", it would be the key. */
bool ry_tool_settings_check(const struct ry_tool_settings *settings, struct ry_error *error)
{
    for (size_t i = 0; i < settings->keys.count; i++)
        if (ry_named_values_find(&settings->urls, settings->keys.items[i].name) == RY_NOT_FOUND)
            return ry_fail(error,
                           "--tool-key takes NAME=KEY,..., and its item %zu names no --tool-server",
                           i + 1);
    return true;
}
