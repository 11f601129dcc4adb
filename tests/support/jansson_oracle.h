/* jansson_oracle.h: holds our JSON reader and writer against jansson, for unit tests and fuzzing.
 */
#ifndef RY_TESTS_SUPPORT_JANSSON_ORACLE_H
#define RY_TESTS_SUPPORT_JANSSON_ORACLE_H

#include "common/json/json_scan.h"
#include "common/json/json_write.h"

#include <jansson.h>

static inline json_t *jansson_read(struct ry_str text)
{
    return json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static inline bool decodes_alike(const struct ry_scanner *scanner, struct ry_json_value string,
                                 const json_t *expected)
{
    struct ry_arena arena = {0};
    struct ry_json_cursor cursor = {.text = string.text, .scanner = scanner};
    struct ry_str wanted = {json_string_value(expected), json_string_length(expected)};
    struct ry_str text;
    bool is_alike = ry_json_decode(scanner, string, &arena, &text) && ry_str_equal(text, wanted) &&
                    ry_json_read_string(&cursor, &arena, &string, &text) &&
                    ry_str_equal(text, wanted) && cursor.at == cursor.text.size;

    ry_arena_free(&arena);
    return is_alike;
}

/* Whatever jansson reads, we must read, and copy to the same value. NULL if so, or what went wrong.
 */
static inline const char *disagreement_with_jansson(const struct ry_scanner *scanner,
                                                    struct ry_str text)
{
    struct ry_json_cursor cursor = {.text = text, .scanner = scanner};
    struct ry_json_value value;
    bool is_read = ry_json_read_value(&cursor, &value);
    json_t *expected = jansson_read(text);
    const char *problem = NULL;

    if (expected && !is_read && cursor.depth < RY_JSON_MAX_DEPTH &&
        !memchr(text.data, 0, text.size))
        problem = "refused valid JSON";
    if (expected && is_read) {
        struct ry_buffer copy = {0};

        ry_json_write_value(&copy, value.text);
        json_t *copied = jansson_read(ry_buffer_text(&copy));

        if (!json_equal(copied, expected))
            problem = "the copy differs";
        else if (json_is_string(expected) && !decodes_alike(scanner, value, expected))
            problem = "the string differs";
        json_decref(copied);
        ry_buffer_free(&copy);
    }
    json_decref(expected);
    return problem;
}

#endif
