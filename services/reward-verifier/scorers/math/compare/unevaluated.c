/* The grader does not do the problem: an answer that equals the gold may still be refused.
 *
 * Each value in the answer is paired with the gold's value that it equals. Beside a plain number it
 * must be one too. Beside anything else it may leave undone only the kinds of work that the gold
 * does. A value without a partner, such as one side of a rearranged equation, is held against the
 * whole gold. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/compare/undone.h"
#include "reward-verifier/scorers/math/tree/like_terms.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

struct check {
    struct ry_comparison *comparison;
    const struct ry_node *gold;
    struct ry_nodes values; /* The gold's. */
};

static bool is_value(const struct ry_node *node)
{
    return ry_node_is_scalar(node) &&
           !(node->kind == RY_NODE_SUM && (node->traits & RY_HAS_ARRAY) &&
             !(node->traits & RY_HAS_MATRIX_OPERATION));
}

static bool is_residue(const struct ry_node *node)
{
    return ry_node_is_function(node, RY_FUNCTION_CONGRUENCE) ||
           ry_node_is_function(node, RY_FUNCTION_MOD);
}

static void gather_values(struct check *check, const struct ry_node *node)
{
    const struct ry_node *value = ry_assignment_of(node).value;

    if (value && value != node) {
        gather_values(check, value);
        if (ry_str_find(node->text, 0, "~") != RY_NOT_FOUND && value != ry_node_last(node))
            gather_values(check, ry_node_last(node));
    } else if (is_value(node)) {
        ry_nodes_add(check->comparison->arena, &check->values, node);
    } else {
        for (size_t i = 0; i < node->count; i++)
            gather_values(check, node->items[i]);
    }
}

static size_t most_digits(const struct ry_node *node)
{
    size_t most = 0;

    for (size_t i = ry_str_skip_any(node->text, 0, "0."); i < node->text.size; i++)
        most += ry_is_digit(node->text.data[i]);
    for (size_t i = 0; i < node->count; i++)
        most = ry_max(most, most_digits(node->items[i]));
    return most;
}

static bool is_rounded_irrational(struct ry_comparison *comparison, const struct ry_node *gold,
                                  const struct ry_node *answer)
{
    struct ry_comparison lax = *comparison;

    lax.conventions.ignores_percent = lax.conventions.ignores_degrees = true;
    if (ry_rational_value(comparison, ry_without_marks(answer), NULL) ||
        ry_order_at(comparison, NULL, gold, answer, NULL) == RY_ORDER_SAME ||
        ry_order_at(&lax, NULL, gold, answer, NULL) == RY_ORDER_SAME)
        return false;
    return ry_why_close_enough(comparison, gold, answer) || ry_why_close_enough(&lax, gold, answer);
}

static const char *why_not_plain(struct ry_comparison *comparison, const struct ry_node *gold,
                                 const struct ry_node *answer)
{
    unsigned undone = ry_undone_in(comparison, answer);
    int exponent;

    if (undone & RY_UNDONE_OPERATORS)
        return ry_undone_reason(undone);
    if (ry_is_power_of_ten(ry_node_unsigned(ry_without_marks(answer)), &exponent) &&
        (exponent < 0 || ry_is_scientific(ry_node_unsigned(ry_without_marks(gold)))))
        return NULL;
    if (!(answer->traits & RY_HAS_VARIABLE)) {
        if (most_digits(gold) >= RY_LONG_NUMBER_DIGITS && answer->digits < gold->digits &&
            ry_rational_value(comparison, answer, NULL))
            return NULL;
        /* An angle in radians, for a gold in degrees. */
        if ((gold->traits & ~answer->traits & RY_HAS_DEGREES) &&
            ry_node_mentions(answer, RY_STR("π")))
            return ry_undone_reason(undone);
        if (is_rounded_irrational(comparison, gold, answer))
            return ry_undone_reason(undone & ~(unsigned)RY_UNDONE_FUNCTIONS);
    }
    return "the gold is a plain number, and the answer is not worked out to one";
}

static size_t variable_count(const struct ry_node *node)
{
    size_t count = node->kind == RY_NODE_SYMBOL && (node->traits & RY_HAS_VARIABLE);

    for (size_t i = 0; i < node->count; i++)
        count += variable_count(node->items[i]);
    return count;
}

/* x(x + 1) or (x + 1)², as opposed to x² and to 1/(x + 1). */
static bool can_be_multiplied_out(const struct ry_node *node)
{
    int exponent;

    node = ry_node_unsigned(node);
    if (node->kind == RY_NODE_QUOTIENT ||
        (node->kind == RY_NODE_POWER && ry_node_small_integer(node->items[1], &exponent)))
        return (node->kind == RY_NODE_POWER && node->items[0]->kind == RY_NODE_SUM) ||
               can_be_multiplied_out(node->items[0]);
    for (size_t i = 0; node->kind == RY_NODE_PRODUCT && i < node->count; i++)
        if (node->items[i]->kind == RY_NODE_SUM || can_be_multiplied_out(node->items[i]))
            return true;
    return false;
}

static bool is_polynomial(const struct ry_node *node)
{
    int exponent;

    if (!(node->traits & RY_HAS_VARIABLE) || node->kind == RY_NODE_SYMBOL)
        return true;
    if (node->kind == RY_NODE_POWER)
        return ry_node_small_integer(node->items[1], &exponent) && is_polynomial(node->items[0]);
    if (node->kind == RY_NODE_QUOTIENT && (node->items[1]->traits & RY_HAS_VARIABLE))
        return false;
    for (size_t i = 0; i < node->count; i++)
        if (!is_polynomial(node->items[i]))
            return false;
    return node->kind <= RY_NODE_QUOTIENT;
}

/* Work that shows only beside the gold: variables that go away once it is done. */
static const char *why_longer(const struct ry_node *gold, const struct ry_node *answer)
{
    if (variable_count(answer) <= variable_count(gold))
        return NULL;
    if (!(gold->traits & RY_HAS_VARIABLE) ||
        (is_polynomial(gold) && !is_polynomial(answer) && !(answer->traits & RY_HAS_DISCRETE)))
        return "terms or factors that cancel are left in";
    for (size_t i = 0; answer->kind == RY_NODE_SUM && i < answer->count; i++)
        if (can_be_multiplied_out(answer->items[i]))
            return ry_undone_reason(RY_UNDONE_LIKE_TERMS);
    return NULL;
}

static const char *why_undone_beside(struct ry_comparison *comparison, const struct ry_node *gold,
                                     const struct ry_node *answer)
{
    if (is_residue(answer) && is_residue(gold))
        return why_undone_beside(comparison, gold->items[0], answer->items[0]);
    /* "3 (mod 5)" gives the gold 3, and "8 (mod 5)" does not. */
    if (is_residue(answer) && ry_match(comparison, gold, answer->items[0]).outcome == RY_EQUAL)
        answer = answer->items[0];
    if (ry_is_plain_number(answer))
        return NULL;
    if (ry_is_plain_number(gold))
        return why_not_plain(comparison, gold, answer);
    const char *reason = ry_undone_reason(ry_undone_in(comparison, answer) &
                                          ~ry_undone_allowed_by(comparison, gold));

    return reason ? reason : why_longer(gold, answer);
}

/* Sets `has_partner` if any value of the gold equals this one. It may pass beside any of those. */
static const char *why_undone_in_value(struct check *check, const struct ry_node *value,
                                       bool *has_partner)
{
    const char *reason = NULL;

    *has_partner = true;
    for (size_t i = 0; i < check->values.count; i++)
        if (check->values.items[i]->traits == value->traits &&
            ry_node_same(check->values.items[i], value))
            return NULL;
    for (size_t i = 0; *check->comparison->work_left > 0 && i < check->values.count; i++) {
        if (ry_match(check->comparison, check->values.items[i], value).outcome != RY_EQUAL)
            continue;
        reason = why_undone_beside(check->comparison, check->values.items[i], value);
        if (!reason)
            return NULL;
    }
    *has_partner = reason != NULL;
    return reason;
}

static const char *why_undone(struct check *check, const struct ry_node *node);

/* Working may be shown, before or after the result: 17 · 23 = 391, or "5!, or 120". */
static const char *why_undone_in_chain(struct check *check, const struct ry_node *chain,
                                       const struct ry_node *value)
{
    const char *reason = why_undone(check, value);

    for (size_t i = 0; reason && i < chain->count; i++) {
        const struct ry_node *side = chain->items[i];
        bool has_partner = false;

        side = side->kind == RY_NODE_QUANTITY ? side->items[0] : side;
        if (side != value && is_value(side) && !why_undone_in_value(check, side, &has_partner) &&
            has_partner)
            return NULL;
    }
    return reason;
}

/* Whether the gold gives some unknown of the equation a constant value, as x = 3 does. */
static bool solves(const struct ry_node *gold, const struct ry_node *equation)
{
    struct ry_assignment solution = ry_assignment_of(gold);

    if (solution.name)
        return solution.name->kind == RY_NODE_SYMBOL && ry_node_is_constant(solution.value) &&
               ry_node_mentions(equation, solution.name->text);
    for (size_t i = 0; !ry_node_is_scalar(gold) && i < gold->count; i++)
        if (solves(gold->items[i], equation))
            return true;
    return false;
}

static bool has_part(const struct ry_node *node, const struct ry_node *part)
{
    for (size_t i = 0; i < node->count; i++)
        if (has_part(node->items[i], part))
            return true;
    return ry_node_same(node, part);
}

static bool has_kind(const struct ry_node *node, enum ry_node_kind kind)
{
    for (size_t i = 0; i < node->count; i++)
        if (has_kind(node->items[i], kind))
            return true;
    return node->kind == kind;
}

static const char *why_undone_in_relation(struct check *check, const struct ry_node *relation)
{
    const struct ry_node *gold = check->gold;

    if (!ry_charge(check->comparison, gold->size) || has_part(gold, relation))
        return NULL;
    if (ry_is_equality(relation) && solves(gold, relation))
        return "the equation is not solved";
    if (relation->count == 2 && ry_has_like_terms_across(relation) &&
        !(gold->kind == RY_NODE_RELATION && ry_has_like_terms_across(gold)))
        return ry_undone_reason(RY_UNDONE_LIKE_TERMS);
    return NULL;
}

static const char *why_undone(struct check *check, const struct ry_node *node)
{
    const struct ry_node *value = ry_assignment_of(node).value;
    const char *reason = NULL;
    bool has_partner = false;

    if (!node->count || ry_is_plain_number(node))
        return NULL;
    /* The left side of "a + b = 7" only says what the value is. */
    if (!value && ry_is_equality(node) && !(check->gold->traits & RY_HAS_CHAIN))
        value = ry_chain_result(node);
    if (value && value != node)
        return why_undone_in_chain(check, node, value);
    if (node->kind == RY_NODE_LIST && check->values.count == 1)
        return why_undone_in_chain(check, node, ry_node_last(node));
    if (is_value(node))
        reason = why_undone_in_value(check, node, &has_partner);
    if (has_partner)
        return reason;
    if (is_value(node) && node->kind != RY_NODE_CALL && node->kind != RY_NODE_RATIO)
        return ry_undone_reason(ry_undone_in(check->comparison, node) &
                                ~ry_undone_allowed_by(check->comparison, check->gold));
    if (node->kind == RY_NODE_RELATION)
        reason = why_undone_in_relation(check, node);
    if ((node->kind == RY_NODE_INTERSECTION && !has_kind(check->gold, node->kind)) ||
        ((node->kind == RY_NODE_UNION || node->kind == RY_NODE_DIFFERENCE) &&
         (check->gold->kind == RY_NODE_BRACKETS || check->gold->kind == RY_NODE_SET)))
        reason = "an operation on sets is left undone";
    if (node->traits & ~check->gold->traits & RY_HAS_MATRIX_OPERATION)
        reason = ry_undone_reason(RY_UNDONE_MATRIX);
    for (size_t i = 0; !reason && i < node->count; i++)
        reason = why_undone(check, node->items[i]);
    return reason;
}

const char *ry_why_unevaluated(struct ry_comparison *comparison, const struct ry_node *gold,
                               const struct ry_node *answer)
{
    struct check check = {comparison, gold, {0}};

    if (!answer->count || ry_is_plain_number(answer))
        return NULL;
    gather_values(&check, gold);
    return why_undone(&check, answer);
}
