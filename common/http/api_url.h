/* api_url.h: a model server's URL. People paste its root, OpenAI's base URL, or a whole route. */
#ifndef RY_HTTP_API_URL_H
#define RY_HTTP_API_URL_H

#include "common/base/error.h"

enum { RY_LONGEST_URL = 512, RY_LONGEST_KEY = 4096 };

struct ry_api_url {
    char root[RY_LONGEST_URL + 1]; /* Without /v1. */
    bool has_route;                /* It ended in /completions. */
    bool is_chat;                  /* And that was /chat/completions. */
    bool is_bare;                  /* OpenAI's routes are right under the root, not under /v1. */
};

/* `owner` is such as "an engine", for messages. No message repeats a secret. */
bool ry_api_url_read(const char *given, const char *owner, struct ry_api_url *api,
                     struct ry_error *error);

#endif
