#include "common/base/scan.h"

#include <assert.h>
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

void ry_pairs_add(struct ry_pairs *pairs, char first, const char *seconds)
{
    size_t slot = first & 15;
    unsigned differing = 0;

    assert(!pairs->first[slot]);
    for (const char *c = seconds; *c; c++)
        differing |= (unsigned char)(*c ^ seconds[0]);
    pairs->first[slot] = (uint8_t)first;
    pairs->common_bits[slot] = (uint8_t)~differing;
    pairs->second[slot] = (uint8_t)seconds[0] & pairs->common_bits[slot];
}

void ry_keywords_add(struct ry_keywords *keywords, unsigned group, const char *word)
{
    size_t size = strlen(word);

    for (size_t i = 0; i < RY_KEYWORD_BYTES; i++) {
        uint8_t *groups = i == 0 && (word[0] & 0x80) ? keywords->wide_first : keywords->low[i];

        for (int half = 0; half < 16; half++)
            if (i >= size || half == (word[i] & 15))
                groups[half] |= (uint8_t)(1U << group);
    }
}

static size_t next_pairs(struct ry_str text, size_t *from, const struct ry_pairs *pairs,
                         size_t found[RY_PAIR_BATCH])
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t count = 0;
    size_t at = *from;

    for (; at + 1 < text.size && count < RY_PAIR_BATCH; at++) {
        size_t slot = bytes[at] & 15;

        if (bytes[at] == pairs->first[slot] &&
            (bytes[at + 1] & pairs->common_bits[slot]) == pairs->second[slot])
            found[count++] = at;
    }
    *from = at;
    return count;
}

static size_t last_keyword(struct ry_str text, size_t end, const struct ry_keywords *keywords)
{
    if (text.size < RY_KEYWORD_BYTES)
        return RY_NOT_FOUND;
    for (size_t at = ry_min(end, text.size - RY_KEYWORD_BYTES + 1); at-- > 0;) {
        char first = text.data[at];
        unsigned groups = (first & 0x80 ? keywords->wide_first : keywords->low[0])[first & 15];

        for (size_t i = 1; groups && i < RY_KEYWORD_BYTES; i++)
            groups &= keywords->low[i][text.data[at + i] & 15];
        if (groups)
            return at;
    }
    return RY_NOT_FOUND;
}

static size_t last_pair(struct ry_str text, const char pair[2])
{
    for (size_t end = text.size; end >= 2; end--)
        if (memcmp(text.data + end - 2, pair, 2) == 0)
            return end - 2;
    return RY_NOT_FOUND;
}

static size_t ascii_size(struct ry_str text)
{
    size_t size = 0;

    while (size < text.size && !(text.data[size] & 0x80))
        size++;
    return size;
}

const struct ry_scanner ry_scanner_portable = {"portable", string_end,   list_end,  unescape,
                                               next_pairs, last_keyword, last_pair, ascii_size};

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
