/* prose.h: the values that a stretch of ordinary language mentions. */
#ifndef RY_VERIFIER_MATH_EXTRACT_PROSE_H
#define RY_VERIFIER_MATH_EXTRACT_PROSE_H

#include "reward-verifier/scorers/math/extract/pieces.h"

/* A run of mathematics with its unit: "21", "$3 + 4 = 7$", "2.4 million", "60 miles per hour". */
struct ry_mention {
    struct ry_str text;
    struct ry_str word_before; /* Empty if something else comes before it. */
    bool is_bold;
    bool is_incidental; /* As in "a 5-day week", "step 2" or "3 decimal places". */
};

/* Start with the pieces and zeros. */
struct ry_mentions {
    struct ry_pieces pieces;
    struct ry_piece next;
    bool has_next;

    /* About the words that have been passed. */
    size_t word_count;   /* Those that are no part of any mathematics. */
    size_t letter_count; /* Lone letters. */
    size_t words_since_value;
    size_t value_count;
    bool is_hedged;
    bool has_remark;
};

/* False at the end of the text. */
bool ry_next_mention(struct ry_mentions *mentions, struct ry_mention *mention);

struct ry_prose {
    struct ry_str first; /* The first value. */
    size_t value_count;  /* 0, 1, or 2 for more. Repeats of the first do not count. */
    size_t word_count;
    bool is_first_incidental;
    bool is_all_math; /* Some mathematics, and no words but "and" and "or". */
    bool is_hedged;
    bool has_remark;
};

void ry_read_prose(struct ry_str text, struct ry_prose *prose);

#endif
