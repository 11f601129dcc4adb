/* Two numbers, or two expressions in variables. */
#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/tree/rewrite.h"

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
    const char *closeness = ry_why_close_enough(comparison, gold, answer);

    if (closeness)
        return ry_equal(closeness);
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

        if (agreeing >= RY_LEAST_AGREEING_POINTS && ry_points_is_spare(points, i))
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
    if (agreeing < RY_LEAST_AGREEING_POINTS || unknown > agreeing)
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
