/* Names: variables with their subscripts and accents, and unknown functions. */
#include "reward-verifier/scorers/math/parse/parser.h"

enum { LONGEST_PLAIN_ARGUMENTS = 24 };

/* Steps over a group or one token. */
static void skip_argument(struct ry_parser *parser)
{
    const struct ry_token *token = ry_take(parser);

    if (token->kind == RY_TOKEN_END || (token->kind == RY_TOKEN_GROUP_OPEN && !token->partner))
        ry_parse_fail(parser, "expected an argument");
    else if (token->kind == RY_TOKEN_GROUP_OPEN)
        parser->at = token->partner + 1;
}

static bool take_primes(struct ry_parser *parser)
{
    size_t start = parser->at;

    while (ry_accept(parser, RY_TOKEN_PRIME))
        continue;
    return parser->at > start;
}

/* a(b+c) is a product, but nobody writes a product as a(b) or a(2) or a(b, c). */
static bool sees_plain_arguments(const struct ry_parser *parser)
{
    size_t size = 0;

    for (size_t ahead = 1; ahead < LONGEST_PLAIN_ARGUMENTS; ahead++) {
        enum ry_token_kind kind = ry_peek(parser, ahead)->kind;

        if (kind == RY_TOKEN_CLOSE)
            return size == 1 && !ry_sees(parser, ahead + 1, RY_TOKEN_POWER);
        if (kind == RY_TOKEN_SEPARATOR || kind == RY_TOKEN_RELATION ||
            (kind == RY_TOKEN_OPEN && ry_peek(parser, ahead)->detail == RY_BRACKET_CURLY))
            return true;
        if (kind == RY_TOKEN_OPEN)
            return false;
        size += kind != RY_TOKEN_MINUS || ahead > 1;
    }
    return false;
}

static bool sees_call(const struct ry_parser *parser, struct ry_str name, bool has_primes)
{
    if (!ry_sees_detail(parser, 0, RY_TOKEN_OPEN, RY_BRACKET_ROUND) ||
        !ry_sees_implicit_factor(parser) || ry_str_is(name, "π") || ry_str_is(name, "i") ||
        ry_str_is(name, "e"))
        return false;
    return has_primes || ry_str_is(name, "f") || sees_plain_arguments(parser);
}

static const struct ry_node *parse_name_or_call(struct ry_parser *parser, size_t start)
{
    bool has_primes = take_primes(parser);

    if (ry_accept(parser, RY_TOKEN_SUBSCRIPT))
        skip_argument(parser);
    has_primes |= take_primes(parser);
    struct ry_str name = ry_spell_tokens(parser, start, parser->at, false);

    if (!sees_call(parser, name, has_primes))
        return ry_leaf(parser->arena, RY_NODE_SYMBOL, name);
    ry_take(parser);
    const struct ry_node *arguments = ry_parse_nested(parser, ry_parse_list);

    if (!ry_accept(parser, RY_TOKEN_CLOSE))
        return ry_parse_fail(parser, "expected a closing bracket");
    return ry_with_items_of(parser, RY_NODE_CALL, 0, name, arguments);
}

/* The index just after the script that starts at `index`. */
static size_t after_script(const struct ry_parser *parser, size_t index)
{
    const struct ry_token *argument = &parser->tokens[ry_min(index + 1, parser->count)];

    return argument->kind == RY_TOKEN_GROUP_OPEN && argument->partner ? argument->partner + 1
                                                                      : index + 2;
}

static bool sees_both_scripts(const struct ry_parser *parser)
{
    size_t second = after_script(parser, parser->at + 1) - parser->at;

    return (ry_sees(parser, 1, RY_TOKEN_SUBSCRIPT) && ry_sees(parser, second, RY_TOKEN_POWER)) ||
           (ry_sees(parser, 1, RY_TOKEN_POWER) && ry_sees(parser, second, RY_TOKEN_SUBSCRIPT));
}

/* C_n^k counts combinations and A_n^k arrangements; x^2_1 is the square of x_1. */
static const struct ry_node *parse_both_scripts(struct ry_parser *parser)
{
    struct ry_arena *arena = parser->arena;
    struct ry_str letter = ry_take(parser)->text;
    const struct ry_node *lower = NULL;
    const struct ry_node *upper = NULL;
    struct ry_str subscript = RY_STR("");
    int n = 0;
    int k = 0;

    for (int script = 0; script < 2; script++) {
        size_t start = parser->at;

        if (ry_take(parser)->kind == RY_TOKEN_POWER) {
            upper = ry_parse_argument(parser);
        } else {
            lower = ry_parse_argument(parser);
            subscript = ry_spell_tokens(parser, start, parser->at, false);
        }
    }
    if (!lower || !upper)
        return NULL;
    bool are_counts =
        ry_node_small_integer(lower, &n) && ry_node_small_integer(upper, &k) && n > 2 && n >= k;

    if (ry_str_is(letter, "C") && (are_counts || (lower->traits & RY_HAS_VARIABLE)))
        return ry_binary(arena, RY_NODE_FUNCTION, RY_FUNCTION_BINOMIAL, lower, upper);
    if (are_counts && (ry_str_is(letter, "A") || ry_str_is(letter, "P")))
        return ry_binary(arena, RY_NODE_FUNCTION, RY_FUNCTION_PERMUTATIONS, lower, upper);
    const char *name =
        ry_arena_format(arena, "%.*s%.*s", RY_STR_ARG(letter), RY_STR_ARG(subscript));

    return ry_binary(arena, RY_NODE_POWER, 0, ry_leaf(arena, RY_NODE_SYMBOL, ry_str_of(name)),
                     upper);
}

/* symbol := LETTER PRIME* ['_' argument] PRIME* ['(' list ')'] */
const struct ry_node *ry_parse_symbol(struct ry_parser *parser)
{
    size_t start = parser->at;
    const struct ry_node *calculus = ry_try_differential(parser);

    if (!calculus)
        calculus = ry_try_derivative(parser);
    if (calculus || parser->failure.problem)
        return calculus;
    /* "a right prism", "A total". */
    if (ry_sees(parser, 1, RY_TOKEN_WORD) && start == 0 &&
        ry_str_equal_nocase(ry_peek(parser, 0)->text, RY_STR("a"))) {
        ry_take(parser);
        return ry_parse_words(parser);
    }
    if (sees_both_scripts(parser) && (ry_sees(parser, 1, RY_TOKEN_POWER) ||
                                      ry_is_one_of(ry_peek(parser, 0)->text.data[0], "CAP")))
        return parse_both_scripts(parser);
    ry_take(parser);
    return parse_name_or_call(parser, start);
}

/* accented := ACCENT argument, as a name. A bar over arithmetic is the complex conjugate. */
const struct ry_node *ry_parse_accent(struct ry_parser *parser)
{
    size_t start = parser->at;
    struct ry_str accent = ry_take(parser)->text;
    bool is_figure = accent.data[0] != '\\'; /* ∠ABC */

    if (is_figure) {
        while (ry_accept(parser, RY_TOKEN_LETTER) || ry_accept(parser, RY_TOKEN_WORD))
            continue;
    }
    if (parser->at == start + 1)
        skip_argument(parser);
    for (size_t i = start; i < parser->at && ry_str_is(accent, "\\bar"); i++) {
        if (parser->tokens[i].kind == RY_TOKEN_PLUS || parser->tokens[i].kind == RY_TOKEN_MINUS) {
            parser->at = start + 1;
            return ry_unary(parser->arena, RY_NODE_FUNCTION, RY_FUNCTION_CONJUGATE,
                            ry_parse_argument(parser));
        }
    }
    return parse_name_or_call(parser, start);
}
