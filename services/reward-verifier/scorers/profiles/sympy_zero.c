/* The expression is evaluated as it is parsed, once for each test point. The points are complex,
 * since SymPy assumes nothing of a symbol: sqrt(x^2) is not x.
 *
 * slime gives SymPy only expressions with at most two letters besides "sqrt", so the only other
 * names that are known here are pi and ln. Any other name is the product of its characters. */
#include "reward-verifier/scorers/profiles/sympy_zero.h"

#include "reward-verifier/scorers/math/eval/operations.h"
#include "reward-verifier/scorers/text/python_text.h"

#include <math.h>
#include <unictype.h>

enum {
    MOST_DEPTH = 100,
    QUADRANT_COUNT = 4,
    POINT_COUNT = 12,
    FIRST_PRECISION = 256,
    LAST_PRECISION = 4096,
    BITS_PER_CHARACTER = 4,
    LEAST_FLOAT_DIGITS = 15,
    LARGEST_EXPONENT = 100000,
    COORDINATE_BITS = 20,
};

struct operand {
    struct ry_value value;
    slong float_bits; /* The precision of the longest decimal that went into it, or 0. */
};

struct parser {
    struct ry_str text;
    size_t at;
    size_t split_end; /* Up to here the text is a name that is read by its characters. */
    size_t depth;
    unsigned point;
    uint64_t seed;
    bool has_symbol;
    bool has_failed;
    struct ry_eval eval;
};

typedef void production(struct parser *parser, struct operand *result);

static production parse_sum, parse_signed;

static char peek(struct parser *parser)
{
    parser->at = ry_str_skip_any(parser->text, parser->at, "\n\t");
    return (char)(parser->has_failed ? '\0' : ry_str_at(parser->text, parser->at));
}

static bool take(struct parser *parser, const char *mark)
{
    bool is_there = peek(parser) && ry_str_has_at(parser->text, parser->at, mark);

    parser->at += is_there ? strlen(mark) : 0;
    return is_there;
}

static bool is_name_character(struct ry_str text, size_t at)
{
    uint32_t code = 0;

    if (at < text.size)
        ry_utf8_decode(text, at, &code);
    return code < 0x80 ? ry_py_is_word(code)
                       : uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L);
}

static void round_to_float(struct ry_value *value, slong bits)
{
    arf_t rounded;

    arf_init(rounded);
    arf_set_fmpq(rounded, value->exact, bits, ARF_RND_NEAR);
    arf_get_fmpq(value->exact, rounded);
    arf_clear(rounded);
}

/* Arithmetic on a decimal and another rational is rounded, so 0.1+0.2 is not 0.3. */
static void combine(struct parser *parser, ry_operation *operation, struct operand *left,
                    production *parse_right)
{
    struct operand right = {0};

    ry_value_init(&right.value);
    parse_right(parser, &right);
    left->float_bits = FLINT_MAX(left->float_bits, right.float_bits);
    bool rounds = left->float_bits && left->value.kind == RY_VALUE_EXACT &&
                  right.value.kind == RY_VALUE_EXACT;

    if (rounds) {
        round_to_float(&left->value, left->float_bits);
        round_to_float(&right.value, left->float_bits);
    }
    operation(&parser->eval, &left->value, &right.value);
    if (rounds && left->value.kind == RY_VALUE_EXACT)
        round_to_float(&left->value, left->float_bits);
    ry_value_clear(&right.value);
}

/* Appends the digits to the integer in `value`, and returns their count. */
static size_t parse_digits(struct parser *parser, struct ry_value *value)
{
    size_t start = parser->at;

    for (; ry_is_digit(ry_str_at(parser->text, parser->at)); parser->at++) {
        ry_apply_integer(&parser->eval, ry_multiply_value, value, 10);
        ry_apply_integer(&parser->eval, ry_add, value, parser->text.data[parser->at] - '0');
    }
    return parser->at - start;
}

/* The number after an e, if there is one. */
static bool parse_exponent(struct parser *parser, slong *exponent)
{
    char sign = ry_str_at(parser->text, parser->at + 1);
    size_t at = parser->at + 1 + ry_is_one_of(sign, "+-");

    if (ry_str_at(parser->text, parser->at) != 'e' || !ry_is_digit(ry_str_at(parser->text, at)))
        return false;
    for (; ry_is_digit(ry_str_at(parser->text, at)); at++)
        *exponent = FLINT_MIN(10 * *exponent + parser->text.data[at] - '0', LARGEST_EXPONENT);
    parser->has_failed |= *exponent == LARGEST_EXPONENT;
    *exponent *= sign == '-' ? -1 : 1;
    parser->at = at;
    return true;
}

/* SymPy's precision for a decimal: 53 bits, or enough for its significant digits and one more. */
static slong float_bits_of(struct ry_str decimal)
{
    struct ry_str significant = ry_str_from(decimal, ry_str_skip_any(decimal, 0, "0."));
    size_t digits = ry_max(significant.size - ry_str_count(significant, "."), LEAST_FLOAT_DIGITS);

    return lround((double)(digits + 1) * M_LN10 / M_LN2);
}

/* number = digits ["." digits] ["e" [sign] digits] */
static void parse_number(struct parser *parser, struct operand *result)
{
    size_t start = parser->at;
    size_t count = parse_digits(parser, &result->value);
    bool has_point = ry_str_at(parser->text, parser->at) == '.';

    parser->at += has_point;
    size_t decimals = parse_digits(parser, &result->value);
    struct ry_str written = ry_str_slice(parser->text, start, parser->at);
    slong exponent = 0;
    struct ry_value scale;

    parser->has_failed |= !count && !decimals;
    if (parse_exponent(parser, &exponent) || has_point)
        result->float_bits = float_bits_of(written);
    ry_value_init(&scale);
    ry_value_set_integer(&scale, 10);
    ry_apply_integer(&parser->eval, ry_raise, &scale, exponent - (slong)decimals);
    ry_multiply_value(&parser->eval, &result->value, &scale);
    ry_value_clear(&scale);
}

/* At the first four points all symbols share a quadrant, so that a product crosses the cut of a
 * root, and at the next they lie on that cut. Each point is about twice as far out as the last. */
static void set_symbol(struct parser *parser, struct ry_str name, struct ry_value *value)
{
    uint64_t random = ry_hash_mix(ry_hash_text(parser->seed, name), parser->point);
    uint64_t quadrant = parser->point < QUADRANT_COUNT ? parser->point : random;
    slong coordinates[2];

    for (size_t i = 0; i < 2; i++) {
        slong size = (slong)((random >> (8 + i * COORDINATE_BITS)) % (1 << COORDINATE_BITS)) + 1;

        coordinates[i] = (quadrant >> i) & 1 ? -size : size;
    }
    if (parser->point == QUADRANT_COUNT) {
        coordinates[0] = -FLINT_ABS(coordinates[0]);
        coordinates[1] = 0;
    }
    parser->has_symbol = true;
    value->kind = RY_VALUE_BALL;
    acb_set_si_si(value->ball, coordinates[0], coordinates[1]);
    acb_mul_2exp_si(value->ball, value->ball, (slong)parser->point - 2 - COORDINATE_BITS);
}

/* group = "(" sum ")" */
static void parse_group(struct parser *parser, struct operand *result)
{
    parser->has_failed |= !take(parser, "(");
    parse_sum(parser, result);
    parser->has_failed |= !take(parser, ")");
}

static void take_square_root(struct parser *parser, struct ry_value *value)
{
    struct ry_value half;

    ry_value_init(&half);
    fmpq_set_si(half.exact, 1, 2);
    ry_raise(&parser->eval, value, &half);
    ry_value_clear(&half);
}

static void parse_name_character(struct parser *parser, struct operand *result)
{
    size_t start = parser->at;

    if (parse_digits(parser, &result->value))
        return;
    parser->at = ry_py_next(parser->text, start);
    set_symbol(parser, ry_str_slice(parser->text, start, parser->at), &result->value);
}

/* name = "pi" | ("sqrt" | "ln") group | a word with a subscript | any other word, split */
static void parse_name(struct parser *parser, struct operand *result)
{
    size_t start = parser->at;

    while (is_name_character(parser->text, parser->at))
        parser->at = ry_py_next(parser->text, parser->at);
    struct ry_str name = ry_str_slice(parser->text, start, parser->at);

    if (ry_str_is(name, "pi")) {
        result->value.kind = RY_VALUE_BALL;
        acb_const_pi(result->value.ball, parser->eval.precision);
    } else if (ry_str_is(name, "sqrt")) {
        parse_group(parser, result);
        take_square_root(parser, &result->value);
    } else if (ry_str_is(name, "ln")) {
        parse_group(parser, result);
        ry_apply(&parser->eval, RY_FUNCTION_LN, &result->value);
    } else if (ry_str_find(name, 0, "_") != RY_NOT_FOUND) {
        set_symbol(parser, name, &result->value);
    } else {
        parser->split_end = parser->at;
        parser->at = start;
        parse_name_character(parser, result);
    }
}

static bool starts_primary(struct parser *parser)
{
    char c = peek(parser);

    return c && (c == '(' || c == '.' || is_name_character(parser->text, parser->at));
}

/* primary = (group | number | name) {"!!" | "!"} */
static void parse_primary(struct parser *parser, struct operand *result)
{
    char c = peek(parser);

    if (!starts_primary(parser))
        parser->has_failed = true;
    else if (parser->at < parser->split_end)
        parse_name_character(parser, result);
    else if (c == '(')
        parse_group(parser, result);
    else if (c == '.' || ry_is_digit(c))
        parse_number(parser, result);
    else
        parse_name(parser, result);
    while (take(parser, "!")) {
        if (take(parser, "!")) {
            ry_apply(&parser->eval, RY_FUNCTION_DOUBLE_FACTORIAL, &result->value);
        } else {
            ry_apply_integer(&parser->eval, ry_add, &result->value, 1);
            ry_apply(&parser->eval, RY_FUNCTION_GAMMA, &result->value);
        }
    }
}

/* signed = ("+" | "-") signed | primary [("^" | "**") signed] */
static void parse_signed(struct parser *parser, struct operand *result)
{
    if (++parser->depth > MOST_DEPTH) {
        parser->has_failed = true;
    } else if (take(parser, "+")) {
        parse_signed(parser, result);
    } else if (take(parser, "-")) {
        parse_signed(parser, result);
        ry_negate(&result->value);
    } else {
        parse_primary(parser, result);
        if (take(parser, "^") || take(parser, "**"))
            combine(parser, ry_raise, result, parse_signed);
    }
    parser->depth--;
}

/* product = signed {["*" | "/"] signed}, so 1/2x is x/2 */
static void parse_product(struct parser *parser, struct operand *result)
{
    parse_signed(parser, result);
    for (bool divides;
         (divides = take(parser, "/")) || take(parser, "*") || starts_primary(parser);)
        combine(parser, divides ? ry_divide : ry_multiply_value, result, parse_signed);
}

/* sum = product {("+" | "-") product} */
static void parse_sum(struct parser *parser, struct operand *result)
{
    parse_product(parser, result);
    for (bool adds; (adds = take(parser, "+")) || take(parser, "-");)
        combine(parser, adds ? ry_add : ry_subtract_value, result, parse_product);
}

static enum ry_outcome outcome_of(const struct ry_value *value)
{
    if (value->kind == RY_VALUE_UNKNOWN ||
        (value->kind == RY_VALUE_BALL && acb_contains_zero(value->ball)))
        return RY_UNSETTLED;
    return ry_value_is_zero(value) ? RY_EQUAL : RY_DIFFERENT;
}

/* With the precision raised until the value is told from zero, or agrees with it. */
static enum ry_outcome is_zero_at(const struct parser *start, bool *has_symbol)
{
    enum ry_outcome outcome = RY_UNSETTLED;

    for (slong bits = FIRST_PRECISION; bits <= LAST_PRECISION && outcome == RY_UNSETTLED;
         bits *= 4) {
        struct parser parser = *start;
        struct operand result = {0};

        parser.eval.precision = bits;
        ry_value_init(&result.value);
        parse_sum(&parser, &result);
        outcome = parser.has_failed || parser.at < parser.text.size ? RY_DIFFERENT
                                                                    : outcome_of(&result.value);
        *has_symbol = parser.has_symbol;
        ry_value_clear(&result.value);
    }
    return outcome;
}

enum ry_outcome ry_sympy_is_zero(struct ry_str expression, int64_t *work_left)
{
    struct parser start = {.text = expression, .seed = ry_hash_text(RY_HASH_SEED, expression)};
    bool has_symbol = true;
    size_t agreeing = 0;

    start.eval.work_left = work_left;
    start.eval.input_bits = BITS_PER_CHARACTER * (slong)expression.size;
    for (; start.point < POINT_COUNT; start.point++) {
        enum ry_outcome outcome = is_zero_at(&start, &has_symbol);

        if (outcome == RY_DIFFERENT || !has_symbol)
            return outcome;
        agreeing += outcome == RY_EQUAL;
    }
    /* A power of a far point may be too large to tell. */
    return agreeing >= POINT_COUNT / 2 ? RY_EQUAL : RY_UNSETTLED;
}
