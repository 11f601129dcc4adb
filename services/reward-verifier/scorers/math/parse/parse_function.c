/* Named functions, with or without parentheses. */
#include "reward-verifier/scorers/math/parse/parser.h"

static bool takes_count(enum ry_function function, size_t count)
{
    switch (function) {
    case RY_FUNCTION_MIN:
    case RY_FUNCTION_MAX:
    case RY_FUNCTION_GCD:
    case RY_FUNCTION_LCM:
    case RY_FUNCTION_DIAGONAL:
        return count >= 1;
    case RY_FUNCTION_BINOMIAL:
    case RY_FUNCTION_PERMUTATIONS:
        return count == 2;
    case RY_FUNCTION_LOG:
        return count == 1 || count == 2;
    default:
        return count == 1;
    }
}

static enum ry_function inverse_of(enum ry_function function)
{
    if (function <= RY_FUNCTION_CSC)
        return RY_FUNCTION_ASIN + (function - RY_FUNCTION_SIN);
    if (function >= RY_FUNCTION_SINH && function <= RY_FUNCTION_TANH)
        return RY_FUNCTION_ASINH + (function - RY_FUNCTION_SINH);
    return function;
}

/* In \sin 3x \cos 3x the first argument is 3x: it runs up to the next function, or up to a bracket
 * or root that follows a variable. */
static const struct ry_node *parse_open_argument(struct ry_parser *parser)
{
    bool is_negative = ry_accept(parser, RY_TOKEN_MINUS);
    const struct ry_node *argument = ry_parse_factor(parser);

    while (argument && ry_sees_implicit_factor(parser) && !ry_sees(parser, 0, RY_TOKEN_FUNCTION) &&
           !(parser->integral_depth && ry_sees_letter(parser, 0, "d")) &&
           (ry_sees(parser, 0, RY_TOKEN_LETTER) || !(argument->traits & RY_HAS_VARIABLE)) &&
           !ry_sees(parser, 0, RY_TOKEN_BEGIN) && !ry_sees(parser, 0, RY_TOKEN_BAR) &&
           !(ry_sees_letter(parser, 0, "e") && ry_sees(parser, 1, RY_TOKEN_POWER)))
        argument = ry_multiply(parser->arena, argument, ry_parse_factor(parser));
    return is_negative ? ry_unary(parser->arena, RY_NODE_NEGATION, 0, argument) : argument;
}

static const struct ry_node *parse_arguments(struct ry_parser *parser, enum ry_function function)
{
    bool is_enclosed = ry_sees(parser, 0, RY_TOKEN_OPEN) || ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN);
    const struct ry_token *after_group = &parser->tokens[ry_peek(parser, 0)->partner + 1];

    /* The power in \sin{30}^\circ belongs to the argument, as it appears to. */
    if (ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN) && after_group->kind == RY_TOKEN_POWER &&
        !ry_sees(parser, 1, RY_TOKEN_OPEN))
        is_enclosed = false;
    const struct ry_node *argument =
        is_enclosed ? ry_parse_primary(parser) : ry_parse_nested(parser, parse_open_argument);

    if (!argument)
        return NULL;
    if ((argument->kind == RY_NODE_BRACKETS || argument->kind == RY_NODE_SET) &&
        takes_count(function, argument->count))
        return ry_node_new(parser->arena, RY_NODE_FUNCTION, (int)function, RY_STR(""),
                           argument->items, argument->count);
    if (!takes_count(function, 1))
        return ry_parse_fail(parser, "a function has the wrong number of arguments");
    return ry_unary(parser->arena, RY_NODE_FUNCTION, (int)function, argument);
}

static const struct ry_node *parse_logarithm(struct ry_parser *parser, const struct ry_node *base)
{
    struct ry_arena *arena = parser->arena;
    bool has_argument = ry_sees(parser, 0, RY_TOKEN_NUMBER) || ry_sees(parser, 0, RY_TOKEN_BAR) ||
                        ry_sees_implicit_factor(parser);

    /* TeX takes one digit for the subscript, so \log_23 is the logarithm of 3. */
    if (!has_argument && base->kind == RY_NODE_NUMBER && base->text.size > 1 &&
        ry_is_digit(base->text.data[1]))
        return ry_binary(arena, RY_NODE_FUNCTION, RY_FUNCTION_LOG,
                         ry_leaf(arena, RY_NODE_NUMBER, ry_str_from(base->text, 1)),
                         ry_leaf(arena, RY_NODE_NUMBER, ry_str_slice(base->text, 0, 1)));
    const struct ry_node *natural = parse_arguments(parser, RY_FUNCTION_LN);

    return natural ? ry_binary(arena, RY_NODE_FUNCTION, RY_FUNCTION_LOG, natural->items[0], base)
                   : NULL;
}

/* log2(8) and log10(x), as programs spell them. */
static bool sees_base_in_name(const struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);

    return !token->is_spaced && (ry_str_is(token->text, "2") || ry_str_is(token->text, "10")) &&
           ry_sees(parser, 1, RY_TOKEN_OPEN) && !ry_peek(parser, 1)->is_spaced;
}

/* function := FUNCTION ('_' argument | '^' argument)* arguments */
const struct ry_node *ry_parse_function(struct ry_parser *parser)
{
    enum ry_function function = (enum ry_function)ry_take(parser)->detail;
    const struct ry_node *base = NULL;
    const struct ry_node *power = NULL;
    int exponent;

    for (int script = 0; script < 2; script++) {
        if (!power && ry_accept(parser, RY_TOKEN_POWER))
            power = ry_parse_argument(parser);
        else if (!base && function == RY_FUNCTION_LOG &&
                 (sees_base_in_name(parser) || ry_accept(parser, RY_TOKEN_SUBSCRIPT)))
            base = ry_parse_argument(parser);
        else
            break;
        if (!power && !base)
            return NULL;
    }
    if (power && power->kind == RY_NODE_NEGATION &&
        ry_node_small_integer(power->items[0], &exponent) && exponent == 1 &&
        inverse_of(function) != function)
        return parse_arguments(parser, inverse_of(function));
    const struct ry_node *call =
        base ? parse_logarithm(parser, base) : parse_arguments(parser, function);

    return power ? ry_binary(parser->arena, RY_NODE_POWER, 0, call, power) : call;
}
