/* json_scan.h: a JSON reader that builds no tree, and decodes only the strings it is asked for.
 *
 * Beyond strict JSON it takes what real dumps hold: NaN and Infinity (as null), numbers of any
 * size, and strings with control bytes, broken UTF-8 or lone surrogates. */
#ifndef RY_JSON_JSON_SCAN_H
#define RY_JSON_JSON_SCAN_H

#include "common/base/arena.h"
#include "common/base/byte_masks.h"
#include "common/base/error.h"
#include "common/base/scan.h"

enum { RY_JSON_MAX_DEPTH = 128, RY_JSON_COUNT_DIGITS = 10 };

enum ry_json_type {
    RY_JSON_NULL,
    RY_JSON_BOOLEAN,
    RY_JSON_NUMBER,
    RY_JSON_STRING,
    RY_JSON_ARRAY,
    RY_JSON_OBJECT,
};

struct ry_json_value {
    enum ry_json_type type;
    struct ry_str text; /* As written, with its quotes or brackets. */
};

/* Borrows `text`. After a failure, `problem` says what is wrong at `at`. */
struct ry_json_cursor {
    struct ry_str text;
    size_t at;
    unsigned depth;
    const char *problem;
    const struct ry_scanner *scanner;
};

/* A walk through the members of an object or the elements of an array. */
struct ry_json_items {
    char closer;
    bool started;
    struct ry_json_value key; /* For objects. */
    struct ry_json_value value;
};

static inline struct ry_json_cursor ry_json_cursor(struct ry_str text)
{
    return (struct ry_json_cursor){.text = text, .scanner = ry_scanner()};
}

/* Steps over the next value, checking everything but the escapes in its strings. */
bool ry_json_read_value(struct ry_json_cursor *cursor, struct ry_json_value *value);

/* Eight at a time, as a logprob has about sixteen. */
static inline size_t ry_json_skip_digits(struct ry_str text, size_t at)
{
    for (; at + RY_WORD_BYTES <= text.size; at += RY_WORD_BYTES) {
        uint64_t others = ry_mask_of_digits(ry_load_word(text.data + at)) ^ RY_WHOLE_MASK;

        if (others)
            return at + ry_mask_first(others);
    }
    return ry_str_skip(text, at, ry_is_digit);
}

/* Steps quickly over whole numbers of up to RY_JSON_COUNT_DIGITS digits, each with a comma directly
 * after it. It may stop before any of them. */
size_t ry_json_skip_counts(struct ry_str text, size_t start);

/* Steps into the object or array that starts at the cursor. */
struct ry_json_items ry_json_enter(struct ry_json_cursor *cursor);

/* False after the last item, and on failure. */
bool ry_json_next(struct ry_json_cursor *cursor, struct ry_json_items *items);

/* Declares `item`, a struct ry_json_items, for each member or element of an object or an array
 * that ry_json_read_value has accepted. The outer loop runs once, as entering moves the cursor. */
#define RY_JSON_FOR_EACH(item, json)                                                               \
    for (struct ry_json_cursor item##_cursor = ry_json_cursor(json); !item##_cursor.at;)           \
        for (struct ry_json_items item = ry_json_enter(&item##_cursor);                            \
             ry_json_next(&item##_cursor, &(item));)

/* The same as ry_json_next, but stops before the item's value, for a caller that will enter it. */
bool ry_json_advance(struct ry_json_cursor *cursor, struct ry_json_items *items);

/* The byte that the next value starts with, or NUL. */
static inline char ry_json_peek(const struct ry_json_cursor *cursor)
{
    return ry_str_at(cursor->text, ry_str_skip(cursor->text, cursor->at, ry_is_space));
}

/* For after the last member of a whole document. Fails with the place of the cursor's problem, or
 * of any text that is left. */
bool ry_json_finish(const struct ry_json_cursor *cursor, struct ry_error *error);

/* Finds a member of an object that ry_json_read_value has accepted; null if there is none. */
struct ry_json_value ry_json_member(struct ry_json_value object, const char *key);

static inline struct ry_str ry_json_string_body(struct ry_json_value string)
{
    return ry_str_slice(string.text, 1, string.text.size - 1);
}

/* The text of a string, borrowed from it or from `arena`. On a bad escape it returns false, with
 * `text` set to the rest of the string from that escape on. */
bool ry_json_decode(const struct ry_scanner *scanner, struct ry_json_value string,
                    struct ry_arena *arena, struct ry_str *text);

/* Steps over the string at the cursor and decodes it, in one pass. The text is in `arena`. False,
 * with nothing else changed, if no sound string is there. */
bool ry_json_read_string(struct ry_json_cursor *cursor, struct ry_arena *arena,
                         struct ry_json_value *value, struct ry_str *text);

/* Decodes the escape at `index`, a surrogate pair as one. Returns its size, or 0 if none is there.
 */
size_t ry_json_escape_at(struct ry_str text, size_t index, uint32_t *code);

#endif
