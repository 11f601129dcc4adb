#include "common/json/json_write.h"

#include "common/base/byte_masks.h"
#include "common/json/json_scan.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_plain(char c)
{
    return (signed char)c >= 0x20 && c != '"' && c != '\\';
}

/* A mask whose first byte is the first control, quote, backslash or byte beyond ASCII. */
static uint64_t find_others(const char *bytes)
{
    const uint64_t ones = RY_EACH_BYTE(1);
    uint64_t word = ry_load_word(bytes);
    uint64_t quotes = (word ^ RY_EACH_BYTE('"')) - ones;
    uint64_t backslashes = (word ^ RY_EACH_BYTE('\\')) - ones;

    return (word | (word - RY_EACH_BYTE(' ')) | quotes | backslashes) & RY_WHOLE_MASK;
}

static size_t skip_plain(struct ry_str text, size_t at)
{
    for (; at + RY_WORD_BYTES <= text.size; at += RY_WORD_BYTES) {
        uint64_t others = find_others(text.data + at);

        if (others)
            return at + ry_mask_first(others);
    }
    if (text.size >= RY_WORD_BYTES && !find_others(text.data + text.size - RY_WORD_BYTES))
        return text.size;
    return ry_str_skip(text, at, is_plain);
}

static void write_character(struct ry_buffer *out, uint32_t code)
{
    char encoded[4] = {'\\', (char)code};

    if (code == '"' || code == '\\')
        ry_buffer_append(out, (struct ry_str){encoded, 2});
    else if (code == '\n')
        ry_buffer_append(out, RY_STR("\\n"));
    else if (code < 0x20 || code == 0x85 || code == 0x2028 || code == 0x2029)
        ry_buffer_format(out, "\\u%04x", code); /* Python's splitlines breaks at all of these. */
    else
        ry_buffer_append(out, (struct ry_str){encoded, ry_utf8_encode(code, encoded)});
}

static void write_quoted(struct ry_buffer *out, struct ry_str text, bool has_escapes)
{
    ry_buffer_reserve(out, text.size + text.size / 8 + 2);
    ry_buffer_append_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t end = skip_plain(text, at);
        uint32_t code;

        ry_buffer_append(out, ry_str_slice(text, at, end));
        if (end == text.size)
            break;
        size_t size = has_escapes ? ry_json_escape_at(text, end, &code) : 0;

        at = end + (size ? size : ry_utf8_decode(text, end, &code));
        write_character(out, code);
    }
    ry_buffer_append_char(out, '"');
}

void ry_json_write_string(struct ry_buffer *out, struct ry_str text)
{
    write_quoted(out, text, false);
}

void ry_json_write_real(struct ry_buffer *out, double value)
{
    char text[32];

    if (value == 0 || value == 1) {
        ry_buffer_append(out, value == 0 ? RY_STR("0.0") : RY_STR("1.0"));
        return;
    }
    if (!isfinite(value)) {
        ry_buffer_append(out, RY_STR("null"));
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    char *comma = strchr(text, ','); /* A host program may have set a locale. */

    if (comma)
        *comma = '.';
    ry_buffer_format(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static bool is_plain_string(struct ry_str json)
{
    struct ry_str body = ry_str_slice(json, 1, json.size - 1);

    return json.size >= 2 && json.data[0] == '"' && json.data[json.size - 1] == '"' &&
           skip_plain(body, 0) == body.size;
}

void ry_json_write_value(struct ry_buffer *out, struct ry_str json)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);

    if (!json.size || is_plain_string(json)) {
        ry_buffer_append(out, json.size ? json : RY_STR("null"));
        return;
    }
    while (cursor.at < json.size) {
        char c = json.data[cursor.at];
        struct ry_json_value scalar;

        if (ry_is_space(c) || ry_is_one_of(c, "{}[],:")) {
            if (!ry_is_space(c))
                ry_buffer_append_char(out, c);
            cursor.at++;
        } else if (!ry_json_read_value(&cursor, &scalar)) {
            return;
        } else if (scalar.type == RY_JSON_STRING) {
            write_quoted(out, ry_json_string_body(scalar), true);
        } else {
            ry_buffer_append(out, scalar.type == RY_JSON_NULL ? RY_STR("null") : scalar.text);
        }
    }
}

void ry_json_name(struct ry_buffer *out, struct ry_str name)
{
    ry_json_item(out);
    ry_json_write_string(out, name);
    ry_buffer_append(out, RY_STR(": "));
}

void ry_json_open(struct ry_buffer *out, const char *key, char bracket)
{
    ry_json_key(out, key);
    ry_buffer_append_char(out, bracket);
}

void ry_json_put_raw(struct ry_buffer *out, const char *key, struct ry_str json)
{
    ry_json_key(out, key);
    ry_buffer_append(out, json.size ? json : RY_STR("null"));
}

void ry_json_put_text(struct ry_buffer *out, const char *key, const char *text)
{
    if (text)
        ry_json_put_string(out, key, ry_str_of(text));
    else
        ry_json_put_raw(out, key, RY_STR("null"));
}

void ry_json_put_string(struct ry_buffer *out, const char *key, struct ry_str text)
{
    ry_json_key(out, key);
    ry_json_write_string(out, text);
}

void ry_json_put_integer(struct ry_buffer *out, const char *key, int64_t number)
{
    ry_json_key(out, key);
    if (number < 0)
        ry_buffer_append_char(out, '-');
    ry_buffer_append_number(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void ry_json_put_real(struct ry_buffer *out, const char *key, double number)
{
    ry_json_key(out, key);
    ry_json_write_real(out, number);
}

void ry_json_put_bool(struct ry_buffer *out, const char *key, bool value)
{
    ry_json_put_raw(out, key, value ? RY_STR("true") : RY_STR("false"));
}
