/* The choice of primary, and the numeric ones: numbers, fractions and roots. */
#include "reward-verifier/scorers/math/parse/parser.h"

static bool is_integer_at(const struct ry_parser *parser, size_t ahead)
{
    struct ry_str text = ry_peek(parser, ahead)->text;

    return ry_sees(parser, ahead, RY_TOKEN_NUMBER) && ry_str_is_digits(text);
}

/* An integer as an argument of \frac. Returns its tokens' count, or 0. */
static size_t integer_argument_at(const struct ry_parser *parser, size_t ahead,
                                  struct ry_str *digits)
{
    bool in_braces = ry_sees(parser, ahead, RY_TOKEN_GROUP_OPEN);

    *digits = ry_peek(parser, ahead + in_braces)->text;
    if (!is_integer_at(parser, ahead + in_braces))
        return 0;
    if (!in_braces)
        return 1;
    return ry_sees(parser, ahead + 2, RY_TOKEN_GROUP_CLOSE) ? 3 : 0;
}

/* Takes the proper fraction of a mixed number, as \frac{2}{7} or as " 2/7". */
static const struct ry_node *take_proper_fraction(struct ry_parser *parser)
{
    struct ry_str top = ry_peek(parser, 0)->text;
    struct ry_str bottom = ry_peek(parser, 2)->text;
    size_t size = 3;

    if (ry_sees_detail(parser, 0, RY_TOKEN_FRACTION, 0)) {
        size_t first = integer_argument_at(parser, 1, &top);
        size_t second = first ? integer_argument_at(parser, 1 + first, &bottom) : 0;

        size = second ? 1 + first + second : 0;
    } else if (!is_integer_at(parser, 0) || !ry_sees(parser, 1, RY_TOKEN_DIVIDE) ||
               !is_integer_at(parser, 2)) {
        return NULL;
    }
    if (!size || top.size > bottom.size ||
        (top.size == bottom.size && memcmp(top.data, bottom.data, top.size) >= 0))
        return NULL;
    ry_skip(parser, size);
    return ry_binary(parser->arena, RY_NODE_QUOTIENT, 0,
                     ry_leaf(parser->arena, RY_NODE_NUMBER, top),
                     ry_leaf(parser->arena, RY_NODE_NUMBER, bottom));
}

/* number := NUMBER [EXPONENT | proper-fraction] */
static const struct ry_node *parse_number(struct ry_parser *parser)
{
    struct ry_arena *arena = parser->arena;
    bool is_integer = is_integer_at(parser, 0);
    const struct ry_node *number = ry_leaf(arena, RY_NODE_NUMBER, ry_take(parser)->text);

    if (ry_sees(parser, 0, RY_TOKEN_EXPONENT)) {
        struct ry_str text = ry_take(parser)->text;
        bool is_negative = text.data[0] == '-';
        const struct ry_node *exponent =
            ry_leaf(arena, RY_NODE_NUMBER, ry_str_from(text, is_negative));

        if (is_negative)
            exponent = ry_unary(arena, RY_NODE_NEGATION, 0, exponent);
        return ry_binary(arena, RY_NODE_PRODUCT, RY_PRODUCT_SCALED, number,
                         ry_binary(arena, RY_NODE_POWER, 0, ry_integer(arena, 10), exponent));
    }
    const struct ry_node *fraction = is_integer ? take_proper_fraction(parser) : NULL;

    return fraction ? ry_binary(arena, RY_NODE_SUM, 1, number, fraction) : number;
}

/* fraction := FRACTION argument argument */
static const struct ry_node *parse_fraction(struct ry_parser *parser)
{
    const struct ry_node *derivative = ry_try_derivative(parser);

    if (derivative || parser->failure.problem)
        return derivative;
    bool is_binomial = ry_take(parser)->detail;
    const struct ry_node *top = ry_parse_argument(parser);
    const struct ry_node *bottom = ry_parse_argument(parser);

    if (is_binomial)
        return ry_binary(parser->arena, RY_NODE_FUNCTION, RY_FUNCTION_BINOMIAL, top, bottom);
    return ry_binary(parser->arena, RY_NODE_QUOTIENT, 0, top, bottom);
}

/* root := ROOT ['[' sum ']'] argument */
static const struct ry_node *parse_root(struct ry_parser *parser)
{
    int degree = ry_take(parser)->detail;
    const struct ry_node *index = ry_sees_detail(parser, 0, RY_TOKEN_OPEN, RY_BRACKET_SQUARE)
                                      ? ry_parse_brackets(parser)
                                      : ry_integer(parser->arena, degree);

    return ry_binary(parser->arena, RY_NODE_ROOT, 0, ry_parse_argument(parser), index);
}

/* number-set := NUMBER_SET [('^' | '_') ('+' | '-' | '*')] */
static const struct ry_node *parse_number_set(struct ry_parser *parser)
{
    size_t start = parser->at;

    ry_take(parser);
    if (ry_sees(parser, 0, RY_TOKEN_POWER) || ry_sees(parser, 0, RY_TOKEN_SUBSCRIPT)) {
        const struct ry_token *script = ry_peek(parser, 1);

        parser->at = script->kind == RY_TOKEN_GROUP_OPEN && script->partner
                         ? script->partner + 1
                         : ry_min(parser->at + 2, parser->count);
    }
    return ry_leaf(parser->arena, RY_NODE_NUMBER_SET,
                   ry_spell_tokens(parser, start, parser->at, false));
}

/* The n of {}_nC_k or ^nP_k is written before the letter. */
static const struct ry_node *parse_prescripted(struct ry_parser *parser)
{
    ry_take(parser);
    const struct ry_node *n = ry_parse_argument(parser);
    bool is_binomial = ry_sees_letter(parser, 0, "C");

    if ((!is_binomial && !ry_sees_letter(parser, 0, "P")) ||
        !ry_sees(parser, 1, RY_TOKEN_SUBSCRIPT))
        return ry_parse_fail(parser, "expected a value before ^ or _");
    ry_skip(parser, 2);
    return ry_binary(parser->arena, RY_NODE_FUNCTION,
                     is_binomial ? RY_FUNCTION_BINOMIAL : RY_FUNCTION_PERMUTATIONS, n,
                     ry_parse_argument(parser));
}

static const struct ry_node *parse_leaf(struct ry_parser *parser, enum ry_node_kind kind)
{
    const struct ry_token *token = ry_take(parser);

    return ry_node_new(parser->arena, kind, token->detail,
                       kind == RY_NODE_NUMERAL ? token->text : RY_STR(""), NULL, 0);
}

const struct ry_node *ry_parse_primary(struct ry_parser *parser)
{
    if (ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN) && ry_sees(parser, 1, RY_TOKEN_GROUP_CLOSE) &&
        (ry_sees(parser, 2, RY_TOKEN_POWER) || ry_sees(parser, 2, RY_TOKEN_SUBSCRIPT)))
        ry_skip(parser, 2);
    switch (ry_peek(parser, 0)->kind) {
    case RY_TOKEN_NUMBER:
        return parse_number(parser);
    case RY_TOKEN_NUMERAL:
        return parse_leaf(parser, RY_NODE_NUMERAL);
    case RY_TOKEN_INFINITY:
        return parse_leaf(parser, RY_NODE_INFINITY);
    case RY_TOKEN_ELLIPSIS:
        return parse_leaf(parser, RY_NODE_ELLIPSIS);
    case RY_TOKEN_EMPTY_SET:
        return parse_leaf(parser, RY_NODE_SET);
    case RY_TOKEN_NUMBER_SET:
        return parse_number_set(parser);
    case RY_TOKEN_LETTER:
        return ry_parse_symbol(parser);
    case RY_TOKEN_ACCENT:
        return ry_parse_accent(parser);
    case RY_TOKEN_WORD:
        return ry_parse_words(parser);
    case RY_TOKEN_FRACTION:
        return parse_fraction(parser);
    case RY_TOKEN_ROOT:
        return parse_root(parser);
    case RY_TOKEN_FUNCTION:
        return ry_parse_function(parser);
    case RY_TOKEN_BIG_OPERATOR:
        return ry_parse_big_operator(parser);
    case RY_TOKEN_GROUP_OPEN:
        return ry_parse_group(parser);
    case RY_TOKEN_OPEN:
        return ry_parse_brackets(parser);
    case RY_TOKEN_BAR:
        return ry_parse_bars(parser);
    case RY_TOKEN_BEGIN:
        return ry_parse_environment(parser);
    case RY_TOKEN_POWER:
    case RY_TOKEN_SUBSCRIPT:
        return parse_prescripted(parser);
    default:
        return ry_parse_fail(parser, "expected a value");
    }
}
