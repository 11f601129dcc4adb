/* Answers in words, and option letters. */
#include "common/lexicon.h"
#include "reward-verifier/math/lex/words.h"
#include "reward-verifier/math/parse/parser.h"

/* Phrases, without their spaces, that have a meaning of their own. */
static const struct ry_lexicon_row phrase_rows[] = {
    {RY_NODE_SET, 0, "emptyset nosolution nosolutions norealsolution norealsolutions 无解 空集"},
    {RY_NODE_NUMBER_SET, 0, "ℝ allrealnumbers allreals realnumbers 全体实数"},
    {RY_NODE_WORDS, 0, "doesnotexist dne doesn'texist 不存在"},
    {RY_NODE_WORDS, 0, "diverges divergent"},
    {RY_NODE_WORDS, 0, "converges convergent"},
};

static bool continues_phrase(const struct ry_parser *parser)
{
    if (ry_sees(parser, 0, RY_TOKEN_MINUS) || ry_sees(parser, 0, RY_TOKEN_PERIOD))
        return ry_sees(parser, 1, RY_TOKEN_WORD);
    return ry_sees(parser, 0, RY_TOKEN_WORD) || ry_sees(parser, 0, RY_TOKEN_LETTER) ||
           ry_sees(parser, 0, RY_TOKEN_PRIME);
}

static int denominator_at(const struct ry_parser *parser, size_t ahead)
{
    int denominator = 0;
    enum ry_word_class class = ry_word_class(ry_peek(parser, ahead)->text, &denominator);

    return class == RY_WORD_PART || class == RY_WORD_ARITHMETIC ? denominator : 0;
}

static const struct ry_node *with_part(struct ry_parser *parser, const struct ry_node *count)
{
    int denominator = denominator_at(parser, 0);

    if (!denominator)
        return count;
    ry_take(parser);
    return ry_binary(parser->arena, RY_NODE_QUOTIENT, 0, count,
                     ry_integer(parser->arena, denominator));
}

/* "seven", "forty-two", "two thirds"; but not "one of them". */
static const struct ry_node *try_number_in_words(struct ry_parser *parser)
{
    size_t second = 1 + ry_sees(parser, 1, RY_TOKEN_MINUS);
    int number;
    int ones;

    if (ry_word_class(ry_peek(parser, 0)->text, &number) != RY_WORD_NUMBER)
        return NULL;
    if (number >= 20 && ry_word_class(ry_peek(parser, second)->text, &ones) == RY_WORD_NUMBER &&
        ones < 10) {
        ry_skip(parser, second);
        number += ones;
    } else if (second == 2 && denominator_at(parser, second)) {
        ry_take(parser);
    } else if (second == 2 || ry_str_is(ry_peek(parser, 1)->text, "of")) {
        return NULL;
    }
    ry_take(parser);
    return with_part(parser, ry_integer(parser->arena, number));
}

/* words := WORD (WORD | LETTER | "'" | '-' WORD)* */
const struct ry_node *ry_parse_words(struct ry_parser *parser)
{
    static struct ry_lexicon phrases = {.rows = phrase_rows, .count = RY_COUNT(phrase_rows)};
    const struct ry_node *number = try_number_in_words(parser);

    if (number)
        return number;
    if (ry_sees(parser, 1, RY_TOKEN_WORD) &&
        ry_str_equal_nocase(ry_peek(parser, 0)->text, RY_STR("the")))
        ry_take(parser);
    size_t start = parser->at;

    do
        ry_take(parser);
    while (continues_phrase(parser));
    struct ry_str phrase = ry_spell_tokens(parser, start, parser->at, true);
    const struct ry_lexicon_row *known = ry_lexicon_find(&phrases, phrase);

    if (!known)
        return ry_leaf(parser->arena, RY_NODE_WORDS, phrase);
    return ry_leaf(parser->arena, (enum ry_node_kind)known->kind,
                   known->kind == RY_NODE_SET ? RY_STR("") : ry_lexicon_canonical(known));
}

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

/* Whether the text of an option names a second option, or takes the first one back. */
static bool is_hedged(const struct ry_parser *parser, size_t from, size_t to)
{
    bool has_own_text = false;

    for (size_t ahead = from; ahead < to; ahead++) {
        const struct ry_token *token = ry_peek(parser, ahead);

        if (option_mark_size(parser, ahead) &&
            (ahead == from || token->is_spaced || token[-1].kind == RY_TOKEN_NUMBER ||
             token[-1].kind == RY_TOKEN_SEPARATOR) &&
            is_capital_option(token + (token->kind == RY_TOKEN_OPEN)))
            return true;
        if (token->kind == RY_TOKEN_COLON && token[-1].kind == RY_TOKEN_LETTER && ahead > from + 1)
            return true; /* "A: 4, S: 14" names two things. */
        if (ry_str_is(token->text, "wrong") || ry_str_is(token->text, "incorrect") ||
            ry_str_is(token->text, "maybe") ||
            (ry_sees_detail(parser, ahead, RY_TOKEN_SEPARATOR, RY_JOINED_BY_OR) &&
             is_capital_option(token + 1) && !ry_sees(parser, ahead + 2, RY_TOKEN_RELATION)))
            return true;
        if (!has_own_text && token->kind == RY_TOKEN_SEPARATOR)
            return true;
        has_own_text = true;
    }
    return false;
}

static bool sees_option_word(const struct ry_parser *parser)
{
    struct ry_str word = ry_peek(parser, 0)->text;

    return ry_str_equal_nocase(word, RY_STR("option")) ||
           ry_str_equal_nocase(word, RY_STR("choice")) || ry_str_is(word, "选") ||
           ry_str_is(word, "选项");
}

/* choice := [OPTION] mark [text] | text '(' LETTER ')'. A letter alone stays a symbol. */
const struct ry_node *ry_try_choice(struct ry_parser *parser)
{
    bool in_braces = ry_peek(parser, 0)->partner + 1 == parser->count && parser->count > 1;
    size_t start = (size_t)in_braces + sees_option_word(parser);
    size_t mark = option_mark_size(parser, start);
    const struct ry_token *letter = ry_peek(parser, start + ry_sees(parser, start, RY_TOKEN_OPEN));
    size_t to = parser->count - in_braces;

    if (!mark && sees_option_word(parser) && is_option_letter(letter))
        mark = 1;
    size_t from = start + mark;

    if (!mark) {
        if (to < 4 || !is_bracketed_option(parser, to - 3) || !ry_peek(parser, to - 3)->is_spaced ||
            !is_capital_option(ry_peek(parser, to - 2)) || is_capital_option(ry_peek(parser, 0)) ||
            ry_sees(parser, to - 4, RY_TOKEN_SEPARATOR) || ry_sees(parser, to - 4, RY_TOKEN_WORD))
            return NULL;
        letter = ry_peek(parser, to - 2);
        to -= 3;
    } else if (from < to && !is_capital_option(letter) && !ry_peek(parser, from)->is_spaced) {
        return NULL; /* (a)(b+1) */
    }
    if (is_hedged(parser, from, to))
        return NULL;
    const struct ry_node *value = ry_parse_part(parser, from, to);

    parser->at = parser->count;
    return ry_node_new(parser->arena, RY_NODE_CHOICE, 0, letter->text, &value, value != NULL);
}
