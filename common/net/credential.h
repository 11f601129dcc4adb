/* credential.h: the cluster's shared token, and the ids that callers give their requests. */
#ifndef RY_NET_CREDENTIAL_H
#define RY_NET_CREDENTIAL_H

#include "common/base/text.h"

/* True if `token` is NULL. Its time depends only on the size of what was offered. */
static inline bool ry_token_admits(const char *token, struct ry_str offered)
{
    if (!token)
        return true;
    size_t size = strlen(token);
    volatile size_t difference = size ^ offered.size;

    for (size_t i = 0; i < offered.size; i++)
        difference |= (unsigned char)(offered.data[i] ^ token[i % (size + 1)]);
    return difference == 0;
}

static inline bool ry_is_visible(char c)
{
    return c > ' ' && c < 0x7F;
}

/* From 1 to `longest` visible ASCII characters: safe in a header, a log and a terminal. */
static inline bool ry_is_visible_word(const char *text, size_t longest)
{
    struct ry_str word = ry_str_of(text);

    return word.size > 0 && word.size <= longest &&
           ry_str_skip(word, 0, ry_is_visible) == word.size;
}

#endif
