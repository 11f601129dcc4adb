#include "common/http/curl.h"

#include "common/base/buffer.h"

#include <pthread.h>
#include <stdlib.h>

enum { CONNECT_SECONDS = 10 };

static void start_once(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

void ry_curl_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_once);
}

CURL *ry_curl_new(void)
{
    ry_curl_start();
    CURL *curl = curl_easy_init();

    if (!curl)
        return NULL;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "http");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    return curl;
}

struct curl_slist *ry_curl_json_headers(const char *token)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    struct ry_buffer bearer = {0};

    ry_buffer_format(&bearer, "Authorization: Bearer %s%c", token ? token : "", '\0');
    if (headers && (bearer.failed || !curl_slist_append(headers, "Expect:") ||
                    (token && !curl_slist_append(headers, bearer.data)))) {
        curl_slist_free_all(headers);
        headers = NULL;
    }
    ry_buffer_free(&bearer);
    return headers;
}
