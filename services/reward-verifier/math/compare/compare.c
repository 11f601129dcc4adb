/* Chooses the rule for a pair of trees. */
#include "reward-verifier/math/compare/assignment.h"
#include "reward-verifier/math/compare/comparison.h"
#include "reward-verifier/math/tree/rewrite.h"

enum { MATCH_WORK = 20 };

static bool is_option(const struct ry_node *node)
{
    char letter = ry_to_lower(ry_str_at(node->text, 0));

    return node->kind == RY_NODE_CHOICE ||
           (node->kind == RY_NODE_SYMBOL && node->text.size == 1 && letter >= 'a' && letter <= 'j');
}

static struct ry_verdict match_options(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer)
{
    if (is_option(gold) && is_option(answer))
        return ry_str_equal_nocase(gold->text, answer->text) ? ry_equal("the same option")
                                                             : ry_different("another option");
    /* One side has the letter and the other has only a value. */
    if (answer->kind == RY_NODE_CHOICE && answer->count)
        return ry_match(comparison, gold, answer->items[0]);
    if (gold->kind == RY_NODE_CHOICE && gold->count)
        return ry_match(comparison, gold->items[0], answer);
    return ry_different("only one side is an option letter");
}

/* "x < 5, x ∈ ℤ" is another set than "x < 5". */
static bool narrows_solutions(const struct ry_node *domain, const struct ry_node *answer)
{
    const struct ry_node *subject = ry_is_real_set_notation(answer) ? ry_subject_of(answer) : NULL;

    return subject && ry_node_mentions(domain, subject->text) &&
           !(domain->count && ry_str_is(ry_node_last(domain)->text, "ℝ"));
}

static struct ry_verdict match_qualified(struct ry_comparison *comparison,
                                         const struct ry_node *gold, const struct ry_node *answer)
{
    if (gold->kind == answer->kind)
        return ry_match_in_order(comparison, gold, answer);
    const struct ry_node *qualified = gold->kind == RY_NODE_QUALIFIED ? gold : answer;
    const struct ry_node *main = qualified->items[0];

    if (!qualified->detail || narrows_solutions(qualified->items[1], main))
        return ry_different("only one side has a condition");
    return ry_match(comparison, gold == qualified ? main : gold,
                    answer == qualified ? main : answer);
}

/* Sets that are not sets of reals, like {x | x = 3k, k ∈ ℤ}, must be built alike. */
static struct ry_verdict match_other_sets(struct ry_comparison *comparison,
                                          const struct ry_node *gold, const struct ry_node *answer)
{
    if (gold->kind == RY_NODE_SET_BUILDER && !ry_node_mentions(answer, gold->text))
        return ry_match(comparison, gold->items[0],
                        ry_substitute(comparison->arena, answer->items[0], answer->text,
                                      ry_leaf(comparison->arena, RY_NODE_SYMBOL, gold->text)));
    if (gold->kind == RY_NODE_UNION || gold->kind == RY_NODE_INTERSECTION)
        return ry_match_any_order(comparison, gold, answer);
    if (gold->kind == RY_NODE_DIFFERENCE || gold->kind == RY_NODE_COMPOUND)
        return ry_match_in_order(comparison, gold, answer);
    return ry_different(gold->kind == RY_NODE_WORDS ? "different words" : "different sets");
}

static bool is_collection(const struct ry_node *node)
{
    return node->kind >= RY_NODE_LIST && node->kind <= RY_NODE_MATRIX;
}

static bool is_marked(const struct ry_node *node)
{
    return node->kind == RY_NODE_QUANTITY || ry_node_unsigned(node)->kind == RY_NODE_NUMERAL ||
           (node->kind == RY_NODE_RATIO && node->detail != RY_RATIO_PLAIN);
}

/* A list against an equation: "x = 1, x = 2" against "x = {1, 2}", or "x=1, y=2" against "(x, y) =
 * (1, 2)". */
static struct ry_verdict match_list_and_relation(struct ry_comparison *comparison,
                                                 const struct ry_node *gold,
                                                 const struct ry_node *answer)
{
    const struct ry_node *relation = gold->kind == RY_NODE_RELATION ? gold : answer;
    const struct ry_node *value = ry_assignment_of(relation).value;

    const struct ry_node *parts = ry_split_assignment(comparison->arena, relation);

    if (!value || !is_collection(value))
        return ry_match_collections(comparison, gold, answer);
    value = parts ? parts : value;
    return ry_match(comparison, gold == relation ? value : gold,
                    answer == relation ? value : answer);
}

static struct ry_verdict match_by_kind(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer)
{
    bool has_list = gold->kind == RY_NODE_LIST || answer->kind == RY_NODE_LIST;

    if (gold->kind == RY_NODE_RELATION || answer->kind == RY_NODE_RELATION)
        return (has_list ? match_list_and_relation : ry_match_relations)(comparison, gold, answer);
    if (!has_list && (is_marked(gold) || is_marked(answer)))
        return ry_match_quantities(comparison, gold, answer);
    if (is_collection(gold) || is_collection(answer))
        return ry_match_collections(comparison, gold, answer);
    if (ry_node_is_scalar(gold) && ry_node_is_scalar(answer))
        return ry_match_scalars(comparison, gold, answer);
    if (gold->kind == answer->kind)
        return match_other_sets(comparison, gold, answer);
    return ry_different("different kinds of answer");
}

struct ry_verdict ry_match(struct ry_comparison *comparison, const struct ry_node *gold,
                           const struct ry_node *answer)
{
    if (!gold || !answer || !ry_charge(comparison, MATCH_WORK + (gold->size + answer->size) / 2))
        return ry_over_budget();
    if (ry_node_same(gold, answer))
        return ry_equal(ry_node_unsigned(gold)->kind == RY_NODE_NUMBER ? "equal rationals"
                        : gold->kind == RY_NODE_WORDS                  ? "the same words"
                                                                       : "the same form");
    if (gold->kind == RY_NODE_CHOICE || answer->kind == RY_NODE_CHOICE ||
        (is_option(gold) && is_option(answer)))
        return match_options(comparison, gold, answer);
    if (gold->kind == RY_NODE_QUALIFIED || answer->kind == RY_NODE_QUALIFIED)
        return match_qualified(comparison, gold, answer);
    if (ry_is_real_set_notation(gold) || ry_is_real_set_notation(answer)) {
        struct ry_verdict verdict = ry_match_real_sets(comparison, gold, answer);

        if (verdict.reason)
            return verdict;
    }
    return match_by_kind(comparison, gold, answer);
}

struct ry_verdict ry_compare(const struct ry_node *gold, const struct ry_node *answer,
                             const struct ry_compare_options *options, int64_t *work_left,
                             struct ry_arena *arena)
{
    struct ry_comparison comparison = {.options = options, .work_left = work_left, .arena = arena};
    struct ry_verdict verdict = ry_match(&comparison, gold, answer);

    if (verdict.outcome != RY_EQUAL && ((gold->traits | answer->traits) & RY_HAS_BARE_LOG)) {
        comparison.conventions.log_is_natural = true;
        verdict = ry_either(verdict, ry_if_equal(ry_match(&comparison, gold, answer),
                                                 "equal with log read as the natural logarithm"));
    }
    if (verdict.outcome == RY_EQUAL && options->require_simplified && !ry_node_same(gold, answer)) {
        if (!ry_is_as_simple(&comparison, gold, answer))
            return ry_different("equal, but not simplified");
        if (*work_left < RY_WORK_BUDGET / 8)
            return ry_over_budget();
    }
    return verdict;
}

void ry_compare_release_thread(void)
{
    flint_cleanup();
}
