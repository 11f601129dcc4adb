/* Constants that are unequal, and accepted all the same: rounded decimals, rel_tol and round. */
#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

#include <float.h>
#include <math.h>

enum { LEAST_PLACES = 6, LEAST_SIGNIFICANT_DIGITS = 4, DOUBLE_BITS = 53, DOUBLE_DIGITS = 17 };

static const struct ry_node *power(struct ry_arena *arena, int base, int exponent)
{
    return ry_binary(arena, RY_NODE_POWER, 0, ry_integer(arena, base), ry_integer(arena, exponent));
}

static const struct ry_node *absolute(struct ry_arena *arena, const struct ry_node *node)
{
    return ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_ABS, node);
}

/* Of a decimal that ends; 0 for anything else. */
static size_t significant_digits(const struct ry_node *node)
{
    size_t point = ry_str_find(node->text, 0, ".");
    size_t first = ry_str_skip_any(node->text, 0, "0.");

    if (node->kind != RY_NODE_NUMBER || point == RY_NOT_FOUND || ry_str_ends_with(node->text, ")"))
        return 0;
    return node->text.size - first - (first < point);
}

/* Half a unit in the last place of a decimal that is long enough to stand for an exact value. */
static const struct ry_node *rounding_radius(struct ry_arena *arena, const struct ry_node *node)
{
    int exponent = 0;

    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_PERCENT || node->kind == RY_NODE_DEGREES)
        return ry_unary(arena, node->kind, 0, rounding_radius(arena, node->items[0]));
    if (node->kind == RY_NODE_PRODUCT && node->count == 2 &&
        ry_is_power_of_ten(node->items[1], &exponent))
        node = node->items[0];
    if (significant_digits(node) < LEAST_SIGNIFICANT_DIGITS)
        return NULL;
    int places = (int)(node->text.size - ry_str_find(node->text, 0, ".") - 1) - exponent;

    if (places < LEAST_PLACES)
        return NULL;
    return ry_multiply(arena, ry_integer(arena, 5), power(arena, 10, -places - 1));
}

static bool is_within(struct ry_comparison *comparison, const struct ry_node *gold,
                      const struct ry_node *answer, const struct ry_node *radius)
{
    if (!radius)
        return false;
    const struct ry_node *gap = ry_subtract(comparison->arena, gold, answer);

    /* Written as two bounds, since inside abs() a mark could not be ignored. */
    if (!((gold->traits | answer->traits) & RY_HAS_I))
        return ry_order_at(comparison, NULL, gap, radius, NULL) <= RY_ORDER_SAME &&
               ry_order_at(comparison, NULL, ry_unary(comparison->arena, RY_NODE_NEGATION, 0, gap),
                           radius, NULL) <= RY_ORDER_SAME;
    return ry_order_at(comparison, NULL, absolute(comparison->arena, gap), radius, NULL) <=
           RY_ORDER_SAME;
}

static const struct ry_node *relative_radius(struct ry_comparison *comparison,
                                             const struct ry_node *gold, double share)
{
    struct ry_arena *arena = comparison->arena;
    int exponent;

    if (share <= 0)
        return NULL;
    /* One unit more, so that the double nearest 0.01 does not fall short of it. */
    double mantissa = ldexp(frexp(share, &exponent), DOUBLE_BITS) + 1;
    const struct ry_node *tolerance = ry_multiply(arena, ry_integer(arena, (int64_t)mantissa),
                                                  power(arena, 2, exponent - DOUBLE_BITS));

    if (gold->traits & RY_HAS_I)
        return ry_multiply(arena, tolerance, absolute(arena, gold));
    bool is_negative =
        ry_order_at(comparison, NULL, gold, ry_integer(arena, 0), NULL) == RY_ORDER_LESS;

    return ry_multiply(arena, tolerance,
                       is_negative ? ry_unary(arena, RY_NODE_NEGATION, 0, gold) : gold);
}

/* Python prints 2/3 as 0.6666666666666666, which is the nearest double and no rounding. */
static bool is_printed_double(const struct ry_node *node)
{
    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_PRODUCT && node->detail == RY_PRODUCT_SCALED)
        node = node->items[0];
    size_t digits = significant_digits(node);

    return digits == DOUBLE_DIGITS || digits == DOUBLE_DIGITS - 1;
}

static bool is_decimal(const struct ry_node *node)
{
    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_PERCENT ||
        (node->kind == RY_NODE_PRODUCT && node->detail == RY_PRODUCT_SCALED))
        return is_decimal(node->items[0]);
    return node->kind == RY_NODE_NUMBER && ry_str_find(node->text, 0, ".") != RY_NOT_FOUND;
}

/* In units of the last place; a half goes up. */
static const struct ry_node *rounded(struct ry_arena *arena, const struct ry_node *node, int places)
{
    const struct ry_node *scaled = ry_multiply(arena, node, power(arena, 10, places));

    return ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_FLOOR,
                    ry_binary(arena, RY_NODE_SUM, 0, scaled, power(arena, 2, -1)));
}

static bool round_alike(struct ry_comparison *comparison, const struct ry_node *gold,
                        const struct ry_node *answer)
{
    if (!comparison->options->rounds || !(is_decimal(gold) || is_decimal(answer)))
        return false;
    gold = rounded(comparison->arena, gold, comparison->options->places);
    answer = rounded(comparison->arena, answer, comparison->options->places);
    return gold && answer && ry_order_at(comparison, NULL, gold, answer, NULL) == RY_ORDER_SAME;
}

/* `value` with the percent sign or degree mark of `model`. */
static const struct ry_node *marked_like(struct ry_arena *arena, const struct ry_node *model,
                                         const struct ry_node *value)
{
    if (model->traits & (RY_HAS_PERCENT | RY_HAS_DEGREES))
        return ry_unary(arena, model->traits & RY_HAS_PERCENT ? RY_NODE_PERCENT : RY_NODE_DEGREES,
                        0, value);
    return value;
}

bool ry_is_rounding_of(struct ry_comparison *comparison, const struct ry_node *exact,
                       const struct ry_node *decimal)
{
    struct ry_arena *arena = comparison->arena;
    int exponent;
    const struct ry_node *digits = ry_decimal_digits(decimal, &exponent);

    if (!digits)
        return false;
    size_t point = ry_str_find(digits->text, 0, ".");
    int places = (int)(point == RY_NOT_FOUND ? 0 : digits->text.size - point - 1) - exponent;
    const struct ry_node *half = marked_like(
        arena, decimal, ry_multiply(arena, ry_integer(arena, 5), power(arena, 10, -places - 1)));
    const struct ry_node *step =
        decimal->kind == RY_NODE_NEGATION ? ry_unary(arena, RY_NODE_NEGATION, 0, half) : half;
    const struct ry_node *further = ry_binary(arena, RY_NODE_SUM, 0, decimal, step);

    if (is_within(comparison, exact, decimal, half))
        return true;
    /* Cutting off loses less than a whole unit: 2 is no 1.999…. */
    const struct ry_node *next = ry_binary(arena, RY_NODE_SUM, 0, further, step);

    return next && is_within(comparison, exact, further, half) &&
           ry_order_at(comparison, NULL, exact, next, NULL) != RY_ORDER_SAME;
}

bool ry_is_near(struct ry_comparison *comparison, const struct ry_node *a, const struct ry_node *b,
                double share)
{
    return is_within(comparison, a, b, relative_radius(comparison, a, share));
}

const char *ry_why_close_enough(struct ry_comparison *comparison, const struct ry_node *gold,
                                const struct ry_node *answer)
{
    if (is_within(comparison, gold, answer, rounding_radius(comparison->arena, answer)) ||
        is_within(comparison, gold, answer, rounding_radius(comparison->arena, gold)))
        return "a correctly rounded decimal";
    if (is_printed_double(gold) &&
        is_within(comparison, gold, answer, relative_radius(comparison, gold, DBL_EPSILON)))
        return "equal to the precision of a floating-point gold";
    if (is_within(comparison, gold, answer,
                  relative_radius(comparison, gold, comparison->options->relative_tolerance)))
        return "equal within rel_tol";
    return round_alike(comparison, gold, answer) ? "equal when rounded" : NULL;
}
