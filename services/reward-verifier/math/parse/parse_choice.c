/* The options of multiple-choice questions. */
#include "reward-verifier/math/parse/parser.h"

static bool is_option_letter(const struct ry_token *token)
{
    char letter = ry_to_lower(ry_str_at(token->text, 0));

    return token->kind == RY_TOKEN_LETTER && token->text.size == 1 && letter >= 'a' &&
           letter <= 'j';
}

static bool is_capital_option(const struct ry_token *token)
{
    return is_option_letter(token) && ry_is_upper(token->text.data[0]);
}

static bool is_bracketed_option(const struct ry_parser *parser, size_t ahead)
{
    return ry_sees(parser, ahead, RY_TOKEN_OPEN) && is_option_letter(ry_peek(parser, ahead + 1)) &&
           ry_sees(parser, ahead + 2, RY_TOKEN_CLOSE);
}

/* The number of tokens in "(D)", "D)", "D." or "D:" at `ahead`, or 0. */
static size_t option_mark_size(const struct ry_parser *parser, size_t ahead)
{
    if (is_bracketed_option(parser, ahead))
        return 3 + (size_t)(ry_sees(parser, ahead + 3, RY_TOKEN_COLON) ||
                            ry_sees(parser, ahead + 3, RY_TOKEN_PERIOD));
    if (!is_option_letter(ry_peek(parser, ahead)))
        return 0;
    if (ry_sees(parser, ahead + 1, RY_TOKEN_CLOSE) && ahead == 0)
        return 2;
    bool is_punctuated = ry_sees(parser, ahead + 1, RY_TOKEN_PERIOD) ||
                         ry_sees(parser, ahead + 1, RY_TOKEN_CLOSE) ||
                         (ry_sees(parser, ahead + 1, RY_TOKEN_COLON) &&
                          !ry_sees(parser, ahead + 2, RY_TOKEN_LETTER));

    return is_punctuated && is_capital_option(ry_peek(parser, ahead)) ? 2 : 0;
}

static bool names_another_option(const struct ry_parser *parser, size_t ahead, bool is_first)
{
    const struct ry_token *token = ry_peek(parser, ahead);

    if (ry_sees_detail(parser, ahead, RY_TOKEN_SEPARATOR, RY_JOINED_BY_OR))
        return is_capital_option(token + 1) && !ry_sees(parser, ahead + 2, RY_TOKEN_RELATION);
    /* P(A) is no mark, since it clings to its letter. */
    bool stands_free = is_first || token->is_spaced || token[-1].kind == RY_TOKEN_NUMBER ||
                       token[-1].kind == RY_TOKEN_SEPARATOR;

    return stands_free && option_mark_size(parser, ahead) &&
           is_capital_option(token + (token->kind == RY_TOKEN_OPEN));
}

/* Whether tokens [from, to) can be the text of one option, that is not taken back. */
static bool is_option_text(const struct ry_parser *parser, size_t from, size_t to)
{
    if (from < to && ry_sees(parser, from, RY_TOKEN_SEPARATOR))
        return false;
    for (size_t ahead = from; ahead < to; ahead++) {
        const struct ry_token *token = ry_peek(parser, ahead);
        /* "A: 4, S: 14" names two things. */
        bool is_label =
            ahead > from + 1 && token->kind == RY_TOKEN_COLON && token[-1].kind == RY_TOKEN_LETTER;

        if (is_label || names_another_option(parser, ahead, ahead == from) ||
            ry_str_is(token->text, "wrong") || ry_str_is(token->text, "incorrect") ||
            ry_str_is(token->text, "maybe"))
            return false;
    }
    return true;
}

static bool sees_option_word(const struct ry_parser *parser, size_t ahead)
{
    struct ry_str word = ry_peek(parser, ahead)->text;

    return ry_str_equal_nocase(word, RY_STR("option")) ||
           ry_str_equal_nocase(word, RY_STR("choice")) || ry_str_is(word, "选") ||
           ry_str_is(word, "选项");
}

/* Both find the letter, and narrow [from, to) to the option's text. NULL where there is none. */
static const struct ry_token *leading_letter(const struct ry_parser *parser, size_t *from,
                                             size_t to)
{
    bool has_word = sees_option_word(parser, *from);
    size_t start = *from + has_word;
    const struct ry_token *letter = ry_peek(parser, start + ry_sees(parser, start, RY_TOKEN_OPEN));
    size_t end =
        start + ry_max(option_mark_size(parser, start), has_word && is_option_letter(letter));
    /* As in (a)(b+1). */
    bool is_product = end < to && !is_capital_option(letter) && !ry_peek(parser, end)->is_spaced;

    if (end == start || is_product)
        return NULL;
    *from = end;
    return letter;
}

static const struct ry_token *trailing_letter(const struct ry_parser *parser, size_t from,
                                              size_t *to)
{
    size_t mark = *to - strlen("(D)");

    if (*to < from + 4 || !is_bracketed_option(parser, mark) || !ry_peek(parser, mark)->is_spaced ||
        !is_capital_option(ry_peek(parser, mark + 1)) || is_capital_option(ry_peek(parser, from)) ||
        ry_sees(parser, mark - 1, RY_TOKEN_SEPARATOR) || ry_sees(parser, mark - 1, RY_TOKEN_WORD))
        return NULL;
    *to = mark;
    return ry_peek(parser, mark + 1);
}

/* choice := [OPTION] mark [text] | text '(' LETTER ')'. A letter alone stays a symbol. */
const struct ry_node *ry_try_choice(struct ry_parser *parser)
{
    bool in_braces = parser->count > 1 && ry_peek(parser, 0)->partner + 1 == parser->count;
    size_t from = in_braces;
    size_t to = parser->count - in_braces;
    const struct ry_token *letter = leading_letter(parser, &from, to);

    if (!letter)
        letter = trailing_letter(parser, from, &to);
    if (!letter || !is_option_text(parser, from, to))
        return NULL;
    const struct ry_node *value = ry_parse_part(parser, from, to);

    parser->at = parser->count;
    return ry_node_new(parser->arena, RY_NODE_CHOICE, 0, letter->text, &value, value != NULL);
}
