/* Sums, products, integrals, limits and derivatives. */
#include "reward-verifier/scorers/math/parse/parser.h"

static const struct ry_node *binding(struct ry_parser *parser, enum ry_node_kind kind,
                                     struct ry_str variable, const struct ry_node *body,
                                     const struct ry_node *from, const struct ry_node *to)
{
    const struct ry_node *items[] = {body, from, to};

    return ry_node_new(parser->arena, kind, 0, variable, items, 3);
}

/* bounds := ('_' argument | '^' argument)*; false unless there are both or neither */
static bool parse_bounds(struct ry_parser *parser, const struct ry_node **lower,
                         const struct ry_node **upper)
{
    *lower = *upper = NULL;
    for (int script = 0; script < 2; script++) {
        if (ry_accept(parser, RY_TOKEN_SUBSCRIPT))
            *lower = ry_parse_argument(parser);
        else if (ry_accept(parser, RY_TOKEN_POWER))
            *upper = ry_parse_argument(parser);
    }
    return !*lower == !*upper;
}

/* series := ('∑' | '∏') '_{' LETTER '=' sum '}' '^' argument term */
static const struct ry_node *parse_series(struct ry_parser *parser, enum ry_node_kind kind)
{
    const struct ry_node *start;
    const struct ry_node *last;

    if (!parse_bounds(parser, &start, &last) || !start || start->kind != RY_NODE_RELATION ||
        !ry_str_is(start->text, "=") || start->items[0]->kind != RY_NODE_SYMBOL)
        return ry_parse_fail(parser, "expected an index and its range");
    return binding(parser, kind, start->items[0]->text, ry_parse_nested(parser, ry_parse_term),
                   start->items[1], last);
}

const struct ry_node *ry_try_differential(struct ry_parser *parser)
{
    if (!parser->integral_depth || parser->differential.size || !ry_sees_letter(parser, 0, "d") ||
        !ry_sees(parser, 1, RY_TOKEN_LETTER))
        return NULL;
    ry_take(parser);
    parser->differential = ry_take(parser)->text;
    return ry_integer(parser->arena, 1);
}

/* integral := '∫' bounds sum, where one factor of the sum is the differential */
static const struct ry_node *parse_integral(struct ry_parser *parser)
{
    const struct ry_node *from;
    const struct ry_node *to;
    unsigned outer_depth = parser->integral_depth;
    struct ry_str outer_differential = parser->differential;

    if (!parse_bounds(parser, &from, &to))
        return ry_parse_fail(parser, "an integral has only one bound");
    parser->integral_depth = parser->depth + 1;
    parser->differential = RY_STR("");
    const struct ry_node *integrand = ry_parse_nested(parser, ry_parse_sum);
    struct ry_str variable = parser->differential;

    parser->integral_depth = outer_depth;
    parser->differential = outer_differential;
    if (!variable.size)
        return ry_parse_fail(parser, "an integral lacks its dx");
    if (!from)
        return ry_node_new(parser->arena, RY_NODE_INTEGRAL, 0, variable, &integrand, 1);
    return binding(parser, RY_NODE_INTEGRAL, variable, integrand, from, to);
}

/* The sign in 0^+ or 0^{-}, if that ends the subscript at token `end`; else 0. Moves `end` back. */
static int limit_side(const struct ry_parser *parser, size_t *end)
{
    bool in_braces = parser->tokens[*end - 1].kind == RY_TOKEN_GROUP_CLOSE;
    size_t sign = *end - 1 - in_braces;
    size_t caret = sign - 1 - in_braces;
    enum ry_token_kind kind = parser->tokens[sign].kind;

    if ((kind != RY_TOKEN_PLUS && kind != RY_TOKEN_MINUS) || caret <= parser->at ||
        parser->tokens[caret].kind != RY_TOKEN_POWER)
        return 0;
    *end = caret;
    return kind == RY_TOKEN_PLUS ? 1 : -1;
}

/* limit := 'lim' '_{' LETTER '→' sum ['^' SIGN] '}' term */
static const struct ry_node *parse_limit(struct ry_parser *parser)
{
    size_t closing = ry_peek(parser, 1)->partner;
    struct ry_str variable = ry_peek(parser, 2)->text;

    if (!ry_sees(parser, 0, RY_TOKEN_SUBSCRIPT) || !ry_sees(parser, 1, RY_TOKEN_GROUP_OPEN) ||
        !closing || !ry_sees(parser, 2, RY_TOKEN_LETTER) || !ry_sees(parser, 3, RY_TOKEN_ARROW))
        return ry_parse_fail(parser, "expected a limit's variable and target");
    ry_skip(parser, 4);
    size_t end = closing;
    int side = limit_side(parser, &end);
    const struct ry_node *items[] = {NULL, ry_parse_part(parser, parser->at, end)};

    if (!items[1])
        return ry_parse_fail(parser, "expected a limit's target");
    parser->at = closing + 1;
    items[0] = ry_parse_nested(parser, ry_parse_term);
    return ry_node_new(parser->arena, RY_NODE_LIMIT, side, variable, items, 2);
}

const struct ry_node *ry_parse_big_operator(struct ry_parser *parser)
{
    enum ry_node_kind kind = (enum ry_node_kind)ry_take(parser)->detail;

    if (kind == RY_NODE_INTEGRAL)
        return parse_integral(parser);
    return kind == RY_NODE_LIMIT ? parse_limit(parser) : parse_series(parser, kind);
}

static bool sees_d(const struct ry_parser *parser, size_t ahead)
{
    return ry_sees_letter(parser, ahead, "d") || ry_sees_letter(parser, ahead, "∂");
}

/* Steps `ahead` over ^2 or ^{2}, and returns that order; 1 if there is none. */
static int order_at(const struct ry_parser *parser, size_t *ahead)
{
    bool in_braces = ry_sees(parser, *ahead + 1, RY_TOKEN_GROUP_OPEN);
    const struct ry_token *order = ry_peek(parser, *ahead + 1 + in_braces);

    if (!ry_sees(parser, *ahead, RY_TOKEN_POWER) || order->kind != RY_TOKEN_NUMBER ||
        order->text.size != 1)
        return 1;
    *ahead += in_braces ? 4 : 2;
    return order->text.data[0] - '0';
}

/* derivative := 'd' [order] [LETTER] over 'd' LETTER [order], in \frac or around '/'
 * With a letter on top, as dy/dx, it is the name of an unknown. Without, it acts on a term. */
const struct ry_node *ry_try_derivative(struct ry_parser *parser)
{
    bool is_stacked = ry_sees_detail(parser, 0, RY_TOKEN_FRACTION, 0);
    size_t ahead = is_stacked ? 2 : 0;

    if (!sees_d(parser, ahead++))
        return NULL;
    int order = order_at(parser, &ahead);
    struct ry_str function =
        ry_sees(parser, ahead, RY_TOKEN_LETTER) ? ry_peek(parser, ahead++)->text : RY_STR("");

    if (!ry_sees(parser, ahead, is_stacked ? RY_TOKEN_GROUP_CLOSE : RY_TOKEN_DIVIDE))
        return NULL;
    ahead += is_stacked ? 2 : 1;
    if (!sees_d(parser, ahead) || !ry_sees(parser, ahead + 1, RY_TOKEN_LETTER))
        return NULL;
    struct ry_str variable = ry_peek(parser, ahead + 1)->text;

    ahead += 2;
    if (order_at(parser, &ahead) != order ||
        (is_stacked && !ry_sees(parser, ahead, RY_TOKEN_GROUP_CLOSE)))
        return NULL;
    ry_skip(parser, ahead + is_stacked);
    if (function.size)
        return ry_leaf(parser->arena, RY_NODE_SYMBOL,
                       ry_str_of(ry_arena_format(parser->arena, "D%d[%.*s,%.*s]", order,
                                                 RY_STR_ARG(function), RY_STR_ARG(variable))));
    const struct ry_node *items[] = {ry_parse_nested(parser, ry_parse_term),
                                     ry_leaf(parser->arena, RY_NODE_SYMBOL, variable)};
    const struct ry_node *derivative =
        ry_node_new(parser->arena, RY_NODE_DERIVATIVE, order, variable, items, 2);

    return derivative ? derivative : ry_parse_fail(parser, "too large");
}
