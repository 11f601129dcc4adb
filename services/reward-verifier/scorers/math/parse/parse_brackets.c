/* Whatever is enclosed: groups, tuples, intervals, sets, absolute values. */
#include "reward-verifier/scorers/math/parse/parser.h"

/* group-body := list [OVER list] */
static const struct ry_node *parse_group_body(struct ry_parser *parser)
{
    const struct ry_node *body = ry_parse_list(parser);

    if (!ry_sees(parser, 0, RY_TOKEN_OVER))
        return body;
    bool is_binomial = ry_take(parser)->detail;

    return ry_binary(parser->arena, is_binomial ? RY_NODE_FUNCTION : RY_NODE_QUOTIENT,
                     is_binomial ? RY_FUNCTION_BINOMIAL : 0, body, ry_parse_list(parser));
}

static bool sees_set_builder(const struct ry_parser *parser)
{
    size_t ahead = 1;

    if (ry_sees_detail(parser, 1, RY_TOKEN_RELATION, RY_RELATION_IN) &&
        ry_sees(parser, 2, RY_TOKEN_NUMBER_SET))
        ahead = 3;
    return ry_sees(parser, 0, RY_TOKEN_LETTER) &&
           (ry_sees(parser, ahead, RY_TOKEN_SUCH_THAT) || ry_sees(parser, ahead, RY_TOKEN_BAR) ||
            ry_sees(parser, ahead, RY_TOKEN_COLON));
}

/* set-builder := LETTER ['∈' NUMBER_SET] ('|' | ':') list */
static const struct ry_node *parse_set_builder(struct ry_parser *parser)
{
    struct ry_arena *arena = parser->arena;
    struct ry_str variable = ry_take(parser)->text;
    struct ry_str domain =
        ry_accept(parser, RY_TOKEN_RELATION) ? ry_take(parser)->text : RY_STR("ℝ");

    ry_take(parser);
    const struct ry_node *condition = ry_parse_list(parser);

    if (!ry_str_is(domain, "ℝ"))
        condition =
            ry_binary(arena, RY_NODE_LIST, RY_JOINED_BY_AND, condition,
                      ry_relate(arena, ry_leaf(arena, RY_NODE_SYMBOL, variable), RY_RELATION_IN,
                                ry_leaf(arena, RY_NODE_NUMBER_SET, domain)));
    return ry_node_new(arena, RY_NODE_SET_BUILDER, 0, variable, &condition, 1);
}

/* set-body := set-builder | list [SUCH_THAT list] | nothing */
static const struct ry_node *parse_set_body(struct ry_parser *parser)
{
    if (ry_sees(parser, 0, RY_TOKEN_CLOSE))
        return ry_leaf(parser->arena, RY_NODE_SET, RY_STR(""));
    if (sees_set_builder(parser))
        return parse_set_builder(parser);
    const struct ry_node *elements = ry_parse_list(parser);

    if (ry_accept(parser, RY_TOKEN_SUCH_THAT))
        elements = ry_binary(parser->arena, RY_NODE_QUALIFIED, 0, elements, ry_parse_list(parser));
    return ry_with_items_of(parser, RY_NODE_SET, 0, RY_STR(""), elements);
}

/* group := '{' group-body '}'. Outside LaTeX, plain braces around a list make a set. */
const struct ry_node *ry_parse_group(struct ry_parser *parser)
{
    size_t layers = 1;

    /* Braces directly around braces add nothing, and must not use up the nesting limit. */
    while (ry_sees(parser, layers, RY_TOKEN_GROUP_OPEN) &&
           ry_peek(parser, layers)->partner + 1 == ry_peek(parser, layers - 1)->partner)
        layers++;
    ry_skip(parser, layers);
    bool is_set = sees_set_builder(parser) && ry_peek(parser, 1)->kind != RY_TOKEN_COLON &&
                  (ry_sees(parser, 3, RY_TOKEN_RELATION) || ry_sees(parser, 4, RY_TOKEN_RELATION));
    const struct ry_node *body =
        ry_parse_nested(parser, is_set ? parse_set_builder : parse_group_body);

    for (; layers; layers--)
        if (!ry_accept(parser, RY_TOKEN_GROUP_CLOSE))
            return ry_parse_fail(parser, "expected a closing brace");
    if (body && body->kind == RY_NODE_LIST && body->detail == RY_JOINED_BY_COMMA)
        return ry_with_items_of(parser, RY_NODE_SET, 0, RY_STR(""), body);
    return body;
}

static const struct ry_node *close_brackets(struct ry_parser *parser, int opener,
                                            const struct ry_node *body)
{
    static const struct ry_str spellings[2][2] = {{{"()", 2}, {"(]", 2}}, {{"[)", 2}, {"[]", 2}}};
    int closer = ry_peek(parser, 0)->detail;
    bool is_sequence = body && body->kind == RY_NODE_LIST &&
                       !(body->detail & (RY_JOINED_BY_AND | RY_JOINED_BY_OR));
    bool is_half_open = is_sequence && body->count == 2 && opener <= RY_BRACKET_SQUARE &&
                        (closer == RY_BRACKET_ROUND || closer == RY_BRACKET_SQUARE);

    if (!ry_sees(parser, 0, RY_TOKEN_CLOSE) || (closer != opener && !is_half_open))
        return ry_parse_fail(parser, "expected a closing bracket");
    ry_take(parser);
    if (opener == RY_BRACKET_FLOOR || opener == RY_BRACKET_CEILING)
        return ry_unary(parser->arena, RY_NODE_FUNCTION,
                        opener == RY_BRACKET_FLOOR ? RY_FUNCTION_FLOOR : RY_FUNCTION_CEILING, body);
    if (!is_sequence)
        return body;
    struct ry_str text = spellings[opener == RY_BRACKET_SQUARE][closer == RY_BRACKET_SQUARE];

    return ry_with_items_of(parser, RY_NODE_BRACKETS, 0,
                            opener == RY_BRACKET_ANGLE ? RY_STR("<>") : text, body);
}

/* \left\{ \begin{array} ... \end{array} \right. is a cases environment by other means. */
static bool sees_one_sided_table(const struct ry_parser *parser)
{
    size_t ahead = 1;

    if (!ry_sees(parser, ahead, RY_TOKEN_BEGIN))
        return false;
    while (!ry_sees(parser, ahead, RY_TOKEN_FINISH) && !ry_sees(parser, ahead, RY_TOKEN_END))
        ahead++;
    return ry_sees_detail(parser, ahead + 1, RY_TOKEN_CLOSE, RY_BRACKET_NONE);
}

/* brackets := OPEN list CLOSE */
const struct ry_node *ry_parse_brackets(struct ry_parser *parser)
{
    if (ry_sees_detail(parser, 0, RY_TOKEN_OPEN, RY_BRACKET_CURLY) && sees_one_sided_table(parser))
        return ry_parse_environment(parser);
    int opener = ry_take(parser)->detail;
    size_t partner = ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN) ? ry_peek(parser, 0)->partner : 0;
    /* Equation editors put braces around the whole content: \left[ {1, 2} \right]. */
    bool in_braces = partner && parser->tokens[partner + 1].kind == RY_TOKEN_CLOSE;

    ry_skip(parser, in_braces);
    const struct ry_node *body =
        ry_parse_nested(parser, opener == RY_BRACKET_CURLY ? parse_set_body : parse_group_body);

    if (in_braces && !ry_accept(parser, RY_TOKEN_GROUP_CLOSE))
        return ry_parse_fail(parser, "expected a closing brace");
    return close_brackets(parser, opener, body);
}

static const struct ry_node *parse_between_bars(struct ry_parser *parser)
{
    parser->in_bars = true;
    return ry_parse_sum(parser);
}

/* bars := BAR sum BAR */
const struct ry_node *ry_parse_bars(struct ry_parser *parser)
{
    struct ry_str bar = ry_take(parser)->text;
    const struct ry_node *body = ry_parse_nested(parser, parse_between_bars);

    if (!ry_sees(parser, 0, RY_TOKEN_BAR) || !ry_str_equal(ry_peek(parser, 0)->text, bar))
        return ry_parse_fail(parser, "expected a closing bar");
    ry_take(parser);
    return ry_unary(parser->arena, RY_NODE_FUNCTION,
                    ry_str_is(bar, "|") ? RY_FUNCTION_ABS : RY_FUNCTION_NORM, body);
}
