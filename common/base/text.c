#include "common/base/text.h"

#include "common/base/byte_masks.h"

size_t ry_str_search(struct ry_str text, size_t from, struct ry_str part)
{
    if (from >= text.size)
        return RY_NOT_FOUND;
    const char *found = memmem(text.data + from, text.size - from, part.data, part.size);

    return found ? (size_t)(found - text.data) : RY_NOT_FOUND;
}

size_t ry_str_find(struct ry_str text, size_t from, const char *part)
{
    return ry_str_search(text, from, ry_str_of(part));
}

size_t ry_str_find_last(struct ry_str text, const char *part)
{
    for (size_t end = text.size; end;) {
        const char *found = memrchr(text.data, part[0], end);

        if (!found)
            break;
        end = (size_t)(found - text.data);
        if (ry_str_has_at(text, end, part))
            return end;
    }
    return RY_NOT_FOUND;
}

size_t ry_str_count_byte(struct ry_str text, char c)
{
    size_t count = 0, at = 0;

    for (; at + RY_WORD_BYTES <= text.size; at += RY_WORD_BYTES)
        count += ry_mask_count(ry_mask_of(ry_load_word(text.data + at), c));
    for (; at < text.size; at++)
        count += text.data[at] == c;
    return count;
}

size_t ry_str_count(struct ry_str text, const char *part)
{
    size_t count = 0;

    for (size_t at = 0; (at = ry_str_find(text, at, part)) != RY_NOT_FOUND; at += strlen(part))
        count++;
    return count;
}

size_t ry_str_shared_start(struct ry_str a, struct ry_str b)
{
    size_t size = 0;

    while (size < a.size && size < b.size && a.data[size] == b.data[size])
        size++;
    return size;
}

size_t ry_str_line_start(struct ry_str text, size_t index)
{
    const char *newline = index ? memrchr(text.data, '\n', index) : NULL;

    return newline ? (size_t)(newline - text.data) + 1 : 0;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

struct ry_str ry_str_clip(struct ry_str text, size_t size)
{
    while (size > 0 && is_continuation(ry_str_at(text, size)))
        size--;
    return ry_str_slice(text, 0, size);
}

uint64_t ry_hash_text(uint64_t hash, struct ry_str text)
{
    for (size_t i = 0; i < text.size; i++)
        hash = (hash ^ (unsigned char)text.data[i]) * 0x100000001b3U;
    return hash;
}

uint64_t ry_hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9U + value;
    hash = (hash ^ (hash >> 32)) * 0x94d049bb133111ebU;
    return hash ^ (hash >> 31);
}

size_t ry_utf8_decode(struct ry_str text, size_t index, uint32_t *code)
{
    static const uint32_t smallest_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text.data[index];

    *code = lead < 0x80 ? lead : RY_REPLACEMENT_CHARACTER;
    if (lead < 0xC2 || lead > 0xF4)
        return 1;
    size_t size = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    uint32_t value = lead & (0x7FU >> size);

    for (size_t i = 1; i < size; i++) {
        char next = ry_str_at(text, index + i);

        if (!is_continuation(next))
            return 1;
        value = value << 6 | ((unsigned char)next & 0x3FU);
    }
    if (value < smallest_of_size[size] || value > 0x10FFFF || ry_is_high_surrogate(value) ||
        ry_is_low_surrogate(value))
        return 1;
    *code = value;
    return size;
}

size_t ry_utf8_encode(uint32_t code, char *out)
{
    if (code < 0x80) {
        out[0] = (char)code;
        return 1;
    }
    if (ry_is_high_surrogate(code) || ry_is_low_surrogate(code))
        code = RY_REPLACEMENT_CHARACTER;
    size_t size = 2 + (size_t)(code >= 0x800) + (size_t)(code >= 0x10000);

    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)((0xF00U >> size) | code);
    return size;
}
