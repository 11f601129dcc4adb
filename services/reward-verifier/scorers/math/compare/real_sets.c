/* Sets of real numbers, in any notation.
 *
 * The end points of both sides cut the line into cells: the points themselves and the gaps between
 * them. A set is then one bit for each cell, and two sets are equal when their bits are. */
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/order.h"

enum { MAX_ENDS = 31, MOST_POINTS = 24 };

typedef uint64_t cells; /* Bit 2k is the gap below end k, and bit 2k+1 the end itself. */

enum trouble { NO_TROUBLE, NOT_A_SET, UNSETTLED };

struct line {
    struct ry_comparison *comparison;
    const struct ry_point *point;
    const struct ry_node *ends[MAX_ENDS]; /* In rising order. */
    size_t count;
    enum trouble trouble;
};

static bool is_variable(const struct ry_node *node)
{
    return node->kind == RY_NODE_SYMBOL && !ry_str_is(node->text, "π");
}

const struct ry_node *ry_subject_of(const struct ry_node *node)
{
    if (node->kind == RY_NODE_LIST) {
        const struct ry_node *subject = NULL;

        for (size_t i = 0; i < node->count && !subject; i++)
            subject = ry_subject_of(node->items[i]);
        return subject;
    }
    if (node->kind != RY_NODE_RELATION || node->count > 3)
        return NULL;
    if (node->count == 3)
        return is_variable(node->items[1]) ? node->items[1] : NULL;
    if (is_variable(node->items[0]) &&
        ((node->items[0]->traits & RY_HAS_VARIABLE) || !is_variable(node->items[1])))
        return node->items[0];
    return is_variable(node->items[1]) ? node->items[1] : NULL;
}

static bool is_set_literal(const struct ry_node *node)
{
    return node->kind == RY_NODE_NUMBER_SET || node->kind == RY_NODE_SET ||
           node->kind == RY_NODE_SET_BUILDER;
}

/* A - B, written with a minus sign. */
static bool is_set_subtraction(const struct ry_node *node)
{
    return node->kind == RY_NODE_SUM && node->count == 2 &&
           node->items[1]->kind == RY_NODE_NEGATION &&
           (is_set_literal(node->items[0]) || is_set_literal(node->items[1]->items[0]));
}

bool ry_is_real_set_notation(const struct ry_node *node)
{
    switch (node->kind) {
    case RY_NODE_UNION:
    case RY_NODE_INTERSECTION:
    case RY_NODE_DIFFERENCE:
    case RY_NODE_NUMBER_SET:
    case RY_NODE_SET_BUILDER:
        return true;
    case RY_NODE_RELATION:
        return !ry_is_equality(node) && ry_subject_of(node);
    case RY_NODE_LIST:
        for (size_t i = 0; i < node->count; i++)
            if (ry_is_real_set_notation(node->items[i]))
                return true;
        return false;
    default:
        return is_set_subtraction(node);
    }
}

static cells fail(struct line *line, enum trouble trouble)
{
    if (!line->trouble)
        line->trouble = trouble;
    return 0;
}

static cells whole_line(const struct line *line)
{
    return ~(cells)0 >> (63 - 2 * line->count);
}

static enum ry_order order_of_ends(struct line *line, const struct ry_node *a,
                                   const struct ry_node *b)
{
    bool is_constant = !((a->traits | b->traits) & RY_HAS_VARIABLE);

    /* Constants are the same end if they would be the same answer, as a rounded decimal is. */
    if (ry_node_same(a, b) || (is_constant && ry_match(line->comparison, a, b).outcome == RY_EQUAL))
        return RY_ORDER_SAME;
    return ry_order_at(line->comparison, line->point, a, b, NULL);
}

/* The cell of an end, which is added if it is new. That moves the cells above it, so masks are
 * right only on a second pass, when all the ends are known. */
static unsigned cell_of(struct line *line, const struct ry_node *end)
{
    size_t low = 0;

    if (end->kind == RY_NODE_QUANTITY)
        end = end->items[0];
    for (size_t high = line->count; low < high && !line->trouble;) {
        size_t middle = (low + high) / 2;
        enum ry_order order =
            ry_node_is_scalar(end) ? order_of_ends(line, end, line->ends[middle]) : RY_ORDER_APART;

        if (order == RY_ORDER_SAME)
            return 2 * (unsigned)middle + 1;
        if (order == RY_ORDER_LESS)
            high = middle;
        else if (order == RY_ORDER_GREATER)
            low = middle + 1;
        else
            fail(line, order == RY_ORDER_UNKNOWN ? UNSETTLED : NOT_A_SET);
    }
    if (line->count == MAX_ENDS || line->trouble || !ry_node_is_scalar(end))
        return (unsigned)fail(line, line->count == MAX_ENDS ? UNSETTLED : NOT_A_SET);
    memmove(line->ends + low + 1, line->ends + low, (line->count++ - low) * sizeof(void *));
    line->ends[low] = end;
    return 2 * (unsigned)low + 1;
}

/* The x for which "x relation end" holds. */
static cells related_to(struct line *line, enum ry_relation relation, const struct ry_node *end)
{
    cells at = 0;
    cells below = end->kind == RY_NODE_INFINITY ? ~(cells)0 : 0;

    if (ry_node_unsigned(end)->kind != RY_NODE_INFINITY) {
        at = (cells)1 << cell_of(line, end);
        below = at - 1;
    }
    switch (relation) {
    case RY_RELATION_EQUAL:
        return at;
    case RY_RELATION_UNEQUAL:
        return ~at;
    case RY_RELATION_LESS:
        return below;
    case RY_RELATION_AT_MOST:
        return below | at;
    case RY_RELATION_GREATER:
        return ~(below | at);
    case RY_RELATION_AT_LEAST:
        return ~below;
    default:
        return fail(line, NOT_A_SET);
    }
}

static cells cells_of(struct line *line, const struct ry_node *node, const struct ry_node *subject);

static cells cells_of_link(struct line *line, enum ry_relation relation,
                           const struct ry_node *other, const struct ry_node *subject)
{
    if (ry_node_mentions(other, subject->text) && (subject->traits & RY_HAS_VARIABLE))
        return fail(line, NOT_A_SET);
    if (relation == RY_RELATION_IN || relation == RY_RELATION_NOT_IN)
        return cells_of(line, other, NULL) ^ (relation == RY_RELATION_IN ? 0 : ~(cells)0);
    return related_to(line, relation, other);
}

static cells cells_of_relation(struct line *line, const struct ry_node *chain,
                               const struct ry_node *subject)
{
    cells set = ~(cells)0;

    if (!subject)
        return fail(line, NOT_A_SET);
    for (size_t i = 0; i + 1 < chain->count; i++) {
        enum ry_relation relation = (enum ry_relation)chain->text.data[i];

        if (ry_node_same(chain->items[i], subject))
            set &= cells_of_link(line, relation, chain->items[i + 1], subject);
        else if (ry_node_same(chain->items[i + 1], subject) && relation != RY_RELATION_IN)
            set &= cells_of_link(line, ry_relation_flipped(relation), chain->items[i], subject);
        else
            return fail(line, NOT_A_SET);
    }
    return set;
}

/* A comma between conditions means "and", unless nothing would be left: x < -5, x > 9. Between
 * anything else, "and" too only lists the parts. */
static cells cells_of_list(struct line *line, const struct ry_node *list,
                           const struct ry_node *subject)
{
    bool are_conditions = !(list->detail & RY_JOINED_BY_OR);
    bool is_excluding = false;
    cells all = ~(cells)0;
    cells any = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct ry_node *item = list->items[i];
        bool is_number = ry_node_is_scalar(item) && !is_set_subtraction(item);

        /* In "x ≠ 1, 2" the sign goes on to the 2. */
        if (!is_number)
            is_excluding = item->kind == RY_NODE_RELATION && ry_str_is(item->text, "!");
        cells set =
            is_number
                ? related_to(line, is_excluding ? RY_RELATION_UNEQUAL : RY_RELATION_EQUAL, item)
                : cells_of(line, item, subject);

        are_conditions &= is_excluding || item->kind == RY_NODE_LIST ||
                          (item->kind == RY_NODE_RELATION && !ry_is_equality(item));
        all &= set;
        any |= set;
    }
    return are_conditions && ((all & whole_line(line)) || (list->detail & RY_JOINED_BY_AND)) ? all
                                                                                             : any;
}

static cells cells_of_interval(struct line *line, const struct ry_node *pair)
{
    if (pair->count != 2 || ry_str_is(pair->text, "<>"))
        return fail(line, NOT_A_SET);
    return related_to(line, pair->text.data[0] == '[' ? RY_RELATION_AT_LEAST : RY_RELATION_GREATER,
                      pair->items[0]) &
           related_to(line, pair->text.data[1] == ']' ? RY_RELATION_AT_MOST : RY_RELATION_LESS,
                      pair->items[1]);
}

static cells cells_of_reals(struct line *line, struct ry_str name)
{
    const struct ry_node *zero = ry_integer(line->comparison->arena, 0);

    if (ry_str_is(name, "ℝ") || ry_str_is(name, "R"))
        return ~(cells)0;
    if (zero && (ry_str_is(name, "ℝ^+") || ry_str_is(name, "ℝ_+") || ry_str_is(name, "ℝ_>0")))
        return related_to(line, RY_RELATION_GREATER, zero);
    return fail(line, NOT_A_SET);
}

static cells cells_of_operation(struct line *line, const struct ry_node *node,
                                const struct ry_node *subject)
{
    cells set = 0;

    for (size_t i = 0; i < node->count; i++) {
        const struct ry_node *item = node->items[i];
        cells part = node->kind == RY_NODE_SET ? related_to(line, RY_RELATION_EQUAL, item)
                                               : cells_of(line, ry_node_unsigned(item), subject);

        if (i == 0 || node->kind == RY_NODE_UNION || node->kind == RY_NODE_SET)
            set |= part;
        else
            set &= node->kind == RY_NODE_INTERSECTION ? part : ~part;
    }
    return set;
}

static cells cells_of(struct line *line, const struct ry_node *node, const struct ry_node *subject)
{
    if (!ry_charge(line->comparison, node->size))
        return fail(line, UNSETTLED);
    switch (node->kind) {
    case RY_NODE_BRACKETS:
        return cells_of_interval(line, node);
    case RY_NODE_RELATION:
        return cells_of_relation(line, node, subject);
    case RY_NODE_LIST:
        return cells_of_list(line, node, subject);
    case RY_NODE_SET_BUILDER:
        subject = ry_leaf(line->comparison->arena, RY_NODE_SYMBOL, node->text);
        return cells_of(line, node->items[0], subject);
    case RY_NODE_NUMBER_SET:
    case RY_NODE_SYMBOL:
        return cells_of_reals(line, node->text);
    case RY_NODE_SET:
    case RY_NODE_UNION:
    case RY_NODE_INTERSECTION:
    case RY_NODE_DIFFERENCE:
        return cells_of_operation(line, node, subject);
    default:
        return is_set_subtraction(node) ? cells_of_operation(line, node, subject)
                                        : fail(line, NOT_A_SET);
    }
}

struct side {
    const struct ry_node *node;
    const struct ry_node *subject;
};

/* Unsettled also where both are empty by accident, as (3, 1) and "x > 2 and x < 0" are. */
static struct ry_verdict match_at(struct line *line, struct side gold, struct side answer)
{
    cells expected = 0;
    cells given = 0;

    for (int pass = 0; pass < 2 && !line->trouble; pass++) {
        expected = cells_of(line, gold.node, gold.subject) & whole_line(line);
        given = cells_of(line, answer.node, answer.subject) & whole_line(line);
    }
    if (line->trouble == NOT_A_SET)
        return ry_unsettled(NULL);
    if (line->trouble)
        return ry_unsettled("the ends of the sets could not be put in order");
    if (expected != given)
        return ry_different("different sets of reals");
    if (!expected &&
        !(gold.node->kind == RY_NODE_INTERSECTION || answer.node->kind == RY_NODE_INTERSECTION))
        return ry_unsettled(NULL);
    return ry_equal("the same set of reals");
}

struct ry_verdict ry_match_real_sets(struct ry_comparison *comparison, const struct ry_node *gold,
                                     const struct ry_node *answer)
{
    struct side expected = {gold, ry_subject_of(gold)};
    struct side given = {answer, ry_subject_of(answer)};
    struct ry_verdict verdict = ry_unsettled(NULL);
    struct ry_points points;
    size_t agreeing = 0;

    if (expected.subject && given.subject && !ry_node_same(expected.subject, given.subject))
        return verdict;
    /* Two lists of sets are compared set by set, and not by their unions. */
    if (gold->kind == RY_NODE_LIST && answer->kind == RY_NODE_LIST && !expected.subject &&
        !given.subject)
        return verdict;
    ry_points_init(&points, gold, answer);
    if (expected.subject || given.subject)
        ry_points_remove(&points, (expected.subject ? expected.subject : given.subject)->text);
    for (size_t i = 0; i < ry_min(ry_points_count(&points), MOST_POINTS); i++) {
        struct ry_point point;
        struct line line = {.comparison = comparison, .point = &point};

        ry_points_get(&points, i, &point);
        verdict = match_at(&line, expected, given);
        if (verdict.outcome == RY_DIFFERENT || line.trouble == UNSETTLED || !points.variable_count)
            return verdict;
        agreeing += verdict.outcome == RY_EQUAL;
    }
    return agreeing >= RY_LEAST_AGREEING_POINTS ? ry_equal("the same set of reals")
                                                : ry_unsettled(NULL);
}
