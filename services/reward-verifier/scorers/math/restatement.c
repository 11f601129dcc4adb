/* A copy is easily disguised: √242 + 0, 242^(1/2). So forms are not tested for being the same. Each
 * is taken as the set of its subexpressions, and the answer is a copy if it has a larger share of
 * those that only the question's formula has than of those that only the gold has. */
#include "reward-verifier/scorers/math/restatement.h"

#include "reward-verifier/core/prompt_text.h"
#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/compare/compare.h"
#include "reward-verifier/scorers/math/extract/pieces.h"
#include "reward-verifier/scorers/math/reading.h"
#include "reward-verifier/scorers/math/tree/form.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

#include <stdlib.h>

/* The sorted form hashes of a tree's subexpressions. */
struct parts {
    uint64_t *hashes;
    size_t count;
};

struct search {
    const struct ry_node *answer;
    struct parts answer_parts;
    struct parts gold_parts;
    int64_t work_left;
    struct ry_arena scratch; /* Reset after each formula. */
};

static int by_value(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

/* Signs, 0 and 1 come and go with the notation, so they tell nothing. */
static void add_parts(struct parts *parts, const struct ry_node *node)
{
    if (node->kind != RY_NODE_NEGATION && !ry_str_is(node->text, "0") &&
        !ry_str_is(node->text, "1"))
        parts->hashes[parts->count++] = ry_form_hash(node);
    for (size_t i = 0; i < node->count; i++)
        add_parts(parts, node->items[i]);
}

static struct parts parts_of(const struct ry_node *tree, struct ry_arena *arena)
{
    struct parts parts = {ry_arena_alloc(arena, tree->size * sizeof *parts.hashes), 0};

    if (parts.hashes) {
        add_parts(&parts, tree);
        qsort(parts.hashes, parts.count, sizeof *parts.hashes, by_value);
    }
    return parts;
}

static bool has_part(const struct parts *parts, uint64_t hash)
{
    return parts->count && bsearch(&hash, parts->hashes, parts->count, sizeof hash, by_value);
}

/* Of the parts that `own` has and `other` lacks, the share that the answer has. */
static double share_in_answer(const struct search *search, const struct parts *own,
                              const struct parts *other)
{
    size_t distinct = 0;
    size_t shared = 0;

    for (size_t i = 0; i < own->count; i++) {
        if (has_part(other, own->hashes[i]))
            continue;
        distinct++;
        shared += has_part(&search->answer_parts, own->hashes[i]);
    }
    return distinct ? (double)shared / (double)distinct : 0;
}

/* What an answer comes to, without its name, option letter or unit. */
static const struct ry_node *core_of(const struct ry_node *node)
{
    const struct ry_node *value = ry_assignment_of(node).value;

    if (value && value != node)
        return core_of(value);
    if (node->kind == RY_NODE_QUANTITY || node->kind == RY_NODE_QUALIFIED ||
        (node->kind == RY_NODE_CHOICE && node->count))
        return core_of(node->items[0]);
    return node;
}

static bool is_copy_of(struct search *search, const struct ry_node *formula)
{
    struct parts parts = parts_of(formula, &search->scratch);
    double from_formula = share_in_answer(search, &parts, &search->gold_parts);

    if (from_formula == 0 || from_formula <= share_in_answer(search, &search->gold_parts, &parts))
        return false;
    return ry_form_hash(formula) == ry_form_hash(search->answer) ||
           ry_compare(formula, search->answer, &(struct ry_compare_options){0}, &search->work_left,
                      &search->scratch)
                   .outcome == RY_EQUAL;
}

/* A lone number counts only as a whole formula: in "p = 1/2" it is given, not asked about. */
static bool has_original(struct search *search, const struct ry_node *formula, bool is_whole)
{
    if (formula->kind == RY_NODE_QUANTITY)
        return has_original(search, formula->items[0], is_whole);
    bool has_formulas = formula->kind == RY_NODE_RELATION || formula->kind == RY_NODE_LIST ||
                        formula->kind == RY_NODE_QUALIFIED;

    for (size_t i = 0; has_formulas && i < formula->count; i++)
        if (has_original(search, formula->items[i], false))
            return true;
    if (!formula->count && (formula->kind != RY_NODE_NUMBER || ry_str_is_digits(formula->text)))
        return false;
    if (ry_assignment_of(formula).value ? formula->kind == RY_NODE_RELATION
                                        : ry_node_is_scalar(search->answer))
        return false;
    return (is_whole || !ry_is_plain_real(formula)) && is_copy_of(search, formula);
}

/* Reads the formula without the "= ?" or "= \\_\\_" that a question may end in. */
static const struct ry_node *read_formula(struct ry_str text, struct ry_arena *arena)
{
    struct ry_reading reading = ry_read_math(text, 0, arena);
    size_t last_sign = reading.tree ? RY_NOT_FOUND : ry_str_find_last(text, "=");

    if (last_sign == RY_NOT_FOUND)
        return reading.tree;
    return ry_read_math(ry_str_slice(text, 0, last_sign), 0, arena).tree;
}

/* Beside a sign, a short word such as the "ab" of "ab + 5b" is a product. */
static bool is_mathematics(struct ry_piece piece, struct ry_piece before, struct ry_piece after)
{
    if (piece.kind == RY_PIECE_WORD)
        return (piece.word && piece.word->kind >= RY_TOKEN_FUNCTION &&
                piece.word->kind <= RY_TOKEN_BIG_OPERATOR) ||
               (piece.word && piece.word->kind == RY_TOKEN_LETTER) ||
               (piece.text.size <= 3 && ry_is_letter(piece.text.data[0]) &&
                (before.kind == RY_PIECE_OPERATOR || after.kind == RY_PIECE_OPERATOR));
    return piece.kind != RY_PIECE_END;
}

/* The next formula: one in delimiters, or a run of mathematics between words. Empty at the end. */
static struct ry_str next_formula(struct ry_pieces *pieces)
{
    struct ry_piece before = {.kind = RY_PIECE_END};
    struct ry_str run = RY_STR("");

    for (;;) {
        struct ry_pieces start = *pieces;
        struct ry_piece piece = ry_next_piece(pieces);
        struct ry_pieces rest = *pieces;
        bool belongs = is_mathematics(piece, before, ry_next_piece(&rest));

        if (run.size && (!belongs || piece.follows_punctuation || piece.kind == RY_PIECE_FORMULA)) {
            *pieces = start;
            return run;
        }
        if (piece.kind == RY_PIECE_END || piece.kind == RY_PIECE_FORMULA)
            return piece.text;
        if (belongs) {
            run.data = run.size ? run.data : piece.text.data;
            run.size = (size_t)(piece.text.data + piece.text.size - run.data);
        }
        before = piece;
    }
}

/* Whether the answer only differs from the gold as 2.50 does from 2.5, or is a bare count. */
static bool is_only_a_number(const struct ry_node *gold, const struct ry_node *answer)
{
    int exponent;
    const struct ry_node *digits = ry_decimal_digits(answer, &exponent);
    int gold_exponent;

    if (!digits)
        return !answer->count && answer->kind != RY_NODE_NUMBER;
    if (!exponent && !(answer->traits & (RY_HAS_PERCENT | RY_HAS_DEGREES)) &&
        ry_str_is_digits(digits->text))
        return true;
    const struct ry_node *gold_digits = ry_decimal_digits(gold, &gold_exponent);

    return gold_digits && exponent == gold_exponent &&
           (!((gold->traits ^ answer->traits) & RY_HAS_PERCENT) ||
            ry_node_same(gold_digits, digits));
}

/* A chain that has the gold's form on any side has done the work. */
static bool shows_form(const struct ry_node *answer, uint64_t form)
{
    for (size_t i = 0;
         (ry_is_equality(answer) || answer->kind == RY_NODE_LIST) && i < answer->count; i++)
        if (ry_form_hash(answer->items[i]) == form)
            return true;
    return false;
}

bool ry_restates_prompt(struct ry_str prompt, const struct ry_node *gold,
                        const struct ry_node *answer, struct ry_arena *arena)
{
    if (!prompt.size || (ry_is_option(gold) && ry_is_option(answer)))
        return false;
    const struct ry_node *whole = answer;

    gold = core_of(gold);
    answer = core_of(answer);
    if (is_only_a_number(gold, answer) || shows_form(whole, ry_form_hash(gold)) ||
        ry_form_hash(answer) == ry_form_hash(gold))
        return false;
    struct ry_str text = ry_prompt_text(prompt, arena);
    struct ry_pieces pieces = {
        .text = ry_str_from(text, text.size - ry_min(text.size, RY_LONGEST_SEARCHED_PROMPT))};
    struct search search = {
        answer, parts_of(answer, arena), parts_of(gold, arena), RY_WORK_BUDGET, {0}};
    bool is_found = false;

    for (struct ry_str formula; !is_found && (formula = next_formula(&pieces)).size;) {
        const struct ry_node *tree = read_formula(formula, &search.scratch);

        is_found = tree && has_original(&search, tree, true);
        arena->failed |= search.scratch.failed;
        ry_arena_reset(&search.scratch);
    }
    ry_arena_free(&search.scratch);
    return is_found;
}
