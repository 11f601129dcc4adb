/* parser.h: the state and productions that the parts of the parser share. Others use parse.h.
 *
 * A production returns NULL on failure. A failure moves the parser to the end, so loops stop. */
#ifndef RY_VERIFIER_MATH_PARSE_PARSER_H
#define RY_VERIFIER_MATH_PARSE_PARSER_H

#include "reward-verifier/scorers/math/parse/parse.h"

struct ry_parser {
    const struct ry_token *tokens;
    size_t count;
    size_t at;
    unsigned flags; /* enum ry_reading_flag */
    struct ry_arena *arena;
    struct ry_parse_failure failure;
    unsigned depth;

    bool in_bars;               /* The next plain bar closes an absolute value. */
    unsigned integral_depth;    /* Of the integrand being read, or 0. */
    struct ry_str differential; /* That integral's variable, once its dx has been read. */
    struct ry_str currency;     /* A sign that came before the value being read. */
};

static inline const struct ry_token *ry_peek(const struct ry_parser *parser, size_t ahead)
{
    return &parser->tokens[ry_min(parser->at + ahead, parser->count)];
}

static inline bool ry_sees(const struct ry_parser *parser, size_t ahead, enum ry_token_kind kind)
{
    return ry_peek(parser, ahead)->kind == kind;
}

static inline bool ry_sees_detail(const struct ry_parser *parser, size_t ahead,
                                  enum ry_token_kind kind, int detail)
{
    return ry_sees(parser, ahead, kind) && ry_peek(parser, ahead)->detail == detail;
}

static inline bool ry_sees_letter(const struct ry_parser *parser, size_t ahead, const char *name)
{
    return ry_sees(parser, ahead, RY_TOKEN_LETTER) && ry_str_is(ry_peek(parser, ahead)->text, name);
}

static inline void ry_skip(struct ry_parser *parser, size_t count)
{
    parser->at = ry_min(parser->at + count, parser->count);
}

static inline const struct ry_token *ry_take(struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);

    ry_skip(parser, 1);
    return token;
}

static inline bool ry_accept(struct ry_parser *parser, enum ry_token_kind kind)
{
    bool found = ry_sees(parser, 0, kind);

    ry_skip(parser, found);
    return found;
}

/* Keeps the first failure, and returns NULL. */
const struct ry_node *ry_parse_fail(struct ry_parser *parser, const char *problem);

typedef const struct ry_node *ry_production(struct ry_parser *parser);

/* Runs a production one level deeper, outside any open bars. All recursion goes through this. */
const struct ry_node *ry_parse_nested(struct ry_parser *parser, ry_production *production);

/* Tokens [from, to) as a list of their own; NULL if they are none. The parser stays as it was. */
const struct ry_node *ry_parse_part(const struct ry_parser *parser, size_t from, size_t to);

/* The same, but text that does not parse becomes words. NULL only for no tokens. */
const struct ry_node *ry_parse_text(struct ry_parser *parser, size_t from, size_t to);

/* The texts of tokens [from, to), one after another and without braces. */
struct ry_str ry_spell_tokens(struct ry_parser *parser, size_t from, size_t to, bool lower_case);

/* The productions, from the loosest binding to the tightest. */
const struct ry_node *ry_parse_list(struct ry_parser *parser);
const struct ry_node *ry_parse_relation(struct ry_parser *parser);
const struct ry_node *ry_parse_quantity(struct ry_parser *parser);
const struct ry_node *ry_parse_ratio(struct ry_parser *parser);
const struct ry_node *ry_parse_sum(struct ry_parser *parser);
const struct ry_node *ry_parse_term(struct ry_parser *parser);
const struct ry_node *ry_parse_factor(struct ry_parser *parser);
const struct ry_node *ry_parse_primary(struct ry_parser *parser);

/* What follows ^, _ or a command: a group, or one bare primary. */
const struct ry_node *ry_parse_argument(struct ry_parser *parser);

/* Primaries, each chosen by its first token. */
const struct ry_node *ry_parse_group(struct ry_parser *parser);
const struct ry_node *ry_parse_brackets(struct ry_parser *parser);
const struct ry_node *ry_parse_bars(struct ry_parser *parser);
const struct ry_node *ry_parse_environment(struct ry_parser *parser);
const struct ry_node *ry_parse_symbol(struct ry_parser *parser);
const struct ry_node *ry_parse_accent(struct ry_parser *parser);
const struct ry_node *ry_parse_words(struct ry_parser *parser);
const struct ry_node *ry_parse_function(struct ry_parser *parser);
const struct ry_node *ry_parse_big_operator(struct ry_parser *parser);

/* These return NULL, having taken nothing, where their form does not come next. */
const struct ry_node *ry_try_derivative(struct ry_parser *parser);
const struct ry_node *ry_try_differential(struct ry_parser *parser);
const struct ry_node *ry_try_choice(struct ry_parser *parser);
const struct ry_node *ry_try_parts(struct ry_parser *parser);

/* The number of tokens in °, ^°, ^{°} or {}^{°}; 0 if none of them comes next. */
size_t ry_degree_mark_size(const struct ry_parser *parser);

/* What may come next with no sign before it: a factor, a new item that is set apart, a unit. */
bool ry_sees_implicit_factor(const struct ry_parser *parser);
bool ry_sees_item_set_apart(const struct ry_parser *parser);
bool ry_sees_unit(const struct ry_parser *parser);

/* Whether the answer ends here with a number in brackets, set off by a space: "(0.5)", "(≈ 0.87)".
 */
bool ry_sees_restatement(const struct ry_parser *parser);

/* Whether "n ≥ 1" after a bracket or "for", "k ∈ ℤ" or "m, n ∈ ℕ" starts `ahead` tokens on. */
bool ry_sees_domain(const struct ry_parser *parser, size_t ahead);

/* The items of a bare list, or the one item, as the items of a new node. */
const struct ry_node *ry_with_items_of(struct ry_parser *parser, enum ry_node_kind kind, int detail,
                                       struct ry_str text, const struct ry_node *list);

/* These two tell whether what follows an option's letter is its text, or takes it back. The tokens
 * must have the letter before them, and end with RY_TOKEN_END at or after `count`. */

/* "(A) is out" and "B. No wait, C", but not "(C) is not affected" or "(D) Wrong, Wrong". */
bool ry_turns_option_down(const struct ry_token *text, size_t count);

/* Whether a capital from A to J stands alone, as the C of "B, or else C" does. */
bool ry_has_lone_capital(const struct ry_token *text, size_t count);

/* Whether the word may change or hedge the value before it. `is_first` is for the first word after
 * the value and its units, unless that is in brackets. The token must be in an array that ends with
 * RY_TOKEN_END. */
bool ry_word_changes_value(const struct ry_token *word, bool is_first);

#endif
