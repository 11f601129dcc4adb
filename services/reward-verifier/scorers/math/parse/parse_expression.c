/* Arithmetic: ratios, sums, products, powers and postfix marks. */
#include "reward-verifier/scorers/math/parse/parser.h"

enum { LONGEST_SIDE = 12 }; /* In tokens, of a condition that is recognised as one. */

static enum ry_ratio_form ratio_form(const struct ry_nodes *terms)
{
    enum ry_ratio_form form = RY_RATIO_OR_TIME;

    for (size_t i = 0; i < terms->count; i++) {
        const struct ry_node *term = terms->items[i];
        int value;

        if (i > 2 || !ry_node_small_integer(term, &value) || value > (i ? 59 : 24) ||
            (i && term->text.size != 2))
            return RY_RATIO_PLAIN;
        if (term->text.size == 2 && term->text.data[0] == '0')
            form = RY_RATIO_ONLY_TIME;
    }
    return form;
}

/* modulus := MOD term | '(' MOD sum ')' */
static const struct ry_node *parse_modulus(struct ry_parser *parser, const struct ry_node *value)
{
    bool in_parentheses = ry_accept(parser, RY_TOKEN_OPEN);
    bool is_class = ry_take(parser)->detail || in_parentheses;
    const struct ry_node *modulus = ry_parse_term(parser);

    if (in_parentheses && !ry_accept(parser, RY_TOKEN_CLOSE))
        return ry_parse_fail(parser, "expected a closing bracket");
    return ry_binary(parser->arena, RY_NODE_FUNCTION,
                     is_class ? RY_FUNCTION_CONGRUENCE : RY_FUNCTION_MOD, value, modulus);
}

/* ratio := sum (':' sum)* | sum modulus */
const struct ry_node *ry_parse_ratio(struct ry_parser *parser)
{
    const struct ry_node *first = ry_parse_sum(parser);
    struct ry_nodes terms = {0};

    if (ry_sees(parser, ry_sees(parser, 0, RY_TOKEN_OPEN), RY_TOKEN_MOD))
        return parse_modulus(parser, first);
    if (!first || first->kind == RY_NODE_WORDS || !ry_sees(parser, 0, RY_TOKEN_COLON))
        return first;
    ry_nodes_add(parser->arena, &terms, first);
    while (ry_accept(parser, RY_TOKEN_COLON))
        ry_nodes_add(parser->arena, &terms, ry_parse_sum(parser));
    return ry_node_of(parser->arena, RY_NODE_RATIO, (int)ratio_form(&terms), &terms);
}

static bool sees_sign(const struct ry_parser *parser)
{
    return ry_sees(parser, 0, RY_TOKEN_PLUS) || ry_sees(parser, 0, RY_TOKEN_MINUS) ||
           ry_sees(parser, 0, RY_TOKEN_PLUS_MINUS);
}

/* signed := (SIGN | CURRENCY)* operand */
static const struct ry_node *parse_signed(struct ry_parser *parser, ry_production *operand)
{
    bool is_negative = false;
    int plus_minus = 0;

    while (sees_sign(parser) || ry_sees(parser, 0, RY_TOKEN_CURRENCY)) {
        const struct ry_token *sign = ry_take(parser);

        is_negative ^= sign->kind == RY_TOKEN_MINUS;
        if (sign->kind == RY_TOKEN_PLUS_MINUS)
            plus_minus = sign->detail;
        else if (sign->kind == RY_TOKEN_CURRENCY)
            parser->currency = sign->text;
    }
    const struct ry_node *node = operand(parser);

    if (plus_minus)
        node = ry_unary(parser->arena, RY_NODE_PLUS_MINUS, plus_minus, node);
    return is_negative ? ry_unary(parser->arena, RY_NODE_NEGATION, 0, node) : node;
}

/* An integrand ends with its differential. */
static bool is_past_integrand(const struct ry_parser *parser)
{
    return parser->differential.size && parser->depth == parser->integral_depth;
}

/* sum := signed-term (SIGN signed-term)* */
const struct ry_node *ry_parse_sum(struct ry_parser *parser)
{
    const struct ry_node *first = parse_signed(parser, ry_parse_term);
    struct ry_nodes terms = {0};

    if (!sees_sign(parser) || is_past_integrand(parser))
        return first;
    ry_nodes_add(parser->arena, &terms, first);
    while (sees_sign(parser) && !is_past_integrand(parser))
        ry_nodes_add(parser->arena, &terms, parse_signed(parser, ry_parse_term));
    return ry_node_of(parser->arena, RY_NODE_SUM, 0, &terms);
}

static bool sees_factor(const struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);

    switch (token->kind) {
    case RY_TOKEN_NUMBER:
        /* Neither "2 3" nor "x2" is a product, but the numbers in x^2 3 and n2^n are factors. */
        if (parser->at >= 2 &&
            (token[-2].kind == RY_TOKEN_POWER || token[-2].kind == RY_TOKEN_SUBSCRIPT))
            return true;
        return parser->at > 0 && token[-1].kind != RY_TOKEN_NUMBER &&
               token[-1].kind != RY_TOKEN_WORD && token[-1].kind != RY_TOKEN_PERCENT &&
               (token[-1].kind != RY_TOKEN_LETTER || token->is_spaced ||
                ry_sees(parser, 1, RY_TOKEN_POWER));
    case RY_TOKEN_BAR:
        return token->detail == RY_BAR_LEFT || (token->detail == RY_BAR_EITHER && !parser->in_bars);
    case RY_TOKEN_OPEN:
        return !ry_sees(parser, 1, RY_TOKEN_MOD) && !ry_sees_domain(parser, 1) &&
               !ry_sees_restatement(parser) && !ry_sees_unit(parser);
    case RY_TOKEN_LETTER:
        return !(token->is_spaced && ry_sees_domain(parser, 0)) && !ry_sees_unit(parser);
    case RY_TOKEN_GROUP_OPEN:
    case RY_TOKEN_FRACTION:
        return !ry_sees_unit(parser);
    case RY_TOKEN_ELLIPSIS:
    case RY_TOKEN_FUNCTION:
    case RY_TOKEN_ROOT:
    case RY_TOKEN_BIG_OPERATOR:
    case RY_TOKEN_ACCENT:
    case RY_TOKEN_BEGIN:
        return true;
    default:
        return false;
    }
}

/* The "(x ≠ 0)" after a formula, but not the "(X > 1)" after a P. */
static bool sees_bracketed_condition(const struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);
    size_t ahead = 1;

    if (token->kind != RY_TOKEN_OPEN || parser->at == 0 ||
        (token[-1].kind == RY_TOKEN_LETTER && ry_is_one_of(token[-1].text.data[0], "Ppr")))
        return false;
    while (ahead < LONGEST_SIDE && !ry_sees(parser, ahead, RY_TOKEN_RELATION) &&
           !ry_sees(parser, ahead, RY_TOKEN_OPEN) && !ry_sees(parser, ahead, RY_TOKEN_CLOSE))
        ahead++;
    return ry_sees(parser, ahead, RY_TOKEN_RELATION) &&
           !ry_sees_detail(parser, ahead, RY_TOKEN_RELATION, RY_RELATION_EQUAL);
}

static bool is_set_apart(const struct ry_parser *parser)
{
    return ry_peek(parser, 0)->is_set_apart || sees_bracketed_condition(parser);
}

bool ry_sees_implicit_factor(const struct ry_parser *parser)
{
    return sees_factor(parser) && !is_set_apart(parser);
}

bool ry_sees_item_set_apart(const struct ry_parser *parser)
{
    return is_set_apart(parser) && (ry_sees(parser, 0, RY_TOKEN_NUMBER) || sees_factor(parser));
}

static const struct ry_node *product_of(struct ry_parser *parser, int form,
                                        const struct ry_nodes *factors)
{
    if (factors->count == 1 && !factors->is_spoiled)
        return factors->items[0];
    return ry_node_of(parser->arena, RY_NODE_PRODUCT, form, factors);
}

/* Braces are invisible, so 2{3} looks like 23; and 5 (7) is a second answer in brackets. */
static const struct ry_node *parse_implicit_factor(struct ry_parser *parser,
                                                   const struct ry_node *before)
{
    const struct ry_token *first = ry_peek(parser, 0);
    bool is_plain_product =
        first[-1].kind == RY_TOKEN_CLOSE || (first->kind == RY_TOKEN_OPEN && !first->is_spaced);
    const struct ry_node *factor = ry_parse_factor(parser);

    if (before && factor && before->kind == RY_NODE_NUMBER && factor->kind == RY_NODE_NUMBER &&
        !is_plain_product)
        return ry_parse_fail(parser, "two numbers stand side by side");
    return factor;
}

/* term := factor (('*' | '/') signed-factor | factor)*, strictly from left to right */
const struct ry_node *ry_parse_term(struct ry_parser *parser)
{
    const struct ry_node *factor = ry_parse_factor(parser);
    struct ry_nodes factors = {0};
    int form = RY_PRODUCT_PLAIN;

    while (factor && !is_past_integrand(parser)) {
        if (ry_sees(parser, 0, RY_TOKEN_DIVIDE) && !ry_sees_unit(parser)) {
            int is_division_sign = ry_take(parser)->detail;

            ry_nodes_add(parser->arena, &factors, factor);
            factor = product_of(parser, form, &factors);
            factor = ry_binary(parser->arena, RY_NODE_QUOTIENT, is_division_sign, factor,
                               parse_signed(parser, ry_parse_factor));
            factors = (struct ry_nodes){0};
        } else if (ry_sees(parser, 0, RY_TOKEN_TIMES)) {
            form = ry_take(parser)->detail;
            ry_nodes_add(parser->arena, &factors, factor);
            factor = parse_signed(parser, ry_parse_factor);
        } else if (factor->kind != RY_NODE_WORDS && ry_sees_implicit_factor(parser)) {
            ry_nodes_add(parser->arena, &factors, factor);
            factor = parse_implicit_factor(parser, factor);
        } else {
            break;
        }
    }
    if (!factors.count)
        return factor;
    ry_nodes_add(parser->arena, &factors, factor);
    return product_of(parser, form, &factors);
}

static const struct ry_node *parse_bare_argument(struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);

    if (token->kind != RY_TOKEN_NUMBER && token->kind != RY_TOKEN_LETTER)
        return ry_parse_primary(parser);
    ry_take(parser);
    return ry_leaf(parser->arena, token->kind == RY_TOKEN_NUMBER ? RY_NODE_NUMBER : RY_NODE_SYMBOL,
                   token->text);
}

static const struct ry_node *parse_signed_argument(struct ry_parser *parser)
{
    return parse_signed(parser, parse_bare_argument);
}

const struct ry_node *ry_parse_argument(struct ry_parser *parser)
{
    if (ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN))
        return ry_parse_group(parser);
    return ry_parse_nested(parser, parse_signed_argument);
}

/* exponent := argument ['^' exponent] */
static const struct ry_node *parse_exponent(struct ry_parser *parser)
{
    const struct ry_node *exponent = ry_parse_argument(parser);

    if (!ry_accept(parser, RY_TOKEN_POWER))
        return exponent;
    return ry_binary(parser->arena, RY_NODE_POWER, 0, exponent,
                     ry_parse_nested(parser, parse_exponent));
}

size_t ry_degree_mark_size(const struct ry_parser *parser)
{
    size_t size =
        ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN) && ry_sees(parser, 1, RY_TOKEN_GROUP_CLOSE) ? 2 : 0;
    bool is_raised = ry_sees(parser, size, RY_TOKEN_POWER);
    bool in_braces = is_raised && ry_sees(parser, size + 1, RY_TOKEN_GROUP_OPEN);

    size += (size_t)is_raised + in_braces;
    if (!ry_sees(parser, size, RY_TOKEN_DEGREE) &&
        !(is_raised && ry_sees_letter(parser, size, "o")))
        return 0;
    return !in_braces || ry_sees(parser, size + 1, RY_TOKEN_GROUP_CLOSE) ? size + 1 + in_braces : 0;
}

/* A mark given as a unit: "63 (degrees)". */
static bool accept_bracketed(struct ry_parser *parser, enum ry_token_kind mark)
{
    bool found =
        ry_sees(parser, 1, mark) &&
        ((ry_sees(parser, 0, RY_TOKEN_OPEN) && ry_sees(parser, 2, RY_TOKEN_CLOSE)) ||
         (ry_sees(parser, 0, RY_TOKEN_GROUP_OPEN) && ry_sees(parser, 2, RY_TOKEN_GROUP_CLOSE)));

    ry_skip(parser, found ? 3 : 0);
    return found;
}

/* degrees := value '°' [NUMBER "'" [NUMBER "''"]] */
static const struct ry_node *parse_degrees(struct ry_parser *parser, const struct ry_node *value)
{
    while (ry_degree_mark_size(parser))
        ry_skip(parser, ry_degree_mark_size(parser));
    while (ry_sees(parser, 0, RY_TOKEN_NUMBER) && ry_sees(parser, 1, RY_TOKEN_PRIME)) {
        const struct ry_node *part = ry_leaf(parser->arena, RY_NODE_NUMBER, ry_take(parser)->text);

        ry_take(parser);
        part = ry_binary(parser->arena, RY_NODE_QUOTIENT, 0, part,
                         ry_integer(parser->arena, ry_accept(parser, RY_TOKEN_PRIME) ? 3600 : 60));
        value = ry_binary(parser->arena, RY_NODE_SUM, 1, value, part);
    }
    return ry_unary(parser->arena, RY_NODE_DEGREES, 0, value);
}

static bool sees_raised_ordinal(const struct ry_parser *parser)
{
    struct ry_str word = ry_peek(parser, 2)->text;

    return ry_sees(parser, 1, RY_TOKEN_GROUP_OPEN) && ry_sees(parser, 2, RY_TOKEN_WORD) &&
           (ry_str_is(word, "th") || ry_str_is(word, "st") || ry_str_is(word, "nd") ||
            ry_str_is(word, "rd"));
}

/* factor := primary ('^' exponent | '!' | '!!' | '%' | '°')* */
const struct ry_node *ry_parse_factor(struct ry_parser *parser)
{
    const struct ry_node *node = ry_parse_primary(parser);

    while (node) {
        if (ry_degree_mark_size(parser) || accept_bracketed(parser, RY_TOKEN_DEGREE)) {
            node = parse_degrees(parser, node);
        } else if (ry_sees(parser, 0, RY_TOKEN_POWER) && sees_raised_ordinal(parser)) {
            ry_skip(parser, 4);
        } else if (ry_accept(parser, RY_TOKEN_POWER)) {
            node = ry_binary(parser->arena, RY_NODE_POWER, 0, node, parse_exponent(parser));
        } else if (ry_accept(parser, RY_TOKEN_BANG)) {
            bool is_double = ry_accept(parser, RY_TOKEN_BANG);

            node = ry_unary(parser->arena, RY_NODE_FUNCTION,
                            is_double ? RY_FUNCTION_DOUBLE_FACTORIAL : RY_FUNCTION_FACTORIAL, node);
        } else if (ry_accept(parser, RY_TOKEN_PERCENT) ||
                   accept_bracketed(parser, RY_TOKEN_PERCENT)) {
            node = ry_unary(parser->arena, RY_NODE_PERCENT, 0, node);
        } else {
            break;
        }
    }
    return node;
}
