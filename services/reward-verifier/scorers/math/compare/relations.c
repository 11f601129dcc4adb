/* Assignments, equations, and inequalities that are no sets of reals. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/chains.h"
#include "reward-verifier/scorers/math/tree/rewrite.h"

static struct ry_str without_subscript(struct ry_str name)
{
    return ry_str_slice(name, 0, ry_str_find(name, 0, "_"));
}

static bool has_symbol_arguments(const struct ry_node *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->items[i]->kind != RY_NODE_SYMBOL)
            return false;
    return call->kind == RY_NODE_CALL;
}

/* y stands for any f(x), x for any of x_1, x_2, and a description in words for any symbol. */
static bool names_agree(const struct ry_node *a, const struct ry_node *b)
{
    if (a->kind == RY_NODE_WORDS || b->kind == RY_NODE_WORDS)
        return a->kind != b->kind || ry_node_same(a, b);
    if (a->kind == RY_NODE_CALL && b->kind == RY_NODE_SYMBOL)
        return names_agree(b, a);
    if (a->kind == RY_NODE_SYMBOL && b->kind == RY_NODE_CALL)
        return has_symbol_arguments(b) &&
               (ry_str_is(a->text, "y") || ry_str_equal(a->text, b->text));
    if (a->kind == RY_NODE_SYMBOL && b->kind == RY_NODE_SYMBOL)
        return ry_str_equal(without_subscript(a->text), b->text) ||
               ry_str_equal(a->text, without_subscript(b->text)) || ry_str_equal(a->text, b->text);
    if (has_symbol_arguments(a) && has_symbol_arguments(b))
        return a->count == b->count && ry_str_equal(a->text, b->text);
    return ry_node_same(a, b);
}

/* A function's value with its arguments given names that no answer can spell. */
static const struct ry_node *with_anonymous_arguments(struct ry_arena *arena,
                                                      struct ry_assignment function)
{
    const struct ry_node *value = function.value;

    for (size_t i = 0; i < ry_min(function.name->count, 9); i++)
        value = ry_substitute(
            arena, value, function.name->items[i]->text,
            ry_leaf(arena, RY_NODE_SYMBOL, ry_str_of(ry_arena_format(arena, "#%zu", i))));
    return value;
}

static struct ry_verdict match_assignments(struct ry_comparison *comparison,
                                           struct ry_assignment gold, struct ry_assignment answer)
{
    if (!gold.name || !answer.name)
        return ry_match(comparison, gold.value, answer.value);
    if (!names_agree(gold.name, answer.name))
        return ry_different("the value is given to another name");
    if (has_symbol_arguments(gold.name) && has_symbol_arguments(answer.name))
        return ry_match(comparison, with_anonymous_arguments(comparison->arena, gold),
                        with_anonymous_arguments(comparison->arena, answer));
    return ry_match(comparison, gold.value, answer.value);
}

struct link {
    const struct ry_node *left;
    enum ry_relation relation;
    const struct ry_node *right;
};

/* The link at `index` with ≈ as =, and turned to point one way: < and ⊂, never > or ⊃. */
static struct link link_of(const struct ry_node *chain, size_t index)
{
    enum ry_relation relation = (enum ry_relation)chain->text.data[index];

    if (relation == RY_RELATION_GREATER || relation == RY_RELATION_AT_LEAST ||
        relation == RY_RELATION_SUPERSET || relation == RY_RELATION_CONTAINS)
        return (struct link){chain->items[index + 1], ry_relation_flipped(relation),
                             chain->items[index]};
    return (struct link){chain->items[index],
                         relation == RY_RELATION_ABOUT ? RY_RELATION_EQUAL : relation,
                         chain->items[index + 1]};
}

static bool is_solved(struct link link)
{
    return (link.left->kind == RY_NODE_SYMBOL && !ry_node_mentions(link.right, link.left->text)) ||
           (link.right->kind == RY_NODE_SYMBOL && !ry_node_mentions(link.left, link.right->text));
}

static struct ry_verdict match_sides(struct ry_comparison *comparison, struct link gold,
                                     struct link answer)
{
    struct ry_verdict left = ry_match(comparison, gold.left, answer.left);

    return left.outcome == RY_DIFFERENT
               ? left
               : ry_both(ry_match(comparison, gold.right, answer.right), left);
}

static struct ry_verdict match_multiples(struct ry_comparison *comparison,
                                         const struct ry_node *gold, const struct ry_node *answer)
{
    if (ry_node_is_scalar(gold) && ry_node_is_scalar(answer) &&
        (gold->traits & answer->traits & RY_HAS_VARIABLE))
        return ry_match_proportional(comparison, gold, answer, true);
    return ry_match(comparison, gold, answer);
}

/* Constant factors say nothing in F ∝ 1/r², and its sides may change places. */
static struct ry_verdict match_proportionalities(struct ry_comparison *comparison, struct link gold,
                                                 struct link answer)
{
    struct ry_verdict verdict = ry_both(match_multiples(comparison, gold.left, answer.left),
                                        match_multiples(comparison, gold.right, answer.right));

    if (verdict.outcome != RY_EQUAL)
        verdict = ry_either(verdict, ry_both(match_multiples(comparison, gold.left, answer.right),
                                             match_multiples(comparison, gold.right, answer.left)));
    return ry_if_equal(verdict, "the same proportionality");
}

static struct ry_verdict match_links(struct ry_comparison *comparison, struct link gold,
                                     struct link answer)
{
    bool is_ordering = gold.relation == RY_RELATION_LESS || gold.relation == RY_RELATION_AT_MOST;
    bool is_symmetric = gold.relation == RY_RELATION_EQUAL || gold.relation == RY_RELATION_UNEQUAL;
    uint32_t variables =
        (gold.left->traits | gold.right->traits) & (answer.left->traits | answer.right->traits);

    if (gold.relation != answer.relation)
        return ry_different("different relations");
    if (gold.relation == RY_RELATION_PROPORTIONAL)
        return match_proportionalities(comparison, gold, answer);
    struct ry_verdict verdict =
        ry_if_equal(match_sides(comparison, gold, answer), "equal side by side");

    if (verdict.outcome != RY_EQUAL && is_symmetric)
        verdict = ry_either(verdict,
                            match_sides(comparison, gold,
                                        (struct link){answer.right, answer.relation, answer.left}));
    if (verdict.outcome == RY_EQUAL || !(is_ordering || is_symmetric) ||
        !(variables & RY_HAS_VARIABLE) || !ry_node_is_scalar(gold.left) ||
        !ry_node_is_scalar(gold.right) || !ry_node_is_scalar(answer.left) ||
        !ry_node_is_scalar(answer.right))
        return verdict;
    if (gold.relation != RY_RELATION_EQUAL && is_solved(gold) && !is_solved(answer))
        return ry_different("the inequality is not solved");
    return ry_if_equal(ry_match_proportional(
                           comparison, ry_subtract(comparison->arena, gold.left, gold.right),
                           ry_subtract(comparison->arena, answer.left, answer.right), is_ordering),
                       "equal up to a constant factor");
}

static struct ry_verdict match_chains(struct ry_comparison *comparison, const struct ry_node *gold,
                                      const struct ry_node *answer)
{
    struct ry_verdict best = ry_different("chains of different lengths");
    size_t links = gold->count - 1;

    for (size_t is_reversed = 0; gold->count == answer->count && is_reversed < ry_min(links, 2);
         is_reversed++) {
        struct ry_verdict verdict = ry_equal("");

        for (size_t i = 0; i < links && verdict.outcome != RY_DIFFERENT; i++)
            verdict = ry_both(match_links(comparison, link_of(gold, i),
                                          link_of(answer, is_reversed ? links - 1 - i : i)),
                              verdict);
        best = is_reversed ? ry_either(best, verdict) : verdict;
        if (best.outcome == RY_EQUAL)
            break;
    }
    return best;
}

/* "a + b = 7" names what was asked for. "x^2 = 17" is unsolved, and "x + y = 0" a line. */
static const struct ry_node *value_of_described(const struct ry_node *equation)
{
    if (!ry_is_equality(equation))
        return NULL;
    const struct ry_node *first = equation->items[0];
    const struct ry_node *result = ry_chain_result(equation);

    if ((first->traits & RY_HAS_NUMBER) || (result->traits & RY_HAS_VARIABLE) ||
        (ry_str_is(result->text, "0") && first->kind == RY_NODE_SUM))
        return NULL;
    return result;
}

/* x² - 1 = (x - 1)(x + 1) shows working, and asks for no x. */
static bool is_identity(struct ry_comparison *comparison, const struct ry_node *chain)
{
    for (size_t i = 1; i < chain->count; i++)
        if (chain->text.data[i - 1] != RY_RELATION_EQUAL ||
            ry_match(comparison, chain->items[i - 1], chain->items[i]).outcome != RY_EQUAL)
            return false;
    return true;
}

static bool are_capitals(const struct ry_node *product)
{
    for (size_t i = 0; i < product->count; i++)
        if (!ry_is_upper(ry_str_at(product->items[i]->text, 0)))
            return false;
    return true;
}

/* AB, E°, |v|, a/b and sin θ name a quantity. x + y and xy may be the side of a curve's equation.
 */
static bool names_quantity(const struct ry_node *node)
{
    if (node->kind == RY_NODE_PRODUCT)
        return are_capitals(node) || ry_str_is(node->items[0]->text, "Δ");
    if (node->kind != RY_NODE_QUOTIENT && node->kind != RY_NODE_FUNCTION &&
        node->kind != RY_NODE_DEGREES)
        return node->kind == RY_NODE_SYMBOL || node->kind == RY_NODE_CALL;
    for (size_t i = 0; i < node->count; i++)
        if (!names_quantity(node->items[i]))
            return false;
    return true;
}

static const struct ry_node *first_and_last(struct ry_arena *arena, const struct ry_node *chain)
{
    return ry_relate(arena, chain->items[0], RY_RELATION_EQUAL, ry_chain_result(chain));
}

static struct ry_verdict match_results(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer)
{
    struct ry_assignment expected = ry_assignment_of(gold);
    struct ry_assignment given = ry_assignment_of(answer);
    struct ry_verdict verdict = ry_different("only one side is an equation or inequality");

    const struct ry_node *gold_parts = ry_split_assignment(comparison->arena, gold);
    const struct ry_node *answer_parts =
        gold_parts ? ry_split_assignment(comparison->arena, answer) : NULL;

    if (answer_parts)
        return ry_match(comparison, gold_parts, answer_parts);
    if (gold->kind != RY_NODE_RELATION && !given.value)
        given.value =
            is_identity(comparison, answer) ? ry_node_last(answer) : value_of_described(answer);
    if (answer->kind != RY_NODE_RELATION && !expected.value && names_quantity(gold->items[0]))
        expected.value = value_of_described(gold);
    if (expected.value && given.value)
        verdict = match_assignments(comparison, expected, given);
    /* In "cos 0 = 1, sin 0 = 0" it matters what each value is the value of. */
    if (verdict.outcome == RY_EQUAL && gold->kind == answer->kind && !expected.name &&
        !given.name && !((gold->traits | answer->traits) & RY_HAS_VARIABLE) &&
        ry_match(comparison, gold->items[0], answer->items[0]).outcome == RY_DIFFERENT)
        return ry_different("the equalities start from different values");
    if (verdict.outcome == RY_EQUAL || gold->kind != answer->kind)
        return verdict;
    /* Two values for one name have been compared, and there is no more to it. */
    if (expected.value && given.value &&
        (!expected.name || !given.name || names_agree(expected.name, given.name)))
        return verdict;
    if (ry_is_equality(gold) && ry_is_equality(answer) &&
        (gold->count != answer->count || gold->count == 2 || expected.name)) {
        gold = first_and_last(comparison->arena, gold);
        answer = first_and_last(comparison->arena, answer);
    }
    if (!gold || !answer)
        return ry_over_budget();
    struct ry_verdict as_equations = match_chains(comparison, gold, answer);

    return expected.value && given.value ? ry_either(verdict, as_equations) : as_equations;
}

struct ry_verdict ry_match_relations(struct ry_comparison *comparison, const struct ry_node *gold,
                                     const struct ry_node *answer)
{
    struct ry_verdict verdict = match_results(comparison, gold, answer);

    if (verdict.outcome == RY_EQUAL)
        return verdict;
    const struct ry_node *gold_side = ry_other_side(comparison, gold);
    const struct ry_node *answer_side = ry_other_side(comparison, answer);

    /* Where both give an exact value, it is not enough that they round alike. */
    if (!gold_side == !answer_side)
        return verdict;
    return ry_either(verdict, ry_match(comparison, gold_side ? gold_side : gold,
                                       answer_side ? answer_side : answer));
}
