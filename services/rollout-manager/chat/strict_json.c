#include "rollout-manager/chat/strict_json.h"

#include "common/base/values.h"
#include "common/json/json_write.h"
#include "rollout-manager/chat/content_hash.h"

#include <stdlib.h>

static bool has_control(struct ry_str text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t found = 0;
    size_t at = 0;

    for (uint64_t word; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        found |= (word - ' ' * ones) & ~word & (0x80 * ones);
    }
    for (; at < text.size; at++)
        found |= (unsigned char)text.data[at] < ' ';
    return found;
}

static bool has_bad_escape(struct ry_str text)
{
    for (const char *found; (found = memchr(text.data, '\\', text.size));) {
        uint32_t code;
        size_t at = (size_t)(found - text.data);
        size_t size = ry_json_escape_at(text, at, &code);

        if (!size || ry_is_high_surrogate(code) || ry_is_low_surrogate(code))
            return true;
        text = ry_str_from(text, at + size);
    }
    return false;
}

static bool has_word(struct ry_str text, const char *word)
{
    /* Capitals are rare, which makes this faster than memmem. */
    for (const char *found; (found = memchr(text.data, word[0], text.size));) {
        text = ry_str_from(text, (size_t)(found - text.data));
        if (ry_str_has_at(text, 0, word))
            return true;
        text = ry_str_from(text, 1);
    }
    return false;
}

void ry_json_append_strict(struct ry_buffer *out, struct ry_str json)
{
    if (!json.size || has_control(json) || has_bad_escape(json) || has_word(json, "NaN") ||
        has_word(json, "Infinity"))
        ry_json_write_value(out, json);
    else
        ry_buffer_append(out, json);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static bool are_distinct(uint64_t *hashes, size_t count)
{
    if (count < 2)
        return true;
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    for (size_t i = 1; i < count; i++)
        if (hashes[i] == hashes[i - 1])
            return false;
    return true;
}

static bool is_portable_scalar(struct ry_json_value value)
{
    double number;

    if (value.type == RY_JSON_STRING)
        return !has_control(value.text) && !has_bad_escape(value.text);
    if (value.type == RY_JSON_NUMBER)
        return ry_str_read_number(value.text, &number);
    return value.type == RY_JSON_BOOLEAN || ry_str_is(value.text, "null");
}

static bool is_portable(struct ry_json_cursor *cursor, struct ry_arena *scratch)
{
    struct ry_json_value scalar;

    if (!ry_is_one_of(ry_json_peek(cursor), "{["))
        return ry_json_read_value(cursor, &scalar) && is_portable_scalar(scalar);
    if (cursor->depth == RY_PORTABLE_JSON_DEPTH)
        return false;
    struct ry_json_items items = ry_json_enter(cursor);
    uint64_t *keys = NULL;
    size_t count = 0;

    while (ry_json_advance(cursor, &items)) {
        if (!is_portable(cursor, scratch))
            return false;
        if (items.closer != '}')
            continue;
        keys = ry_arena_grow(scratch, keys, count, sizeof *keys);
        if (!keys || !is_portable_scalar(items.key))
            return false;
        keys[count++] = ry_json_content_hash(items.key.text);
    }
    return !cursor->problem && are_distinct(keys, count);
}

bool ry_json_is_portable(struct ry_str json, struct ry_arena *scratch)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);

    return is_portable(&cursor, scratch);
}
