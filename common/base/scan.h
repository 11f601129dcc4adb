/* scan.h: the byte loops that see all of a response, in AVX2 and in portable C. No scanner reads
 * or writes outside the ranges it is given. */
#ifndef RY_BASE_SCAN_H
#define RY_BASE_SCAN_H

#include "common/base/text.h"

enum { RY_SCAN_GROUPS = 8, RY_KEYWORD_BYTES = 5, RY_PAIR_BATCH = 96, RY_UNESCAPE_SLACK = 64 };

/* These two are filters: a scan gives every place where a member starts, and some other places.
 * Their tables are indexed by the low half of a byte. Zero is empty. */
struct ry_pairs {
    uint8_t first[16];
    uint8_t second[16];
    uint8_t common_bits[16]; /* Those that all the second bytes have alike. */
};

/* A bit for each group. It stops at the fewest other places if the words of a group are alike. */
struct ry_keywords {
    uint8_t low[RY_KEYWORD_BYTES][16];
    uint8_t wide_first[16]; /* In place of low[0], for a byte outside ASCII. */
};

/* Adds `first` followed by each of `seconds`. No two first bytes may have the same low half. */
void ry_pairs_add(struct ry_pairs *pairs, char first, const char *seconds);

/* Adds the word with its ASCII letters in either case. */
void ry_keywords_add(struct ry_keywords *keywords, unsigned group, const char *word);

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

    /* Lists the next indices from `*from` on that pass the filter, and moves `*from` past them.
     * Returns how many: 0 only at the end of the text. */
    size_t (*next_pairs)(struct ry_str text, size_t *from, const struct ry_pairs *pairs,
                         size_t found[RY_PAIR_BATCH]);

    /* The last index below `end` that passes the filter and has RY_KEYWORD_BYTES from there to the
     * end of the text, or RY_NOT_FOUND. */
    size_t (*last_keyword)(struct ry_str text, size_t end, const struct ry_keywords *keywords);

    /* The last index of these two bytes, or RY_NOT_FOUND. */
    size_t (*last_pair)(struct ry_str text, const char pair[2]);

    /* How many ASCII bytes the text starts with. */
    size_t (*ascii_size)(struct ry_str text);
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
