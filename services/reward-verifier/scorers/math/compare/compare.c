/* Chooses the rule for a pair of trees. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/chains.h"
#include "reward-verifier/scorers/math/tree/rewrite.h"

enum { MATCH_WORK = 20 };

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
        (ry_is_option(gold) && ry_is_option(answer)))
        return ry_match_choices(comparison, gold, answer);
    if (gold->kind == RY_NODE_QUALIFIED || answer->kind == RY_NODE_QUALIFIED)
        return match_qualified(comparison, gold, answer);
    if (ry_is_real_set_notation(gold) || ry_is_real_set_notation(answer)) {
        struct ry_verdict verdict = ry_match_real_sets(comparison, gold, answer);

        if (verdict.reason)
            return verdict;
    }
    return match_by_kind(comparison, gold, answer);
}

static struct ry_verdict match_under_conventions(struct ry_comparison *comparison,
                                                 const struct ry_node *gold,
                                                 const struct ry_node *answer)
{
    struct ry_verdict verdict = ry_match(comparison, gold, answer);

    if (verdict.outcome == RY_EQUAL || !((gold->traits | answer->traits) & RY_HAS_BARE_LOG))
        return verdict;
    comparison->conventions.log_is_natural = true;
    verdict = ry_either(verdict, ry_if_equal(ry_match(comparison, gold, answer),
                                             "equal with log read as the natural logarithm"));
    comparison->conventions.log_is_natural = verdict.outcome == RY_EQUAL;
    return verdict;
}

/* Why an answer that equals the gold is refused all the same, or NULL. */
static const char *why_refused(struct ry_comparison *comparison, const struct ry_node *gold,
                               const struct ry_node *answer)
{
    const struct ry_compare_options *options = comparison->options;

    if (ry_has_false_link(comparison, answer) && !ry_has_false_link(comparison, gold))
        return "a link of the answer's chain is false";
    /* A letter has settled it, whatever form the option's text takes. */
    if (ry_is_option(gold) && ry_is_option(answer))
        return NULL;
    const char *undone = options->require_evaluated || options->require_simplified
                             ? ry_why_unevaluated(comparison, gold, answer)
                             : NULL;

    if (undone || !options->require_simplified || ry_is_as_simple(comparison, gold, answer))
        return undone;
    return "equal, but not simplified";
}

struct ry_verdict ry_compare(const struct ry_node *gold, const struct ry_node *answer,
                             const struct ry_compare_options *options, int64_t *work_left,
                             struct ry_arena *arena)
{
    struct ry_comparison comparison = {.options = options, .work_left = work_left, .arena = arena};
    struct ry_verdict verdict = match_under_conventions(&comparison, gold, answer);

    for (unsigned attempt = 0; verdict.outcome != RY_EQUAL; attempt++) {
        const struct ry_node *renamed = ry_rename_constants(arena, gold, answer, attempt);

        if (!renamed)
            return verdict;
        verdict =
            ry_either(verdict, ry_if_equal(match_under_conventions(&comparison, gold, renamed),
                                           "equal but for the name of a constant"));
        if (verdict.outcome == RY_EQUAL)
            answer = renamed;
    }
    if (gold->traits == answer->traits && ry_node_same(gold, answer))
        return verdict;
    /* Its own allowance, so that no answer passes by leaving too little work for these checks. */
    int64_t allowance = RY_WORK_BUDGET / 2;

    comparison.work_left = &allowance;
    const char *refusal = why_refused(&comparison, gold, answer);

    *work_left -= FLINT_MIN(*work_left, RY_WORK_BUDGET / 2 - allowance);
    if (refusal)
        return ry_different(refusal);
    return allowance < RY_WORK_BUDGET / 8 ? ry_over_budget() : verdict;
}

bool ry_chain_holds(const struct ry_node *chain, int64_t *work_left, struct ry_arena *arena)
{
    struct ry_compare_options options = {0};
    struct ry_comparison comparison = {.options = &options, .work_left = work_left, .arena = arena};

    return !ry_has_false_link(&comparison, chain);
}

void ry_compare_release_thread(void)
{
    flint_cleanup();
}
