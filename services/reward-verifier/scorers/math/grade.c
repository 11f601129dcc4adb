#include "reward-verifier/scorers/math/grade.h"

#include "reward-verifier/scorers/math/extract/surroundings.h"
#include "reward-verifier/scorers/math/restatement.h"

enum { WORK_PER_BYTE_READ = 8 };

struct ry_reading ry_read_answer(const struct ry_extraction *extraction, struct ry_arena *arena)
{
    bool is_boxed =
        extraction->source >= RY_SOURCE_BOX && extraction->source <= RY_SOURCE_ALTERNATIVES;

    return ry_read_math(extraction->repeated.size ? extraction->repeated : extraction->text,
                        is_boxed ? 0 : RY_READ_AS_PROSE, arena);
}

static struct ry_reading read_boxes_as_list(struct ry_grading *judge,
                                            const struct ry_extraction *extraction)
{
    struct ry_reading reading = ry_read_math(extraction->list, 0, judge->arena);
    const struct ry_node *list = reading.tree;

    if (list && list->kind == RY_NODE_LIST)
        reading.tree = ry_node_new(judge->arena, RY_NODE_LIST, list->detail | RY_JOINED_AS_BOXES,
                                   list->text, list->items, list->count);
    return reading;
}

/* Where fonts alone decide what is a word or a unit, "5 \text{ m}" and "5 m" parse differently. */
static bool may_differ_only_in_font(const struct ry_node *gold, const struct ry_node *answer)
{
    return !gold || !answer || ((gold->traits ^ answer->traits) & (RY_HAS_WORDS | RY_HAS_UNIT)) ||
           (gold->traits & answer->traits & RY_HAS_WORDS);
}

static struct ry_verdict compare_as_text(struct ry_grading *judge, const struct ry_reading *gold,
                                         const struct ry_reading *answer)
{
    struct ry_str expected = ry_normal_text(&gold->tokens, judge->arena);

    if (ry_str_equal(ry_str_trim(gold->text), answer->text) ||
        (expected.size && ry_str_equal(expected, ry_normal_text(&answer->tokens, judge->arena))))
        return (struct ry_verdict){RY_EQUAL, "the same text"};
    if (gold->failure.is_limit || answer->failure.is_limit)
        return (struct ry_verdict){RY_UNSETTLED, "too large to parse, and not the same text"};
    return (struct ry_verdict){RY_DIFFERENT,
                               answer->tree ? "the gold is only text, and the text differs"
                                            : "the answer does not parse, and its text differs"};
}

static struct ry_grade compare_readings(struct ry_grading *judge, const struct ry_reading *gold,
                                        const struct ry_reading *answer)
{
    struct ry_grade result = {{RY_DIFFERENT, NULL}, *gold, *answer};

    if (gold->tree && answer->tree)
        result.verdict =
            ry_compare(gold->tree, answer->tree, &judge->options, &judge->work_left, judge->arena);
    if (result.verdict.outcome != RY_EQUAL && may_differ_only_in_font(gold->tree, answer->tree)) {
        struct ry_verdict as_text = compare_as_text(judge, gold, answer);

        if (as_text.outcome == RY_EQUAL || !result.verdict.reason)
            result.verdict = as_text;
    }
    return result;
}

static void try_readings(struct ry_grading *judge, const struct ry_reading *gold,
                         const struct ry_reading *answer, struct ry_grade *best)
{
    struct ry_grade other = compare_readings(judge, gold, answer);

    if (other.verdict.outcome == RY_EQUAL)
        *best = other;
}

static bool has_several_items(const struct ry_node *tree)
{
    if (tree->kind == RY_NODE_RELATION)
        tree = ry_node_last(tree);
    return tree->kind >= RY_NODE_LIST && tree->kind <= RY_NODE_MATRIX;
}

/* An ambiguous side is read another way only where the other side shows that to be meant. */
static unsigned readings_called_for(const struct ry_grading *judge, const struct ry_reading *other,
                                    bool rereads_gold)
{
    unsigned flags = 0;

    if (other->tree && has_several_items(other->tree))
        flags |= RY_READ_COMMAS_AS_LIST;
    if (other->tree && (other->tree->traits & RY_HAS_E))
        flags |= RY_READ_E_AS_CONSTANT;
    if (other->tree && (other->tree->traits & RY_HAS_VARIABLE) && !ry_is_option(other->tree))
        flags |= RY_READ_AS_PRODUCT;
    if (other->tree && ry_is_option(other->tree) && !rereads_gold)
        flags |= RY_READ_AS_OPTION;
    if (judge->is_lenient)
        flags |= RY_READ_DECIMAL_COMMA;
    return flags;
}

static void try_other_readings(struct ry_grading *judge, struct ry_grade *best, bool rereads_gold)
{
    const struct ry_reading gold = best->gold;
    const struct ry_reading answer = best->answer;
    const struct ry_reading *side = rereads_gold ? &gold : &answer;
    unsigned flags = side->tokens.other_readings &
                     readings_called_for(judge, rereads_gold ? &answer : &gold, rereads_gold);

    for (; flags && best->verdict.outcome != RY_EQUAL && judge->work_left > 0; flags &= flags - 1) {
        struct ry_reading other =
            ry_read_math(side->text, side->flags | (flags & -flags), judge->arena);

        judge->work_left -= WORK_PER_BYTE_READ * (int64_t)side->text.size;
        try_readings(judge, rereads_gold ? &other : &gold, rereads_gold ? &answer : &other, best);
    }
}

bool ry_read_worked_solution(struct ry_reading *gold, struct ry_arena *arena)
{
    struct ry_graded_text solution =
        ry_find_graded_text(&(struct ry_row){.response = gold->text}, false, arena);
    struct ry_extraction own = ry_extract(&solution, &(struct ry_extract_options){0}, arena);

    if (own.problem || (own.source != RY_SOURCE_BOX && own.source != RY_SOURCE_BOXES &&
                        own.source != RY_SOURCE_LAST_LINE))
        return false;
    *gold = ry_read_answer(&own, arena);
    return true;
}

static void try_gold_as_solution(struct ry_grading *judge, struct ry_grade *best)
{
    struct ry_reading gold = best->gold;

    if (ry_read_worked_solution(&gold, judge->arena))
        *best = compare_readings(judge, &gold, &best->answer);
}

/* "The answer is 3 even factors" is not the gold "3 \text{ odd factors}". */
static void try_with_words(struct ry_grading *judge, struct ry_str value, struct ry_str words,
                           struct ry_grade *best)
{
    const char *text =
        ry_arena_format(judge->arena, "%.*s\\text{ %.*s}", RY_STR_ARG(value), RY_STR_ARG(words));
    struct ry_reading answer = ry_read_math(ry_str_of(text), 0, judge->arena);

    if (answer.tree)
        *best = compare_readings(judge, &best->gold, &answer);
}

/* "\boxed{5} million" is 5 only where the question speaks of millions. */
static void apply_scale(struct ry_grading *judge, const struct ry_extraction *extraction,
                        struct ry_grade *best)
{
    struct ry_str scale = ry_scale_after(extraction);

    if (scale.size &&
        (best->verdict.outcome != RY_EQUAL ||
         (!judge->is_lenient && ry_str_search(judge->prompt, 0, scale) == RY_NOT_FOUND)))
        try_with_words(judge, extraction->text, scale, best);
}

/* The gold "10 N" is read as a product, and has the text of "\boxed{10} N". */
static void try_with_unit(struct ry_grading *judge, const struct ry_extraction *extraction,
                          struct ry_grade *best)
{
    struct ry_str unit = ry_unit_after(extraction, true);
    struct ry_grade other = *best;

    if (unit.size)
        try_with_words(judge, extraction->text, unit, &other);
    if (other.verdict.outcome == RY_EQUAL)
        *best = other;
}

static bool is_rate(const struct ry_node *quantity)
{
    for (size_t i = 0; i < quantity->count; i++)
        if (quantity->items[i]->kind == RY_NODE_UNIT && quantity->items[i]->detail < 0)
            return true;
    return false;
}

static void check_words_beside(struct ry_grading *judge, const struct ry_extraction *extraction,
                               struct ry_grade *best)
{
    struct ry_str words = extraction->words;

    if (!words.size && best->answer.tree && best->answer.tree->kind != RY_NODE_QUANTITY)
        words = ry_unit_after(extraction, is_rate(best->gold.tree));
    if (words.size)
        try_with_words(judge, extraction->text, words, best);
    if (best->gold.tree->kind == RY_NODE_QUANTITY && ry_says_opposite(extraction, best->gold.text))
        best->verdict =
            (struct ry_verdict){RY_DIFFERENT, "a word beside the answer contradicts the gold"};
}

static void check_whole_option(struct ry_grading *judge, const struct ry_extraction *extraction,
                               struct ry_grade *best)
{
    struct ry_str text = ry_whole_option(extraction, judge->arena);
    struct ry_reading option = ry_read_math(text, 0, judge->arena);

    if (option.tree && option.tree->kind == RY_NODE_CHOICE)
        *best = compare_readings(judge, &best->gold, &option);
}

/* The value has matched, and what stands around it may still say something else. */
static void check_surroundings(struct ry_grading *judge, const struct ry_extraction *extraction,
                               struct ry_grade *best)
{
    const struct ry_node *gold = best->gold.tree;
    const struct ry_node *answer = best->answer.tree;

    /* An evaluation asks only for the result, and not for sound working. */
    struct ry_str text = judge->is_lenient ? RY_STR("") : ry_whole_chain(extraction, judge->arena);
    const struct ry_node *chain = text.size ? ry_read_math(text, 0, judge->arena).tree : NULL;

    if (chain && !ry_chain_holds(chain, &judge->work_left, judge->arena) &&
        ry_links_are_exact(extraction, judge->prompt))
        best->verdict =
            (struct ry_verdict){RY_DIFFERENT, "a link of the chain around the box is false"};
    else if (gold->kind == RY_NODE_CHOICE && gold->count && answer &&
             !(answer->kind == RY_NODE_CHOICE && answer->count))
        check_whole_option(judge, extraction, best);
    else if (gold->traits & (RY_HAS_WORDS | RY_HAS_UNIT))
        check_words_beside(judge, extraction, best);
}

struct ry_grade ry_grading(struct ry_grading *judge, const struct ry_reading *gold,
                           const struct ry_extraction *extraction, const struct ry_reading *answer)
{
    struct ry_grade best = compare_readings(judge, gold, answer);

    apply_scale(judge, extraction, &best);
    if (best.verdict.outcome == RY_EQUAL && gold->tree && best.answer.tree == answer->tree) {
        check_surroundings(judge, extraction, &best);
        if (best.verdict.outcome != RY_EQUAL)
            return best;
    }
    if (best.verdict.outcome != RY_EQUAL && gold->tree && (gold->tree->traits & RY_HAS_VARIABLE))
        try_with_unit(judge, extraction, &best);
    if (best.verdict.outcome != RY_EQUAL && !gold->tree)
        try_gold_as_solution(judge, &best);
    if (best.verdict.outcome != RY_EQUAL && extraction->list.size) {
        struct ry_reading list = read_boxes_as_list(judge, extraction);

        try_readings(judge, &best.gold, &list, &best);
    }
    if (best.verdict.outcome != RY_EQUAL)
        try_other_readings(judge, &best, false);
    if (best.verdict.outcome != RY_EQUAL)
        try_other_readings(judge, &best, true);
    if (best.verdict.outcome == RY_EQUAL && judge->options.require_evaluated && best.gold.tree &&
        best.answer.tree &&
        ry_restates_prompt(judge->prompt, best.gold.tree, best.answer.tree, judge->arena))
        best.verdict = (struct ry_verdict){RY_DIFFERENT, "the answer restates the question"};
    return best;
}
