/* The options of multiple-choice questions. */
#include "reward-verifier/scorers/math/parse/parser.h"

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
    return ry_sees(parser, ahead, RY_TOKEN_OPEN) &&
           ry_peek(parser, ahead)->detail <= RY_BRACKET_SQUARE &&
           is_option_letter(ry_peek(parser, ahead + 1)) &&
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

    if (!is_first && token[-1].kind == RY_TOKEN_DEGREE)
        return false;
    return stands_free && option_mark_size(parser, ahead) &&
           is_capital_option(token + (token->kind == RY_TOKEN_OPEN));
}

/* In "[H] = 2" and "(A)^2" the letter is part of a formula. An option may be "(C) > 2". */
static bool continues_formula(const struct ry_parser *parser, size_t ahead)
{
    const struct ry_token *token = ry_peek(parser, ahead);

    if (token->kind == RY_TOKEN_RELATION)
        return token->detail == RY_RELATION_EQUAL || token[-1].detail == RY_BRACKET_SQUARE;
    if (token->kind == RY_TOKEN_PLUS || token->kind == RY_TOKEN_OPEN)
        return token[-1].detail == RY_BRACKET_SQUARE;
    return token->kind == RY_TOKEN_TIMES || token->kind == RY_TOKEN_DIVIDE ||
           token->kind == RY_TOKEN_POWER || token->kind == RY_TOKEN_SUBSCRIPT;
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

        if (is_label || names_another_option(parser, ahead, ahead == from))
            return false;
    }
    return true;
}

/* Whether a comma, a dash or brackets set tokens [from, to) off from a letter. Moves `from` past
 * the comma or dash. */
static bool take_setting_off(const struct ry_parser *parser, size_t *from, size_t to)
{
    bool is_dash = ry_sees(parser, *from, RY_TOKEN_MINUS) && ry_peek(parser, *from)->is_spaced &&
                   ry_sees(parser, *from + 1, RY_TOKEN_WORD);
    bool in_brackets = ry_sees_detail(parser, *from, RY_TOKEN_OPEN, RY_BRACKET_ROUND) &&
                       ry_sees(parser, to - 1, RY_TOKEN_CLOSE) && *from + 2 < to;

    if (*from + 1 >= to || ry_has_lone_capital(ry_peek(parser, *from), to - *from))
        return false;
    if (is_dash || ry_sees_detail(parser, *from, RY_TOKEN_SEPARATOR, RY_JOINED_BY_COMMA)) {
        ++*from;
        return true;
    }
    return in_brackets;
}

/* "(E)-2-butene", or "E. coli": an initial, and one word with a Latin ending. */
static bool may_be_name(const struct ry_parser *parser, size_t from, size_t to)
{
    static const char *const endings[] = {"a",  "ae", "i",   "is",   "us",
                                          "um", "ns", "ile", "ster", "enes"};
    const struct ry_token *word = ry_peek(parser, from);

    if (from + 2 < to && word->kind == RY_TOKEN_MINUS && !word->is_spaced)
        return ry_sees(parser, to - 2, RY_TOKEN_MINUS) && !ry_sees(parser, to - 1, RY_TOKEN_NUMBER);
    if (from + 1 != to || word->kind != RY_TOKEN_WORD || !ry_is_lower(word->text.data[0]) ||
        from < 2 || word[-1].kind != RY_TOKEN_PERIOD || word[-2].kind != RY_TOKEN_LETTER)
        return false;
    for (size_t i = 0; i < RY_COUNT(endings); i++)
        if (ry_str_ends_with(word->text, endings[i]))
            return true;
    return false;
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

    size_t text = end == start ? start + 1 : end;

    if (end == start) {
        /* "B (12)" is otherwise a function's value, and "B, 12" a list. */
        if (!(parser->flags & RY_READ_AS_OPTION) || !is_capital_option(letter) ||
            letter != ry_peek(parser, start) || !take_setting_off(parser, &text, to))
            return NULL;
    } else if (is_product || (end < to && continues_formula(parser, end))) {
        return NULL;
    } else {
        take_setting_off(parser, &text, to);
    }
    *from = text;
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
    bool is_bare_subject = !letter && is_capital_option(ry_peek(parser, from)) &&
                           ry_sees(parser, from + 1, RY_TOKEN_WORD);

    if ((letter || is_bare_subject) && from < to &&
        ry_turns_option_down(ry_peek(parser, from + is_bare_subject), to - from - is_bare_subject))
        return ry_parse_fail(parser, "the option is turned down");
    if (!letter || !is_option_text(parser, from, to))
        return NULL;
    const struct ry_node *value = ry_parse_text(parser, from, to);
    int form = may_be_name(parser, from, to) ? RY_CHOICE_OR_NAME : RY_CHOICE_OPTION;

    parser->at = parser->count;
    return ry_node_new(parser->arena, RY_NODE_CHOICE, form, letter->text, &value, value != NULL);
}
