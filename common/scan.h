/* scan.h: the byte loops that see all of a response, in AVX2 and in portable C. No scanner reads
 * or writes outside the ranges it is given. */
#ifndef RY_SCAN_H
#define RY_SCAN_H

#include "common/text.h"

enum { RY_SCAN_PAIRS = 4, RY_UNESCAPE_SLACK = 64 };

/* Two-byte patterns, written one after the other. */
struct ry_pairs {
    size_t count;
    char bytes[2 * RY_SCAN_PAIRS + 1];
};

struct ry_scanner {
    const char *name;

    /* The index of the first quote that no backslash escapes, or RY_NOT_FOUND. */
    size_t (*string_end)(struct ry_str text);

    /* The index of the bracket that closes the JSON list which `text` opens, or RY_NOT_FOUND. It
     * checks nothing else. */
    size_t (*list_end)(struct ry_str text);

    /* Copies `text` to `out` (larger by RY_UNESCAPE_SLACK), decoding JSON's one-letter escapes.
     * Stops before any other escape, and before a bare quote. Returns the bytes read, and sets the
     * bytes written. */
    size_t (*unescape)(struct ry_str text, char *out, size_t *written);

    /* The first, or last, index where one of the pairs starts, or RY_NOT_FOUND. */
    size_t (*first_pair)(struct ry_str text, const struct ry_pairs *pairs);
    size_t (*last_pair)(struct ry_str text, const struct ry_pairs *pairs);
};

/* How far `list_end` has come. Zero is the start. */
struct ry_list_walk {
    size_t depth;
    size_t next; /* The first index that no backslash has taken. */
    bool is_in_string;
};

/* Every quote, backslash and square bracket must be visited. True at the one that ends the list. */
static inline bool ry_list_walk_visit(struct ry_list_walk *walk, char c, size_t index)
{
    if (index < walk->next)
        return false;
    if (c == '\\')
        walk->next = index + 2;
    walk->is_in_string ^= c == '"';
    walk->depth += c == '[' && !walk->is_in_string;
    return c == ']' && !walk->is_in_string && --walk->depth == 0;
}

/* The fastest that this CPU runs, or the portable one under ROLLYARD_SIMD=off. */
const struct ry_scanner *ry_scanner(void);

extern const struct ry_scanner ry_scanner_portable;

/* NULL where the CPU lacks AVX2. */
const struct ry_scanner *ry_scanner_avx2(void);

/* What a backslash and this byte stand for in JSON, or 0 if it is no one-letter escape. */
extern const char ry_json_escapes[256];

#endif
