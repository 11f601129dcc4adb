/* pieces.h: prose cut into words, operators and bits of mathematics. */
#ifndef RY_VERIFIER_MATH_EXTRACT_PIECES_H
#define RY_VERIFIER_MATH_EXTRACT_PIECES_H

#include "common/base/lexicon.h"

enum ry_piece_kind {
    RY_PIECE_END,
    RY_PIECE_WORD,
    RY_PIECE_LETTER,
    RY_PIECE_OPERATOR,
    RY_PIECE_OPERAND, /* A number, or anything with a digit, a command or a sign in it. */
    RY_PIECE_FORMULA, /* With its delimiters. */
};

struct ry_piece {
    struct ry_str text;
    const struct ry_lexicon_row *word; /* For a word that is in the vocabulary of mathematics. */
    enum ry_piece_kind kind;
    bool follows_punctuation;
    bool is_bold;
    bool is_attribute; /* The 5 of "5-day week". */
};

/* Start with the text and zeros. */
struct ry_pieces {
    struct ry_str text;
    size_t at;
    bool in_bold;
};

struct ry_piece ry_next_piece(struct ry_pieces *pieces);

/* The size of $...$, $$...$$, \(...\) or \[...\] at `at`; 0 for anything else, such as a price. */
size_t ry_formula_size(struct ry_str text, size_t at);

#endif
