#include "common/http/api_url.h"

#include "common/net/credential.h"

#include <curl/curl.h>
#include <stdio.h>

static bool cut_suffix(struct ry_str *text, const char *suffix)
{
    bool is_there = ry_str_ends_with(*text, suffix);

    text->size -= is_there ? strlen(suffix) : 0;
    return is_there;
}

static bool is_well_formed(const char *url)
{
    CURLU *parsed = curl_url();
    bool is_good = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return is_good;
}

bool ry_api_url_read(const char *given, const char *owner, struct ry_api_url *api,
                     struct ry_error *error)
{
    struct ry_str url = ry_str_trim(ry_str_of(given));
    bool has_scheme = ry_str_find(url, 0, "://") != RY_NOT_FOUND;

    if (strpbrk(given, "@?#"))
        return ry_fail(error,
                       "%s's URL is shown in logs, so it must not hold a user, a "
                       "password or a query; give the key by itself",
                       owner);
    while (cut_suffix(&url, "/"))
        continue;
    api->is_chat = cut_suffix(&url, "/chat/completions");
    api->has_route = api->is_chat || cut_suffix(&url, "/completions");
    api->is_bare = !cut_suffix(&url, "/v1") && api->has_route;
    int size = snprintf(api->root, sizeof api->root, "%s%.*s", has_scheme ? "" : "http://",
                        RY_STR_ARG(url));

    url = ry_str_of(api->root);
    if (size > RY_LONGEST_URL || !ry_is_visible_word(api->root, RY_LONGEST_URL))
        return ry_fail(error, "%s's URL must be up to %d visible ASCII characters", owner,
                       RY_LONGEST_URL);
    return ((ry_str_has_at(url, 0, "http://") || ry_str_has_at(url, 0, "https://")) &&
            is_well_formed(api->root)) ||
           ry_fail(error, "%s's URL must be like http://HOST:PORT, not \"%s\"", owner, given);
}
