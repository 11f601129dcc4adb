/* lexicon.h: a constant table of spellings, with a hash index built on first use. */
#ifndef RY_BASE_LEXICON_H
#define RY_BASE_LEXICON_H

#include "common/base/text.h"

#include <stdatomic.h>

struct ry_lexicon_row {
    int kind;
    int detail;
    const char *spellings; /* Separated by spaces. The first is the canonical one. */
};

enum { RY_LEXICON_BITS = 11, RY_LEXICON_SLOTS = 1 << RY_LEXICON_BITS, RY_LEXICON_LONGEST = 32 };

/* Define it statically, with `rows` and `count`. No spelling may appear twice. */
struct ry_lexicon {
    const struct ry_lexicon_row *rows;
    size_t count;
    atomic_bool is_indexed;

    /* A bit for each slot in use. Most words that are looked up are absent, and these few cache
     * lines say so, where the slot's own line would have to come from memory. */
    uint64_t used[RY_LEXICON_SLOTS / 64];
    struct ry_lexicon_slot {
        uint32_t key;
        uint16_t row;
        uint16_t offset;
    } slots[RY_LEXICON_SLOTS];
};

/* NULL if no row has this spelling. Safe from any thread. */
const struct ry_lexicon_row *ry_lexicon_find(struct ry_lexicon *lexicon, struct ry_str spelling);

/* The same for the lower-case form of `spelling`. */
const struct ry_lexicon_row *ry_lexicon_find_folded(struct ry_lexicon *lexicon,
                                                    struct ry_str spelling);

/* The same with spaces and hyphens as underscores. */
const struct ry_lexicon_row *ry_lexicon_find_name(struct ry_lexicon *lexicon,
                                                  struct ry_str spelling);

struct ry_str ry_lexicon_canonical(const struct ry_lexicon_row *row);

#endif
