/* Constants of integration, whose names are the writer's choice. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/comparison.h"
#include "reward-verifier/scorers/math/tree/rewrite.h"

enum { MOST_CONSTANTS = 2 };

struct constants {
    struct ry_str names[MOST_CONSTANTS];
    size_t count; /* May be more than there are names. */
};

static size_t occurrences(const struct ry_node *node, struct ry_str name)
{
    size_t count = node->kind == RY_NODE_SYMBOL && ry_str_equal(node->text, name);

    for (size_t i = 0; i < node->count; i++)
        count += occurrences(node->items[i], name);
    return count;
}

/* As in the solutions of linear differential equations: C e^x, C cos x. */
static bool has_solution_factor(const struct ry_node *product)
{
    for (size_t i = 0; i < product->count; i++) {
        const struct ry_node *factor = product->items[i];

        if ((factor->traits & RY_HAS_VARIABLE) &&
            (factor->kind == RY_NODE_FUNCTION ||
             (factor->kind == RY_NODE_POWER && ry_str_is(factor->items[0]->text, "e"))))
            return true;
    }
    return false;
}

static void add_if_constant(struct constants *found, const struct ry_node *node,
                            const struct ry_node *whole, const char *letters)
{
    if (node->kind != RY_NODE_SYMBOL || !ry_is_one_of(node->text.data[0], letters) ||
        (node->text.size > 1 && node->text.data[1] != '_') || found->count > MOST_CONSTANTS ||
        occurrences(whole, node->text) != 1)
        return;
    if (found->count < MOST_CONSTANTS)
        found->names[found->count] = node->text;
    found->count++;
}

/* The letters that occur once, as a term or as the coefficient of a solution. */
static struct constants constants_in(const struct ry_node *whole, const char *as_term,
                                     const char *as_coefficient)
{
    struct constants found = {0};
    const struct ry_node *value = ry_is_equality(whole) ? ry_node_last(whole) : whole;
    bool is_sum = value->kind == RY_NODE_SUM;

    for (size_t i = 0; i < (is_sum ? value->count : 1); i++) {
        const struct ry_node *term = ry_node_unsigned(is_sum ? value->items[i] : value);

        if (term->kind == RY_NODE_PRODUCT && has_solution_factor(term))
            add_if_constant(&found, term->items[0], whole, as_coefficient);
        else if (is_sum)
            add_if_constant(&found, term, whole, as_term);
    }
    return found;
}

static bool has_other_variable(const struct ry_node *node, const struct constants *constants)
{
    for (size_t i = 0; i < node->count; i++)
        if (has_other_variable(node->items[i], constants))
            return true;
    for (size_t i = 0; i < constants->count; i++)
        if (ry_str_equal(node->text, constants->names[i]))
            return false;
    return node->kind == RY_NODE_SYMBOL && (node->traits & RY_HAS_VARIABLE);
}

const struct ry_node *ry_rename_constants(struct ry_arena *arena, const struct ry_node *gold,
                                          const struct ry_node *answer, unsigned attempt)
{
    if (!(gold->traits & answer->traits & RY_HAS_VARIABLE))
        return NULL;
    /* The c of ax + b + c and the C of A + B + C are given. */
    bool has_b = ry_node_mentions(gold, RY_STR("b"));
    bool has_capital_b = ry_node_mentions(gold, RY_STR("B"));
    struct constants wanted = constants_in(gold,
                                           has_capital_b ? ""
                                           : has_b       ? "CK"
                                                         : "CcK",
                                           has_capital_b ? ""
                                           : has_b       ? "C"
                                                         : "Cc");

    if (attempt >= wanted.count || wanted.count > MOST_CONSTANTS ||
        !has_other_variable(gold, &wanted))
        return NULL;
    struct constants given = constants_in(answer, "ABCDKck", "ABCDKck");
    static const char *const placeholders[MOST_CONSTANTS] = {"#0", "#1"};

    if (given.count != wanted.count)
        return NULL;
    /* In two steps, so that names may change places. */
    for (size_t i = 0; i < given.count; i++)
        answer = ry_substitute(arena, answer, given.names[i],
                               ry_leaf(arena, RY_NODE_SYMBOL, ry_str_of(placeholders[i])));
    for (size_t i = 0; i < given.count; i++)
        answer = ry_substitute(
            arena, answer, ry_str_of(placeholders[i]),
            ry_leaf(arena, RY_NODE_SYMBOL, wanted.names[(i + attempt) % wanted.count]));
    return answer;
}
