#include "reward-verifier/scorers/math/compare/chains.h"

#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

/* Shares of the exact value. The first allows for working with π as 3.14. */
static const double slip = 0.001;
static const double rough = 0.05;

static bool is_time(const struct ry_node *node)
{
    return node->kind == RY_NODE_RATIO && node->detail != RY_RATIO_PLAIN;
}

/* Whether the side stands for a value by itself, as f(3), "area" and the name e do not. */
static bool is_checkable(const struct ry_node *side)
{
    side = side->kind == RY_NODE_QUANTITY ? side->items[0] : side;
    return !(side->traits & (RY_HAS_CALL | RY_HAS_WORDS | RY_HAS_ELLIPSIS | RY_HAS_UNIT)) &&
           !(side->kind == RY_NODE_SYMBOL && !ry_str_is(side->text, "π")) && !is_time(side);
}

/* Nothing is converted, so "1.5 h = 90 min" cannot be checked. */
static bool have_other_units(const struct ry_node *a, const struct ry_node *b)
{
    if (a->kind != RY_NODE_QUANTITY || b->kind != RY_NODE_QUANTITY)
        return false;
    for (size_t i = 1; i < a->count; i++)
        if (a->count != b->count || !ry_node_same(a->items[i], b->items[i]))
            return true;
    return false;
}

static bool has_point(const struct ry_node *node)
{
    int exponent;
    const struct ry_node *digits = ry_decimal_digits(node, &exponent);

    return digits && ry_str_find(digits->text, 0, ".") != RY_NOT_FOUND;
}

/* People write 1/3 = 0.33, but neither 3.1 = 3.14 nor 1/3 = 0. */
static bool rounds_to(struct ry_comparison *comparison, const struct ry_node *exact,
                      const struct ry_node *rounded, bool is_about)
{
    int exponent;

    if (!is_about)
        return has_point(rounded) && !ry_decimal_digits(exact, &exponent) &&
               ry_is_rounding_of(comparison, exact, rounded);
    if (ry_is_rounding_of(comparison, exact, rounded))
        return true;
    const struct ry_node *digits = ry_decimal_digits(rounded, &exponent);
    bool shows_its_precision =
        digits && (has_point(rounded) || !ry_str_ends_with(digits->text, "0"));

    return ry_is_near(comparison, exact, rounded, shows_its_precision ? slip : rough);
}

static bool holds_as_read(struct ry_comparison *comparison, const struct ry_node *left,
                          const struct ry_node *right, bool is_about)
{
    int exponent;

    if (ry_match(comparison, left, right).outcome != RY_DIFFERENT)
        return true;
    if (!ry_node_is_scalar(left) || !ry_node_is_scalar(right))
        return is_about;
    if (!ry_order_is_unequal(ry_order_at(comparison, NULL, left, right, NULL)))
        return true;
    if (ry_decimal_digits(left, &exponent) && !ry_decimal_digits(right, &exponent))
        return rounds_to(comparison, right, left, is_about);
    return rounds_to(comparison, left, right, is_about);
}

static bool holds(struct ry_comparison *comparison, const struct ry_node *left,
                  const struct ry_node *right, bool is_about)
{
    struct ry_compare_options exact = {0};
    struct ry_comparison inner = *comparison;
    uint32_t traits = left->traits | right->traits;

    if (have_other_units(left, right))
        return true;
    left = left->kind == RY_NODE_QUANTITY ? left->items[0] : left;
    right = right->kind == RY_NODE_QUANTITY ? right->items[0] : right;
    if (ry_node_is_function(right, RY_FUNCTION_CONGRUENCE))
        left = ry_binary(comparison->arena, RY_NODE_FUNCTION, RY_FUNCTION_CONGRUENCE, left,
                         right->items[1]);
    inner.options = &exact;
    if (!left || holds_as_read(&inner, left, right, is_about))
        return true;
    if (!(traits & (RY_HAS_PERCENT | RY_HAS_DEGREES | RY_HAS_BARE_LOG)))
        return false;
    inner.conventions =
        (struct ry_conventions){.ignores_percent = true,
                                .ignores_degrees = true,
                                .log_is_natural = !inner.conventions.log_is_natural};
    return holds_as_read(&inner, left, right, is_about);
}

static bool has_variables_of(const struct ry_node *node, const struct ry_node *other)
{
    if (other->kind == RY_NODE_SYMBOL)
        return !(other->traits & RY_HAS_VARIABLE) || ry_node_mentions(node, other->text);
    for (size_t i = 0; i < other->count; i++)
        if (!has_variables_of(node, other->items[i]))
            return false;
    return true;
}

/* In y = x + 1 = x + 2, two formulas in the same variables are offered for one name. */
static bool offers_two_formulas(struct ry_comparison *comparison, const struct ry_node *chain)
{
    for (size_t i = 2; i < chain->count && ry_assignment_of(chain).name; i++) {
        const struct ry_node *left = chain->items[i - 1];
        const struct ry_node *right = chain->items[i];

        if (chain->text.data[i - 1] == RY_RELATION_EQUAL && !ry_node_is_constant(right) &&
            is_checkable(left) && is_checkable(right) &&
            ry_charge(comparison, (int64_t)left->size * right->size / 16) &&
            has_variables_of(left, right) && has_variables_of(right, left) &&
            ry_match(comparison, left, right).outcome == RY_DIFFERENT)
            return true;
    }
    return false;
}

static bool joins_two_values(struct ry_comparison *comparison, const struct ry_node *chain)
{
    const struct ry_node *last_value = NULL;
    bool is_about = false;

    for (size_t i = 0; i < chain->count; i++) {
        const struct ry_node *side = chain->items[i];

        is_about |= ry_str_at(chain->text, i - 1) == RY_RELATION_ABOUT;
        if (!is_checkable(side) || !ry_node_is_constant(side))
            continue;
        if (last_value && !holds(comparison, last_value, side, is_about))
            return true;
        last_value = side;
        is_about = false;
    }
    return false;
}

bool ry_has_false_link(struct ry_comparison *comparison, const struct ry_node *node)
{
    if (!(node->traits & RY_HAS_CHAIN))
        return false;
    if (ry_is_equality(node))
        return joins_two_values(comparison, node) || offers_two_formulas(comparison, node);
    for (size_t i = 0; i < node->count; i++)
        if (ry_has_false_link(comparison, node->items[i]))
            return true;
    return false;
}

/* (√3/4) a² ≈ 0.433 a² */
static bool are_near_everywhere(struct ry_comparison *comparison, const struct ry_node *exact,
                                const struct ry_node *rounded)
{
    struct ry_arena *arena = comparison->arena;
    const struct ry_node *gap =
        ry_multiply(arena, ry_integer(arena, 100), ry_subtract(arena, exact, rounded));
    size_t near = 0;
    struct ry_points points;

    gap = ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_ABS, gap);
    ry_points_init(&points, exact, rounded);
    exact = ry_unary(arena, RY_NODE_FUNCTION, RY_FUNCTION_ABS, exact);
    for (size_t i = 0; i < ry_points_count(&points) && !points.has_too_many_variables; i++) {
        struct ry_point point;

        ry_points_get(&points, i, &point);
        enum ry_order order = ry_order_at(comparison, &point, gap, exact, NULL);

        if (order == RY_ORDER_GREATER)
            return false;
        near += order == RY_ORDER_LESS;
    }
    return near >= RY_LEAST_AGREEING_POINTS;
}

/* 21 ≈ 20 and 0.4 ≈ 0 are true enough, but each would be paid for two different golds. */
static bool rounds_closely(struct ry_comparison *comparison, const struct ry_node *exact,
                           const struct ry_node *rounded)
{
    int exponent;

    if (ry_decimal_digits(exact, &exponent) && !has_point(exact))
        return false;
    return ry_is_near(comparison, exact, rounded, slip) ||
           (ry_is_near(comparison, exact, rounded, rough) &&
            ry_is_rounding_of(comparison, exact, rounded));
}

bool ry_is_decimal_for(struct ry_comparison *comparison, const struct ry_node *exact,
                       const struct ry_node *decimal)
{
    return rounds_to(comparison, exact, decimal, false) &&
           rounds_closely(comparison, exact, decimal);
}

static bool are_one_answer(struct ry_comparison *comparison, const struct ry_node *exact,
                           const struct ry_node *rounded)
{
    struct ry_comparison lax = *comparison;
    int exponent;

    exact = exact->kind == RY_NODE_QUANTITY ? exact->items[0] : exact;
    rounded = rounded->kind == RY_NODE_QUANTITY ? rounded->items[0] : rounded;
    if (!ry_node_is_scalar(exact) || !ry_node_is_scalar(rounded))
        return false;
    if (!ry_node_is_constant(exact) || !ry_node_is_constant(rounded))
        return are_near_everywhere(comparison, exact, rounded);
    if (ry_decimal_digits(exact, &exponent) && !ry_decimal_digits(rounded, &exponent))
        return are_one_answer(comparison, rounded, exact);
    lax.conventions.ignores_percent = lax.conventions.ignores_degrees = true;
    lax.conventions.log_is_natural = true;
    return rounds_closely(comparison, exact, rounded) || rounds_closely(&lax, exact, rounded);
}

const struct ry_node *ry_other_side(struct ry_comparison *comparison, const struct ry_node *chain)
{
    size_t about = ry_is_equality(chain) ? ry_str_find(chain->text, 0, "~") : RY_NOT_FOUND;

    if (about == RY_NOT_FOUND || !is_checkable(chain->items[about]))
        return NULL;
    const struct ry_node *last = ry_node_last(chain);
    const struct ry_node *other = ry_chain_result(chain) == last ? chain->items[about] : last;
    const struct ry_node *name = about ? ry_assignment_of(chain).name : NULL;

    if (!are_one_answer(comparison, chain->items[about], last))
        return NULL;
    return name ? ry_relate(comparison->arena, name, RY_RELATION_EQUAL, other) : other;
}
