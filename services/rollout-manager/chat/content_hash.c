#include "rollout-manager/chat/content_hash.h"

#include "common/base/values.h"
#include "common/json/json_scan.h"

#include <endian.h>

/* The lanes are independent, so that their multiplications overlap. */
enum { LANES = 4, STRIPE = LANES * sizeof(uint64_t), CHUNK = 2048 };

struct hasher {
    uint64_t lanes[LANES];
    uint64_t size;
};

static uint64_t stir(uint64_t lane, const char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    lane = (lane ^ le64toh(word)) * 0x9e3779b97f4a7c15U;
    return (lane ^ lane >> 32) * 0xd6e8feb86659fd93U;
}

/* Takes the whole stripes, and returns the rest. */
static struct ry_str add_stripes(struct hasher *hasher, struct ry_str text)
{
    struct hasher state = *hasher;
    size_t at = 0;

    for (; at + STRIPE <= text.size; at += STRIPE) {
        RY_UNROLLED
        for (size_t i = 0; i < LANES; i++)
            state.lanes[i] = stir(state.lanes[i], text.data + at + i * sizeof(uint64_t));
    }
    state.size += at;
    *hasher = state;
    return ry_str_from(text, at);
}

static uint64_t finish(struct hasher *hasher, struct ry_str text)
{
    struct ry_str rest = add_stripes(hasher, text);
    char padded[STRIPE] = {0};
    uint64_t hash = RY_HASH_SEED + hasher->size + rest.size;

    for (size_t i = 0; hasher->size && i < LANES; i++)
        hash = ry_hash_mix(hash, hasher->lanes[i]);
    if (rest.size)
        memcpy(padded, rest.data, rest.size);
    hash = stir(hash, padded + STRIPE - sizeof(uint64_t));
    for (size_t at = 0; at < rest.size; at += sizeof(uint64_t))
        hash = stir(hash, padded + at);
    return hash;
}

uint64_t ry_content_hash(struct ry_str text)
{
    return finish(&(struct hasher){0}, text);
}

/* Decodes a chunk at a time. As in json_write.h, a bad escape stands for itself. */
static uint64_t hash_string(const struct ry_scanner *scanner, struct ry_json_value string)
{
    struct ry_str rest = ry_json_string_body(string);
    struct hasher hasher = {0};
    char decoded[2 * CHUNK + RY_UNESCAPE_SLACK];
    size_t size = 0;

    if (!memchr(rest.data, '\\', rest.size))
        return finish(&hasher, rest);
    while (rest.size) {
        uint32_t code;
        size_t written = 0;
        size_t read = rest.data[0] == '\\' ? ry_json_escape_at(rest, 0, &code) : 0;

        if (read)
            written = ry_utf8_encode(code, decoded + size);
        else
            read = scanner->unescape(ry_str_slice(rest, 0, CHUNK), decoded + size, &written);
        if (!read) {
            decoded[size] = rest.data[0];
            read = written = 1;
        }
        rest = ry_str_from(rest, read);
        size += written;
        if (size >= CHUNK) {
            struct ry_str left = add_stripes(&hasher, (struct ry_str){decoded, size});

            memmove(decoded, left.data, left.size);
            size = left.size;
        }
    }
    return finish(&hasher, (struct ry_str){decoded, size});
}

static uint64_t hash_number(struct ry_str text)
{
    double number;
    uint64_t bits;

    if (!ry_str_read_number(text, &number))
        return ry_content_hash(text);
    memcpy(&bits, &number, sizeof bits);
    return number == 0 ? 0 : bits;
}

static uint64_t hash_null(void)
{
    return ry_hash_mix('n', 0);
}

static uint64_t hash_boolean(bool value)
{
    return ry_hash_mix('b', value);
}

static uint64_t hash_value(struct ry_json_cursor *cursor);

static uint64_t hash_container(struct ry_json_cursor *cursor, bool skips_defaults)
{
    struct ry_json_items items = ry_json_enter(cursor);
    uint64_t hash = 0;

    while (!cursor->problem && ry_json_advance(cursor, &items)) {
        uint64_t value = hash_value(cursor);

        if (items.closer != '}')
            hash = ry_hash_mix(hash, value);
        else if (!skips_defaults || (value != hash_null() && value != hash_boolean(false)))
            hash += ry_hash_mix(hash_string(cursor->scanner, items.key), value);
    }
    return ry_hash_mix((uint64_t)items.closer, hash);
}

static uint64_t hash_value(struct ry_json_cursor *cursor)
{
    struct ry_json_value value;

    if (ry_is_one_of(ry_json_peek(cursor), "{[") && cursor->depth < RY_JSON_MAX_DEPTH)
        return hash_container(cursor, false);
    if (!ry_json_read_value(cursor, &value) || value.type == RY_JSON_NULL)
        return hash_null();
    if (value.type == RY_JSON_STRING)
        return ry_hash_mix('"', hash_string(cursor->scanner, value));
    if (value.type == RY_JSON_NUMBER)
        return ry_hash_mix('0', hash_number(value.text));
    return hash_boolean(value.text.data[0] == 't');
}

uint64_t ry_json_content_hash(struct ry_str json)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);

    return hash_value(&cursor);
}

uint64_t ry_arguments_hash(struct ry_str object)
{
    struct ry_json_cursor cursor = ry_json_cursor(object.size ? object : RY_STR("{}"));

    return hash_container(&cursor, true);
}
