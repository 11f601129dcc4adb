/* Lists, tuples, finite sets and matrices. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/chains.h"
#include "reward-verifier/scorers/math/compare/order.h"

/* With less than this left, going through more pairs of items could settle nothing. */
enum { SPENT = 1000 };

struct ry_verdict ry_match_in_order(struct ry_comparison *comparison, const struct ry_node *gold,
                                    const struct ry_node *answer)
{
    struct ry_verdict verdict = ry_equal("equal item by item, in order");

    if (!gold || !answer)
        return ry_over_budget();
    if (gold->count != answer->count)
        return ry_different("different numbers of items");
    for (size_t i = 0; i < gold->count && verdict.outcome != RY_DIFFERENT; i++)
        verdict = ry_both(verdict, ry_match(comparison, gold->items[i], answer->items[i]));
    return verdict.outcome == RY_DIFFERENT ? ry_different("an item differs, or is out of order")
                                           : verdict;
}

/* Looks for `wanted` among the items that are not yet `taken`, and takes it. An identical item is
 * preferred, so that a looser match does not use up another's partner. */
static struct ry_verdict take_partner(struct ry_comparison *comparison,
                                      const struct ry_node *wanted, const struct ry_node *items,
                                      bool is_gold, bool *taken)
{
    struct ry_verdict best = ry_different("an item has no partner on the other side");

    if (!ry_charge(comparison, (int64_t)items->count))
        return ry_over_budget();
    for (int needs_same = 1; needs_same >= 0; needs_same--) {
        for (size_t i = 0; i < items->count; i++) {
            const struct ry_node *item = items->items[i];

            if ((taken && taken[i]) || (needs_same && item->hash != wanted->hash))
                continue;
            best = ry_either(best, is_gold ? ry_match(comparison, wanted, item)
                                           : ry_match(comparison, item, wanted));
            if (best.outcome == RY_EQUAL && taken)
                taken[i] = true;
            if (best.outcome == RY_EQUAL ||
                (best.outcome == RY_UNSETTLED && *comparison->work_left < SPENT))
                return best;
        }
    }
    return best;
}

struct ry_verdict ry_match_any_order(struct ry_comparison *comparison, const struct ry_node *gold,
                                     const struct ry_node *answer)
{
    struct ry_verdict verdict = ry_equal("the same items, in any order");

    if (gold->count != answer->count)
        return ry_different("different numbers of items");
    bool *taken = ry_arena_alloc(comparison->arena, answer->count);

    if (!taken)
        return ry_over_budget();
    memset(taken, 0, answer->count);
    for (size_t i = 0; i < gold->count && verdict.outcome != RY_DIFFERENT; i++)
        verdict = ry_both(verdict, take_partner(comparison, gold->items[i], answer, true, taken));
    return verdict;
}

static struct ry_verdict match_as_sets(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer)
{
    struct ry_verdict verdict = ry_equal("the same elements");

    if (!gold || !answer)
        return ry_over_budget();
    for (size_t i = 0; i < gold->count && verdict.outcome != RY_DIFFERENT; i++)
        verdict = ry_both(verdict, take_partner(comparison, gold->items[i], answer, true, NULL));
    for (size_t i = 0; i < answer->count && verdict.outcome != RY_DIFFERENT; i++)
        verdict = ry_both(verdict, take_partner(comparison, answer->items[i], gold, false, NULL));
    return verdict;
}

/* Also 13 and 1101₂, and 2/3 and 66.7%. */
static bool are_one_value(struct ry_comparison *comparison, const struct ry_node *a,
                          const struct ry_node *b)
{
    if (ry_match(comparison, a, b).outcome == RY_EQUAL)
        return true;
    if (!ry_node_is_scalar(a) || !ry_node_is_scalar(b) ||
        ((a->traits | b->traits) & RY_HAS_VARIABLE))
        return false;
    return ry_order_at(comparison, NULL, a, b, NULL) == RY_ORDER_SAME ||
           ry_is_decimal_for(comparison, a, b) || ry_is_decimal_for(comparison, b, a);
}

/* Boxes that repeat a value, or "1/2 or 0.5", offer one answer and not two. */
static const struct ry_node *without_repeats(struct ry_comparison *comparison,
                                             const struct ry_node *list)
{
    struct ry_compare_options exact = {0};
    struct ry_comparison strict = *comparison;
    struct ry_nodes kept = {0};

    strict.options = &exact;
    strict.marks_matter = true;
    for (size_t i = 0; i < list->count; i++) {
        size_t j = 0;

        while (j < kept.count && *comparison->work_left >= SPENT &&
               !are_one_value(&strict, kept.items[j], list->items[i]))
            j++;
        if (j == kept.count || *comparison->work_left < SPENT)
            ry_nodes_add(comparison->arena, &kept, list->items[i]);
    }
    if (kept.count == list->count)
        return list;
    return kept.count == 1 ? kept.items[0]
                           : ry_node_of(comparison->arena, RY_NODE_LIST, RY_JOINED_BY_COMMA, &kept);
}

static const struct ry_node *name_of(const struct ry_node *item)
{
    const struct ry_node *name = ry_assignment_of(item).name;

    return name && name->kind != RY_NODE_BRACKETS ? name : NULL;
}

/* Whether the list gives values to different unknowns, as a=9, b=-2 does and x_1=9, x_2=-2 does
 * not. */
static bool names_unknowns(const struct ry_node *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!name_of(list->items[i]))
            return false;
    return list->count > 1 &&
           name_of(list->items[0])->text.data[0] != name_of(list->items[1])->text.data[0];
}

static bool has_names(const struct ry_node *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (name_of(list->items[i]))
            return true;
    return false;
}

/* Coordinates go in the order x, y, z, however they were listed. */
static const struct ry_node *in_coordinate_order(struct ry_arena *arena, const struct ry_node *list)
{
    const struct ry_node *items[3] = {0};

    if (list->kind != RY_NODE_LIST || list->count > 3 || !names_unknowns(list))
        return list;
    for (size_t i = 0; i < list->count; i++) {
        struct ry_str name = name_of(list->items[i])->text;
        size_t axis = (size_t)(name.data[0] - 'x');

        if (name.size != 1 || axis >= list->count || items[axis])
            return list;
        items[axis] = list->items[i];
    }
    return ry_node_new(arena, RY_NODE_LIST, list->detail, list->text, items, list->count);
}

bool ry_spells_options(struct ry_str word)
{
    for (size_t i = 0; i < word.size; i++)
        if (word.data[i] < 'a' || word.data[i] > 'h' || (i && word.data[i] <= word.data[i - 1]))
            return false;
    return true;
}

static const struct ry_node *as_options(struct ry_arena *arena, const struct ry_node *word)
{
    struct ry_nodes letters = {0};

    if (!ry_spells_options(word->text))
        return word;
    for (size_t i = 0; i < word->text.size; i++) {
        char letter = word->text.data[i];

        ry_nodes_add(arena, &letters,
                     ry_leaf(arena, RY_NODE_SYMBOL, (struct ry_str){&"ABCDEFGH"[letter - 'a'], 1}));
    }
    return ry_node_of(arena, RY_NODE_LIST, RY_JOINED_BY_COMMA, &letters);
}

/* A matrix as a tuple of its rows, for [[1, 2], [3, 4]]. */
static const struct ry_node *as_rows(struct ry_arena *arena, const struct ry_node *matrix)
{
    struct ry_nodes rows = {0};
    size_t columns = (size_t)matrix->detail;

    for (size_t start = 0; start < matrix->count; start += columns)
        ry_nodes_add(arena, &rows,
                     ry_node_new(arena, RY_NODE_MATRIX, matrix->detail, RY_STR(""),
                                 matrix->items + start, columns));
    return ry_node_of(arena, RY_NODE_LIST, RY_JOINED_BY_COMMA, &rows);
}

static bool is_vector(const struct ry_node *matrix)
{
    return matrix->detail == 1 || (size_t)matrix->detail == matrix->count;
}

static bool is_half_open(const struct ry_node *node)
{
    return ry_str_is(node->text, "(]") || ry_str_is(node->text, "[)");
}

/* A pair in square brackets is an interval, unless its ends are out of order. */
static bool may_be_interval(struct ry_comparison *comparison, const struct ry_node *node)
{
    if (node->count != 2 || !ry_str_is(node->text, "[]") || !ry_node_is_scalar(node->items[0]))
        return is_half_open(node);
    return ry_order_at(comparison, NULL, node->items[0], node->items[1], NULL) != RY_ORDER_GREATER;
}

/* Whether the items have an order, and nothing else about the node matters. */
static bool is_sequence(struct ry_comparison *comparison, const struct ry_node *node)
{
    if (node->kind == RY_NODE_LIST)
        return !(node->detail & RY_JOINED_BY_OR);
    if (node->kind == RY_NODE_CALL)
        return node->count > 1 && node->text.size == 1 && ry_is_upper(node->text.data[0]);
    if (node->kind == RY_NODE_BRACKETS)
        return !may_be_interval(comparison, node);
    return node->kind == RY_NODE_MATRIX;
}

static struct ry_verdict match_sequences(struct ry_comparison *comparison,
                                         const struct ry_node *gold, const struct ry_node *answer)
{
    struct ry_arena *arena = comparison->arena;
    bool has_matrix = gold->kind == RY_NODE_MATRIX || answer->kind == RY_NODE_MATRIX;

    if (gold->kind == RY_NODE_MATRIX && answer->kind == RY_NODE_MATRIX &&
        gold->detail != answer->detail)
        return ry_different("matrices of different shapes");
    if (gold->kind == RY_NODE_BRACKETS && answer->kind == RY_NODE_BRACKETS &&
        ry_str_equal(gold->text, answer->text))
        return ry_match_in_order(comparison, gold, answer);
    if (has_matrix ? is_half_open(gold) || is_half_open(answer) || !gold->count || !answer->count
                   : !is_sequence(comparison, gold) || !is_sequence(comparison, answer))
        return ry_different(gold->kind == answer->kind ? "different brackets"
                                                       : "different kinds of answer");
    if (gold->kind == RY_NODE_MATRIX && answer->kind != RY_NODE_MATRIX && !is_vector(gold))
        return ry_match_in_order(comparison, as_rows(arena, gold), answer);
    if (answer->kind == RY_NODE_MATRIX && gold->kind != RY_NODE_MATRIX && !is_vector(answer))
        return ry_match_in_order(comparison, gold, as_rows(arena, answer));
    return ry_match_in_order(comparison, in_coordinate_order(arena, gold),
                             in_coordinate_order(arena, answer));
}

static bool lists_options(const struct ry_node *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->kind != RY_NODE_SYMBOL || list->items[i]->text.size != 1 ||
            !ry_is_upper(list->items[i]->text.data[0]))
            return false;
    return list->count > 1;
}

static bool has_parts(const struct ry_node *list)
{
    return list->count && list->items[0]->kind == RY_NODE_CHOICE;
}

static bool is_unordered(const struct ry_node *node)
{
    return node->kind == RY_NODE_LIST || node->kind == RY_NODE_SET;
}

static bool is_ordered(const struct ry_node *node)
{
    return node->kind == RY_NODE_BRACKETS || node->kind == RY_NODE_MATRIX ||
           node->kind == RY_NODE_CALL ||
           (node->kind == RY_NODE_LIST && !(node->detail & RY_JOINED_BY_OR));
}

static struct ry_verdict match_unordered(struct ry_comparison *comparison,
                                         const struct ry_node *gold, const struct ry_node *answer)
{
    /* Solutions may be listed with "or". Unknowns, and options to be ticked, may not. */
    if (((gold->detail ^ answer->detail) & RY_JOINED_BY_OR) &&
        (names_unknowns(gold) || lists_options(gold) || has_parts(gold)))
        return ry_different("one side joins with \"or\" what the other asks for together");
    if (((gold->traits | answer->traits) & RY_HAS_ELLIPSIS) ||
        (has_parts(gold) && !has_parts(answer)) || (names_unknowns(gold) && !has_names(answer)))
        return ry_match_in_order(comparison, gold, answer);
    if (gold->kind == RY_NODE_SET || answer->kind == RY_NODE_SET)
        return match_as_sets(comparison, gold, answer);
    return ry_match_any_order(comparison, gold, answer);
}

static struct ry_verdict match_as_written(struct ry_comparison *comparison,
                                          const struct ry_node *gold, const struct ry_node *answer)
{
    struct ry_arena *arena = comparison->arena;

    if (gold->kind == RY_NODE_WORDS)
        gold = as_options(arena, gold);
    else if (answer->kind == RY_NODE_WORDS)
        answer = as_options(arena, answer);
    if (!gold || !answer)
        return ry_over_budget();
    if (is_unordered(gold) && is_unordered(answer))
        return match_unordered(comparison, gold, answer);
    if (gold->kind == RY_NODE_SET && gold->count == 1)
        return ry_match(comparison, gold->items[0], answer);
    if (answer->kind == RY_NODE_SET && answer->count == 1)
        return ry_match(comparison, gold, answer->items[0]);
    if (is_ordered(gold) && is_ordered(answer))
        return match_sequences(comparison, gold, answer);
    return ry_different(answer->kind == RY_NODE_LIST ? "several values where one answer was wanted"
                                                     : "different kinds of answer");
}

struct ry_verdict ry_match_collections(struct ry_comparison *comparison, const struct ry_node *gold,
                                       const struct ry_node *answer)
{
    struct ry_verdict verdict = match_as_written(comparison, gold, answer);

    if (verdict.outcome == RY_EQUAL || answer->kind != RY_NODE_LIST ||
        !(answer->detail & (RY_JOINED_BY_OR | RY_JOINED_AS_BOXES)))
        return verdict;
    const struct ry_node *distinct = without_repeats(comparison, answer);

    if (distinct == answer)
        return verdict;
    if (!distinct || distinct->kind == RY_NODE_LIST)
        return ry_either(verdict, ry_match(comparison, gold, distinct));
    /* One answer, of which the gold may have any spelling: 60 for "π/3 or 60°". */
    for (size_t i = 0; i < answer->count && verdict.outcome != RY_EQUAL; i++)
        verdict = ry_either(verdict, ry_match(comparison, gold, answer->items[i]));
    return verdict;
}
