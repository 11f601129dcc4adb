/* Answers in words. */
#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/parse/parser.h"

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

/* "third" or "twenty-first", if that is all of the answer. */
static const struct ry_node *try_ordinal(struct ry_parser *parser)
{
    size_t last = ry_sees(parser, 1, RY_TOKEN_MINUS) ? 2 : ry_sees(parser, 1, RY_TOKEN_WORD);
    int place = ry_ordinal_value(ry_peek(parser, last)->text);
    int tens = 0;

    if (!place || !ry_sees(parser, last + 1, RY_TOKEN_END) ||
        (last && !ry_str_equal_nocase(ry_peek(parser, 0)->text, RY_STR("the")) &&
         (ry_word_class(ry_peek(parser, 0)->text, &tens) != RY_WORD_NUMBER || tens < 20 ||
          place > 9)))
        return NULL;
    ry_skip(parser, last + 1);
    return ry_integer(parser->arena, tens + place);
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
    const struct ry_node *value = parser->at ? NULL : try_ordinal(parser);

    value = value ? value : try_number_in_words(parser);
    if (value)
        return value;
    if (ry_sees(parser, 1, RY_TOKEN_WORD) &&
        ry_str_equal_nocase(ry_peek(parser, 0)->text, RY_STR("the")))
        ry_take(parser);
    size_t start = parser->at;

    do
        ry_take(parser);
    while (continues_phrase(parser));
    struct ry_str phrase = ry_spell_tokens(parser, start, parser->at, true);
    const struct ry_lexicon_row *known = ry_lexicon_find(&phrases, phrase);

    if (start && parser->tokens[start - 1].kind == RY_TOKEN_PLUS &&
        (ry_str_is(phrase, "const") || ry_str_is(phrase, "constant")))
        return ry_leaf(parser->arena, RY_NODE_SYMBOL, RY_STR("C"));
    if (!known)
        return ry_leaf(parser->arena, RY_NODE_WORDS, phrase);
    return ry_leaf(parser->arena, (enum ry_node_kind)known->kind,
                   known->kind == RY_NODE_SET ? RY_STR("") : ry_lexicon_canonical(known));
}
