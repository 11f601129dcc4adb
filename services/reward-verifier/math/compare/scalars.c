/* Two numbers, or two expressions in variables. */
#include "reward-verifier/math/compare/order.h"
#include "reward-verifier/math/tree/rewrite.h"

#include <math.h>

enum {
    LEAST_PLACES = 6,
    LEAST_SIGNIFICANT_DIGITS = 4,
    LEAST_AGREEING_POINTS = 3,
    DOUBLE_BITS = 53
};

static const struct ry_node *power(struct ry_arena *arena, int base, int exponent)
{
    return ry_binary(arena, RY_NODE_POWER, 0, ry_integer(arena, base), ry_integer(arena, exponent));
}

static const struct ry_node *absolute(struct ry_arena *arena, const struct ry_node *node)
{
    return ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_ABS, node);
}

static bool read_power_of_ten(const struct ry_node *node, int *exponent)
{
    if (node->kind != RY_NODE_POWER || node->items[0]->kind != RY_NODE_NUMBER ||
        !ry_str_is(node->items[0]->text, "10") ||
        !ry_node_small_integer(ry_node_unsigned(node->items[1]), exponent))
        return false;
    *exponent *= node->items[1]->kind == RY_NODE_NEGATION ? -1 : 1;
    return true;
}

/* Half a unit in the last place of a decimal that is long enough to stand for an exact value. */
static const struct ry_node *rounding_radius(struct ry_arena *arena, const struct ry_node *node)
{
    int exponent = 0;

    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_PERCENT || node->kind == RY_NODE_DEGREES)
        return ry_unary(arena, node->kind, 0, rounding_radius(arena, node->items[0]));
    if (node->kind == RY_NODE_PRODUCT && node->count == 2 &&
        read_power_of_ten(node->items[1], &exponent))
        node = node->items[0];
    size_t point = ry_str_find(node->text, 0, ".");

    if (node->kind != RY_NODE_NUMBER || point == RY_NOT_FOUND || ry_str_ends_with(node->text, ")"))
        return NULL;
    size_t first = ry_str_skip_any(node->text, 0, "0.");
    int places = (int)(node->text.size - point - 1) - exponent;

    if (places < LEAST_PLACES ||
        node->text.size - first - (first < point) < LEAST_SIGNIFICANT_DIGITS)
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

static const struct ry_node *tolerance_radius(struct ry_comparison *comparison,
                                              const struct ry_node *gold)
{
    struct ry_arena *arena = comparison->arena;
    int exponent;

    if (comparison->options->relative_tolerance <= 0)
        return NULL;
    /* One unit more, so that the double nearest 0.01 does not fall short of it. */
    double mantissa =
        ldexp(frexp(comparison->options->relative_tolerance, &exponent), DOUBLE_BITS) + 1;
    const struct ry_node *tolerance = ry_multiply(arena, ry_integer(arena, (int64_t)mantissa),
                                                  power(arena, 2, exponent - DOUBLE_BITS));

    if (gold->traits & RY_HAS_I)
        return ry_multiply(arena, tolerance, absolute(arena, gold));
    bool is_negative =
        ry_order_at(comparison, NULL, gold, ry_integer(arena, 0), NULL) == RY_ORDER_LESS;

    return ry_multiply(arena, tolerance,
                       is_negative ? ry_unary(arena, RY_NODE_NEGATION, 0, gold) : gold);
}

static struct ry_verdict match_constants(struct ry_comparison *comparison,
                                         const struct ry_node *gold, const struct ry_node *answer)
{
    bool is_exact = false;
    enum ry_order order = ry_order_at(comparison, NULL, gold, answer, &is_exact);

    if (order == RY_ORDER_SAME)
        return ry_equal(is_exact ? "equal rationals" : "equal constants");
    if (order == RY_ORDER_UNKNOWN)
        return ry_unsettled("the values could not be computed closely enough to compare");
    if (!ry_order_is_unequal(order))
        return ry_different(order == RY_ORDER_FIRST_UNDEFINED ? "the gold is no single number"
                                                              : "the answer is no single number");
    if (is_within(comparison, gold, answer, rounding_radius(comparison->arena, answer)) ||
        is_within(comparison, gold, answer, rounding_radius(comparison->arena, gold)))
        return ry_equal("a correctly rounded decimal");
    if (is_within(comparison, gold, answer, tolerance_radius(comparison, gold)))
        return ry_equal("equal within rel_tol");
    return ry_different(is_exact ? "different rationals" : "different constants");
}

static struct ry_verdict match_at_points(struct ry_comparison *comparison,
                                         const struct ry_points *points, const struct ry_node *gold,
                                         const struct ry_node *answer)
{
    /* Leaving out a case is a difference, where leaving the domain of a root is not. */
    bool needs_same_domain = gold->kind == RY_NODE_CASES && answer->kind == RY_NODE_CASES;
    size_t agreeing = 0;
    size_t unknown = 0;

    for (size_t i = 0; i < ry_points_count(points); i++) {
        struct ry_point point;

        if (agreeing >= LEAST_AGREEING_POINTS && ry_points_is_spare(points, i))
            continue;
        ry_points_get(points, i, &point);
        enum ry_order order = ry_order_at(comparison, &point, gold, answer, NULL);

        if (ry_order_is_unequal(order) ||
            (needs_same_domain &&
             (order == RY_ORDER_FIRST_UNDEFINED || order == RY_ORDER_SECOND_UNDEFINED)))
            return ry_different("the expressions differ at a test point");
        agreeing += order == RY_ORDER_SAME;
        unknown += order == RY_ORDER_UNKNOWN;
        /* A difference may hide in the points that the budget no longer covers. */
        if (order == RY_ORDER_UNKNOWN && *comparison->work_left < RY_WORK_BUDGET / 8)
            return ry_over_budget();
    }
    if (agreeing < LEAST_AGREEING_POINTS || unknown > agreeing)
        return ry_unsettled("too few test points where both sides could be computed");
    return ry_equal("the expressions agree at every test point");
}

static struct ry_verdict match_values(struct ry_comparison *comparison, const struct ry_node *gold,
                                      const struct ry_node *answer)
{
    struct ry_points points;

    ry_points_init(&points, gold, answer);
    if (points.has_too_many_variables)
        return ry_unsettled("too many variables");
    return points.variable_count ? match_at_points(comparison, &points, gold, answer)
                                 : match_constants(comparison, gold, answer);
}

static bool is_above_one(struct ry_comparison *comparison, const struct ry_node *node)
{
    return ry_order_at(comparison, NULL, node, ry_integer(comparison->arena, 1), NULL) ==
           RY_ORDER_GREATER;
}

/* Powers too large to compute are compared by their exponents, or by their logarithms. */
static struct ry_verdict match_powers(struct ry_comparison *comparison, const struct ry_node *gold,
                                      const struct ry_node *answer)
{
    struct ry_arena *arena = comparison->arena;
    struct ry_compare_options exact = {0};
    struct ry_comparison inner = *comparison;
    const struct ry_node *logarithms[2];

    inner.options = &exact;
    if (ry_match(&inner, gold->items[0], answer->items[0]).outcome == RY_EQUAL)
        return ry_if_equal(ry_match(&inner, gold->items[1], answer->items[1]), "equal powers");
    for (size_t i = 0; i < 2; i++) {
        const struct ry_node *side = i ? answer : gold;

        logarithms[i] =
            ry_multiply(arena, side->items[1],
                        ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_LN, side->items[0]));
    }
    return ry_if_equal(ry_match(&inner, logarithms[0], logarithms[1]), "equal powers");
}

/* What cannot be computed is still equal if it is built the same way from equal parts. */
static struct ry_verdict match_by_form(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer, struct ry_verdict unsettled)
{
    if (gold->kind != answer->kind || gold->count != answer->count || !gold->count)
        return unsettled;
    if (gold->kind == RY_NODE_POWER &&
        !((gold->traits | answer->traits) & (RY_HAS_VARIABLE | RY_HAS_I)) &&
        is_above_one(comparison, gold->items[0]) && is_above_one(comparison, answer->items[0]))
        return match_powers(comparison, gold, answer);
    bool commutes = (gold->kind == RY_NODE_SUM || gold->kind == RY_NODE_PRODUCT) &&
                    !(gold->traits & (RY_HAS_ARRAY | RY_HAS_ELLIPSIS));

    if (gold->kind != RY_NODE_PRODUCT &&
        (gold->detail != answer->detail || !ry_str_equal(gold->text, answer->text)))
        return unsettled;
    return ry_either(unsettled, ry_if_equal((commutes ? ry_match_any_order : ry_match_in_order)(
                                                comparison, gold, answer),
                                            "the same form with equal parts"));
}

static struct ry_verdict match_ignoring_marks(struct ry_comparison *comparison,
                                              const struct ry_node *gold,
                                              const struct ry_node *answer, uint32_t marks)
{
    struct ry_comparison lax = *comparison;

    lax.conventions.ignores_percent = marks == RY_HAS_PERCENT;
    lax.conventions.ignores_degrees = marks == RY_HAS_DEGREES;
    return ry_if_equal(match_values(&lax, gold, answer), marks == RY_HAS_PERCENT
                                                             ? "equal but for a percent sign"
                                                             : "equal but for a degree mark");
}

static bool is_residue(const struct ry_node *node)
{
    return ry_node_is_function(node, RY_FUNCTION_MOD) ||
           ry_node_is_function(node, RY_FUNCTION_CONGRUENCE);
}

static struct ry_verdict match_ratios(struct ry_comparison *comparison, const struct ry_node *gold,
                                      const struct ry_node *answer)
{
    struct ry_verdict verdict = ry_equal("equal ratios");
    struct ry_arena *arena = comparison->arena;

    if (gold->count != answer->count)
        return ry_different("ratios of different lengths");
    for (size_t i = 1; i < gold->count && verdict.outcome != RY_DIFFERENT; i++)
        verdict = ry_both(
            verdict,
            ry_match(comparison,
                     ry_binary(arena, RY_NODE_QUOTIENT, 0, gold->items[i], gold->items[0]),
                     ry_binary(arena, RY_NODE_QUOTIENT, 0, answer->items[i], answer->items[0])));
    return verdict;
}

struct ry_verdict ry_match_scalars(struct ry_comparison *comparison, const struct ry_node *gold,
                                   const struct ry_node *answer)
{
    uint32_t marks = (gold->traits ^ answer->traits) & (RY_HAS_PERCENT | RY_HAS_DEGREES);

    if (gold->kind == RY_NODE_RATIO && answer->kind == RY_NODE_RATIO && gold->count > 2)
        return match_ratios(comparison, gold, answer);
    if (gold->kind == RY_NODE_CALL && answer->kind == RY_NODE_CALL &&
        !(gold->traits & RY_HAS_VARIABLE))
        return match_by_form(comparison, gold, answer,
                             ry_different("different points or function values"));
    if (is_residue(gold) && is_residue(answer) &&
        ry_match(comparison, gold->items[1], answer->items[1]).outcome != RY_EQUAL)
        return ry_different("different moduli");
    if (ry_node_is_function(gold, RY_FUNCTION_CONGRUENCE) && !is_residue(answer))
        return ry_different("the answer lacks the modulus");
    struct ry_verdict verdict = match_values(comparison, gold, answer);

    if (verdict.outcome != RY_EQUAL && !comparison->marks_matter &&
        (marks == RY_HAS_PERCENT || marks == RY_HAS_DEGREES))
        verdict = ry_either(verdict, match_ignoring_marks(comparison, gold, answer, marks));
    return verdict.outcome == RY_UNSETTLED ? match_by_form(comparison, gold, answer, verdict)
                                           : verdict;
}

static const struct ry_node *at_point(struct ry_arena *arena, const struct ry_node *node,
                                      const struct ry_point *point)
{
    for (size_t i = 0; i < point->points->variable_count; i++)
        node = ry_substitute(arena, node, point->points->variables[i],
                             ry_binary(arena, RY_NODE_QUOTIENT, 0,
                                       ry_integer(arena, point->values[i].top),
                                       ry_integer(arena, point->values[i].bottom)));
    return node;
}

/* With p a point where neither is zero, the two are proportional if g(x) a(p) = a(x) g(p). */
struct ry_verdict ry_match_proportional(struct ry_comparison *comparison,
                                        const struct ry_node *gold, const struct ry_node *answer,
                                        bool must_be_positive)
{
    struct ry_arena *arena = comparison->arena;
    const struct ry_node *zero = ry_integer(arena, 0);
    struct ry_points points;

    if (!gold || !answer)
        return ry_over_budget();
    ry_points_init(&points, gold, answer);
    for (size_t i = 0; i < ry_points_count(&points) && !points.has_too_many_variables; i++) {
        struct ry_point point;

        ry_points_get(&points, i, &point);
        enum ry_order gold_sign = ry_order_at(comparison, &point, gold, zero, NULL);
        enum ry_order answer_sign = ry_order_at(comparison, &point, answer, zero, NULL);

        if (gold_sign > RY_ORDER_APART || answer_sign > RY_ORDER_APART ||
            (gold_sign == RY_ORDER_SAME && answer_sign == RY_ORDER_SAME))
            continue;
        if (gold_sign == RY_ORDER_SAME || answer_sign == RY_ORDER_SAME ||
            (must_be_positive && (gold_sign != answer_sign || gold_sign == RY_ORDER_APART)))
            return ry_different("the relations differ at a test point");
        if (!ry_charge(comparison,
                       4 * (int64_t)points.variable_count * (gold->size + answer->size)))
            return ry_over_budget();
        const struct ry_node *left = ry_multiply(arena, gold, at_point(arena, answer, &point));
        const struct ry_node *right = ry_multiply(arena, answer, at_point(arena, gold, &point));

        return left && right ? match_values(comparison, left, right) : ry_over_budget();
    }
    return ry_unsettled("too few test points where both sides could be computed");
}
