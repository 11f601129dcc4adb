/* lexer.h: the state that the parts of the lexer share. Others use lex.h. */
#ifndef RY_VERIFIER_MATH_LEX_LEXER_H
#define RY_VERIFIER_MATH_LEX_LEXER_H

#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/lex/lex.h"

struct ry_open_brace {
    enum ry_font outer_font;
    bool is_group;   /* A font's braces are not. */
    bool is_measure; /* A unit in braces follows. */
    size_t token;
};

struct ry_lexer {
    struct ry_str text;
    size_t at;
    unsigned flags;
    unsigned other_readings;
    struct ry_arena *arena;
    struct ry_token *tokens;
    size_t count;

    struct ry_open_brace *braces;
    size_t open_braces;
    size_t brace_capacity;
    size_t open_groups;
    size_t open_brackets;
    size_t open_tables;
    size_t list_end; /* The commas before this index are known to separate items. */
    enum ry_font font;
    enum ry_bar_side bar_side;
    bool is_spaced;
    bool is_set_apart;
    bool in_dollars;
};

void ry_lexer_emit(struct ry_lexer *lexer, enum ry_token_kind kind, int detail, struct ry_str text);
void ry_lexer_emit_row(struct ry_lexer *lexer, const struct ry_lexicon_row *row);

/* The token `distance` back, from 1; RY_TOKEN_END before the first. */
const struct ry_token *ry_lexer_before(const struct ry_lexer *lexer, size_t distance);

/* Each reads what starts at `at`: a digit or a decimal point; a letter; a Chinese character. */
void ry_lex_number(struct ry_lexer *lexer);
void ry_lex_letters(struct ry_lexer *lexer);
void ry_lex_chinese(struct ry_lexer *lexer);

/* Reads a word that has letters outside ASCII, Greek and Chinese, if one starts at `at`. */
bool ry_lex_foreign_word(struct ry_lexer *lexer);

/* Reads digits with a base, such as 2F_{16} or (101)_2, if they start at `at`. */
bool ry_lex_numeral(struct ry_lexer *lexer);

/* Reads the command at `at`, or whatever the next `size` bytes spell. */
void ry_lex_command(struct ry_lexer *lexer);
void ry_lex_spelling(struct ry_lexer *lexer, size_t size);

/* Moves past white space, and returns the next byte; NUL at the end. */
char ry_lexer_skip_space(struct ry_lexer *lexer);

/* Each reads the brace at `at`, which belongs to a group or only to a font. */
void ry_lex_opening_brace(struct ry_lexer *lexer, enum ry_font font, bool is_group);
void ry_lex_closing_brace(struct ry_lexer *lexer);

#endif
