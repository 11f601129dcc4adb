/* The option require_simplified: counts the steps that an answer has left undone. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/tree/like_terms.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

static bool is_rational(struct ry_comparison *comparison, const struct ry_node *node)
{
    return !(node->traits & RY_HAS_VARIABLE) && ry_rational_value(comparison, node, NULL);
}

/* The integer in front of a term: 6 in 6x, and the greatest one common to the terms of a sum. */
static void integer_content(struct ry_comparison *comparison, const struct ry_node *node,
                            fmpz_t content)
{
    fmpq_t part;

    fmpq_init(part);
    node = ry_node_unsigned(node);
    fmpz_set_ui(content, node->kind != RY_NODE_SUM);
    if (node->kind == RY_NODE_NUMBER && ry_rational_value(comparison, node, part))
        fmpz_set(content, fmpq_numref(part));
    else if (node->kind == RY_NODE_PRODUCT)
        integer_content(comparison, node->items[0], content);
    for (size_t i = 0; node->kind == RY_NODE_SUM && i < node->count; i++) {
        integer_content(comparison, node->items[i], fmpq_numref(part));
        fmpz_gcd(content, content, fmpq_numref(part));
    }
    fmpq_clear(part);
}

static bool is_integer(const struct ry_node *node)
{
    node = ry_node_unsigned(node);
    return node->kind == RY_NODE_NUMBER && ry_str_is_digits(node->text);
}

static bool is_unreduced(struct ry_comparison *comparison, const struct ry_node *node)
{
    fmpz_t common;
    fmpz_t content;
    bool are_integers = true;

    fmpz_init(common);
    fmpz_init(content);
    for (size_t i = 0; i < node->count; i++) {
        integer_content(comparison, node->items[i], content);
        fmpz_gcd(common, common, content);
        are_integers &= is_integer(node->items[i]);
    }
    bool has_common_factor = !fmpz_is_one(common);

    fmpz_clear(common);
    fmpz_clear(content);
    return has_common_factor || (!are_integers && is_rational(comparison, node)) ||
           (node->kind == RY_NODE_QUOTIENT && ry_str_is(node->items[1]->text, "1"));
}

/* A root of a constant, or i. */
static bool has_radical(const struct ry_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        if (has_radical(node->items[i]))
            return true;
    return (node->kind == RY_NODE_ROOT && !(node->traits & RY_HAS_VARIABLE)) ||
           ry_str_is(node->text, "i");
}

/* Of a factor, what it is a power of. Plain numbers have one shape, and their roots another. */
static uint64_t factor_shape(const struct ry_node *factor)
{
    if (factor->kind == RY_NODE_POWER)
        return ry_term_shape(factor->items[0]);
    return factor->kind == RY_NODE_ROOT && !(factor->traits & RY_HAS_VARIABLE)
               ? 1
               : ry_term_shape(factor);
}

static bool has_like_factors(const struct ry_node *product)
{
    struct ry_shapes shapes = {.count = 0};

    for (size_t i = 0; i < product->count; i++)
        ry_shapes_add(&shapes, factor_shape(product->items[i]));
    return shapes.has_repeat;
}

static bool is_undone(struct ry_comparison *comparison, const struct ry_node *node)
{
    switch (node->kind) {
    case RY_NODE_SUM:
        return !node->detail && (ry_has_like_terms(node) || is_rational(comparison, node));
    case RY_NODE_PRODUCT:
        return has_like_factors(node) || is_rational(comparison, node);
    case RY_NODE_RATIO:
        return node->detail == RY_RATIO_PLAIN && is_unreduced(comparison, node);
    case RY_NODE_QUOTIENT:
        return is_unreduced(comparison, node) || node->items[1]->kind == RY_NODE_NEGATION ||
               has_radical(node->items[1]);
    case RY_NODE_ROOT:
        return ry_has_square_factor(node) || has_radical(node->items[0]) ||
               is_rational(comparison, node);
    case RY_NODE_POWER:
        return is_rational(comparison, node) || ry_str_is(node->items[0]->text, "i");
    case RY_NODE_FUNCTION:
    case RY_NODE_CALL:
        return !(node->traits & RY_HAS_VARIABLE) && node->detail != RY_FUNCTION_CONGRUENCE;
    default:
        return ry_node_binds(node) && node->kind != RY_NODE_SET_BUILDER;
    }
}

static size_t steps_undone(struct ry_comparison *comparison, const struct ry_node *node)
{
    const struct ry_node *value = ry_assignment_of(node).value;

    if (value && value != node)
        return steps_undone(comparison, value);
    if (ry_is_scientific(node))
        return 0;
    size_t steps = is_undone(comparison, node);

    for (size_t i = 0; i < node->count; i++)
        steps += steps_undone(comparison, node->items[i]);
    return steps;
}

/* How many sums in variables are multiplied together; a power of one counts twice. */
static size_t factor_count(const struct ry_node *node)
{
    size_t count = 0;

    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_POWER)
        return 2 * factor_count(node->items[0]);
    for (size_t i = 0; node->kind == RY_NODE_PRODUCT && i < node->count; i++)
        count += factor_count(node->items[i]);
    return count + (node->kind == RY_NODE_SUM && (node->traits & (RY_HAS_VARIABLE | RY_HAS_I)));
}

static bool is_factored(const struct ry_node *node)
{
    return node->kind != RY_NODE_SUM && factor_count(node) > 0;
}

bool ry_is_as_simple(struct ry_comparison *comparison, const struct ry_node *gold,
                     const struct ry_node *answer)
{
    if (gold->kind == RY_NODE_CHOICE && gold->count)
        gold = gold->items[0];
    if (answer->kind == RY_NODE_CHOICE && answer->count)
        answer = answer->items[0];
    const struct ry_node *expected = ry_assignment_of(gold).value;
    const struct ry_node *given = ry_assignment_of(answer).value;

    if (expected && !given && ry_is_equality(answer))
        return false;
    /* Expanding and factoring are each the whole task, where the gold shows which was asked. */
    if (expected && given &&
        ((is_factored(expected) &&
          (given->kind == RY_NODE_SUM ||
           (is_factored(given) && factor_count(given) < factor_count(expected)))) ||
         (expected->kind == RY_NODE_SUM && is_factored(given))))
        return false;
    /* No simpler form is more than twice as long. */
    if (expected && given && given->size > 2 * expected->size + 4)
        return false;
    return steps_undone(comparison, answer) <= steps_undone(comparison, gold);
}
