#include "common/scan.h"

#include <stdatomic.h>
#include <stdlib.h>

const char ry_json_escapes[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

static size_t string_end(struct ry_str text)
{
    for (size_t from = 0; from < text.size;) {
        const char *quote = memchr(text.data + from, '"', text.size - from);

        if (!quote)
            break;
        size_t index = (size_t)(quote - text.data);
        size_t backslashes = 0;

        while (ry_str_at(text, index - backslashes - 1) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return index;
        from = index + 1;
    }
    return RY_NOT_FOUND;
}

static size_t list_end(struct ry_str text)
{
    struct ry_list_walk walk = {0};

    for (size_t at = 0; at < text.size; at++)
        if (ry_list_walk_visit(&walk, text.data[at], at))
            return at;
    return RY_NOT_FOUND;
}

static size_t unescape(struct ry_str text, char *out, size_t *written)
{
    size_t in = 0;
    size_t size = 0;

    while (in < text.size) {
        const char *backslash = memchr(text.data + in, '\\', text.size - in);
        size_t plain = backslash ? (size_t)(backslash - text.data) - in : text.size - in;
        const char *quote = memchr(text.data + in, '"', plain);

        plain = quote ? (size_t)(quote - text.data) - in : plain;
        memcpy(out + size, text.data + in, plain);
        in += plain;
        size += plain;
        char decoded = ry_json_escapes[(unsigned char)ry_str_at(text, in + 1)];

        if (quote || !decoded)
            break;
        out[size++] = decoded;
        in += 2;
    }
    *written = size;
    return in;
}

static bool is_pair(const char *at, const struct ry_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (memcmp(at, pairs->bytes + 2 * i, 2) == 0)
            return true;
    return false;
}

static size_t first_pair(struct ry_str text, const struct ry_pairs *pairs)
{
    for (size_t i = 0; i + 1 < text.size; i++)
        if (is_pair(text.data + i, pairs))
            return i;
    return RY_NOT_FOUND;
}

static size_t last_pair(struct ry_str text, const struct ry_pairs *pairs)
{
    for (size_t end = text.size; end >= 2; end--)
        if (is_pair(text.data + end - 2, pairs))
            return end - 2;
    return RY_NOT_FOUND;
}

const struct ry_scanner ry_scanner_portable = {"portable", string_end, list_end,
                                               unescape,   first_pair, last_pair};

const struct ry_scanner *ry_scanner(void)
{
    static const struct ry_scanner *_Atomic chosen;
    const struct ry_scanner *scanner = atomic_load_explicit(&chosen, memory_order_relaxed);

    if (scanner)
        return scanner;
    const char *setting = getenv("ROLLYARD_SIMD");

    scanner = ry_scanner_avx2();
    if (!scanner || (setting && strcmp(setting, "off") == 0))
        scanner = &ry_scanner_portable;
    atomic_store_explicit(&chosen, scanner, memory_order_relaxed);
    return scanner;
}
