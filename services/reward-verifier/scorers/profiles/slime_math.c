/* slime's math and deepscaler, which share the grader of the PRM800K data set. Two answers match
 * if either of two clean-ups makes them the same text, or if SymPy finds them equal. */
#include "common/base/take.h"
#include "common/base/values.h"
#include "reward-verifier/scorers/profiles/math_cleanup.h"
#include "reward-verifier/scorers/profiles/slime.h"
#include "reward-verifier/scorers/profiles/slime_normal.h"
#include "reward-verifier/scorers/profiles/sympy_zero.h"
#include "reward-verifier/scorers/text/python_text.h"

#include <stdlib.h>
#include <unictype.h>

enum { MOST_LETTERS = 2, LONGEST_EXPRESSION = 4096 };

#define BRACKETS "()[]"
#define RESPONSE_MARK "###Response"

static struct ry_str cleaned(struct ry_str text, struct ry_arena *arena)
{
    text = ry_py_strip(ry_slime_unwrapped(ry_py_strip(text)));
    struct ry_str clean = ry_math_cleanup(text, "\\%", arena);

    return clean.data ? clean : text;
}

static bool is_denominator(struct ry_str text)
{
    size_t end = ry_str_skip(text, 0, ry_is_digit);

    return ry_str_skip_any(text, 0, "0") < end && ry_py_next(text, end) == text.size;
}

/* Two integers and a slash. Each integer may have any one character after it. */
static bool is_fraction(struct ry_str text)
{
    size_t start = ry_str_at(text, 0) == '-';
    size_t end = ry_str_skip(text, start, ry_is_digit);
    size_t slash = ry_str_at(text, end) == '/' ? end : ry_py_next(text, end);

    return end > start && ry_str_at(text, slash) == '/' &&
           is_denominator(ry_str_from(text, slash + 1));
}

static bool has_few_letters(struct ry_str text, struct ry_arena *arena)
{
    uint32_t seen[MOST_LETTERS] = {0};

    text = ry_py_replace(ry_py_replace(text, "sqrt", "", arena), "frac", "", arena);
    for (size_t at = 0; at < text.size;) {
        uint32_t code;
        size_t place = 0;

        at += ry_utf8_decode(text, at, &code);
        if (!uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L))
            continue;
        while (place < MOST_LETTERS && seen[place] && seen[place] != code)
            place++;
        if (place == MOST_LETTERS)
            return false;
        seen[place] = code;
    }
    return true;
}

/* slime fears that SymPy would hang on these. */
static bool has_large_power(struct ry_str text)
{
    for (size_t at = 0; (at = ry_str_find(text, at, "^")) != RY_NOT_FOUND;) {
        char first = ry_str_at(text, ++at);
        char second = ry_str_at(text, at + 1);

        if (first == '(' || (ry_is_digit(first) && (ry_is_digit(second) || second == '^')))
            return true;
    }
    return false;
}

static struct ry_verdict compare_items(struct ry_str gold, struct ry_str answer, int64_t *work_left,
                                       struct ry_arena *arena)
{
    static const char *const reasons[] = {[RY_DIFFERENT] = "a different text, and no equal value",
                                          [RY_UNSETTLED] = "too costly to evaluate",
                                          [RY_EQUAL] = "an equal value"};

    if (is_fraction(gold) && is_fraction(answer))
        return ry_str_equal(gold, answer)
                   ? (struct ry_verdict){RY_EQUAL, reasons[RY_EQUAL]}
                   : (struct ry_verdict){RY_DIFFERENT, "fractions match only as text"};
    if (ry_slime_is_integer(gold, arena) != ry_slime_is_integer(answer, arena))
        return (struct ry_verdict){RY_DIFFERENT, "an integer matches only an integer"};
    struct ry_buffer written = {0};

    ry_buffer_append_char(&written, '(');
    ry_buffer_append(&written, gold);
    ry_buffer_append(&written, RY_STR(")-("));
    ry_buffer_append(&written, answer);
    ry_buffer_append_char(&written, ')');
    struct ry_str difference = ry_arena_take(arena, &written);

    if (!has_few_letters(difference, arena) || has_large_power(difference))
        return (struct ry_verdict){
            RY_DIFFERENT,
            "a different text, with too many letters or too large a power to evaluate"};
    enum ry_outcome outcome = difference.size > LONGEST_EXPRESSION
                                  ? RY_UNSETTLED
                                  : ry_sympy_is_zero(difference, work_left);

    return (struct ry_verdict){outcome, reasons[outcome]};
}

/* One item, or those between the commas of a tuple or an interval. */
struct items {
    struct ry_str rest;
    size_t count;
    bool is_tuple;
};

static struct items items_of(struct ry_str text, struct ry_arena *arena)
{
    text = ry_slime_ungrouped(text, arena);
    struct ry_str inside = ry_str_slice(text, 1, text.size - 1);
    bool is_tuple = inside.size && ry_is_one_of(text.data[0], BRACKETS) &&
                    ry_is_one_of(text.data[text.size - 1], BRACKETS);

    for (size_t i = 0; is_tuple && i < inside.size; i++)
        is_tuple = !ry_is_one_of(inside.data[i], BRACKETS);
    return is_tuple ? (struct items){inside, ry_str_count(inside, ",") + 1, true}
                    : (struct items){text, text.size > 0, false};
}

static struct ry_str take_item(struct items *items)
{
    return items->is_tuple ? ry_py_strip(ry_take_until(&items->rest, ",")) : items->rest;
}

static struct ry_verdict compare(struct ry_str gold, struct ry_str answer, struct ry_arena *arena,
                                 struct ry_buffer *explanation)
{
    struct ry_verdict verdict = {RY_EQUAL, "the same text"};
    int64_t work_left = RY_WORK_BUDGET;

    if (ry_str_equal(cleaned(gold, arena), cleaned(answer, arena)))
        return verdict;
    gold = ry_slime_normal(gold, arena);
    answer = ry_slime_normal(answer, arena);
    if (explanation) {
        ry_explain(explanation, "answer read", ry_str_clip(answer, RY_LONGEST_REPORTED_ANSWER));
        ry_explain(explanation, "gold read", gold);
    }
    if (ry_str_equal(gold, answer))
        return verdict;
    struct items golds = items_of(gold, arena);
    struct items answers = items_of(answer, arena);

    if (golds.count != answers.count)
        return (struct ry_verdict){RY_DIFFERENT, "a different number of items"};
    if (golds.count > 1 && (gold.data[0] != answer.data[0] ||
                            gold.data[gold.size - 1] != answer.data[answer.size - 1]))
        return (struct ry_verdict){RY_DIFFERENT, "different brackets"};
    for (size_t i = 0; i < golds.count && verdict.outcome == RY_EQUAL; i++)
        verdict = compare_items(take_item(&golds), take_item(&answers), &work_left, arena);
    return verdict;
}

/* `never_paid` is the reason if slime takes the gold for none, and else NULL. */
static struct ry_result grade(struct ry_str text, struct ry_str gold, const char *never_paid,
                              struct ry_arena *arena, struct ry_buffer *explanation)
{
    static const enum ry_status statuses[] = {
        [RY_DIFFERENT] = RY_INCORRECT, [RY_UNSETTLED] = RY_UNDECIDED, [RY_EQUAL] = RY_CORRECT};
    struct ry_str box = ry_slime_last_box(text);

    if (!box.data)
        return ry_result_no_answer("no \\boxed, or the last one has no braces that close");
    if (box.size > RY_LARGEST_BOX)
        return (struct ry_result){.status = RY_UNDECIDED, .reason = "the box holds over 1 MiB"};
    if (ry_str_find(gold, 0, "\\boxed") != RY_NOT_FOUND && !(gold = ry_slime_last_box(gold)).data)
        never_paid = "the gold's last \\boxed has no braces that close";
    struct ry_verdict verdict = never_paid ? (struct ry_verdict){RY_DIFFERENT, never_paid}
                                           : compare(gold, box, arena, explanation);

    return (struct ry_result){.status = statuses[verdict.outcome],
                              .reward = verdict.outcome == RY_EQUAL,
                              .extracted = box,
                              .reason = verdict.reason};
}

static struct ry_result score_math(void *state, const struct ry_row *row, struct ry_arena *arena,
                                   struct ry_buffer *explanation)
{
    const char *problem = ry_one_gold_problem(row);
    double number;

    if (problem)
        return ry_result_error(problem);
    bool is_false =
        row->gold_is_number && (ry_str_is(row->golds[0], "false") ||
                                (ry_str_read_number(row->golds[0], &number) && number == 0));

    return grade(
        ry_slime_response(state, row), row->golds[0],
        is_false ? "slime takes a gold that is false or the number 0 for none; write it as a text"
                 : NULL,
        arena, explanation);
}

static struct ry_result score_deepscaler(void *state, const struct ry_row *row,
                                         struct ry_arena *arena, struct ry_buffer *explanation)
{
    const char *problem = ry_one_gold_problem(row);
    struct ry_str response = ry_slime_response(state, row);
    struct ry_str solution = ry_slime_after_thinking(response);

    if (problem)
        return ry_result_error(problem);
    if (!solution.data && ry_str_find(response, 0, RESPONSE_MARK) != RY_NOT_FOUND) {
        ry_take_until(&response, RESPONSE_MARK);
        solution = ry_take_until(&response, RESPONSE_MARK);
    }
    if (!solution.data)
        return ry_result_no_answer("no </think>, and no " RESPONSE_MARK);
    return grade(solution, row->golds[0], NULL, arena, explanation);
}

static void close_state(void *state)
{
    (void)state;
    ry_compare_release_thread();
}

const struct ry_scorer ry_slime_math_scorer = {
    .name = "slime-math",
    .version = RY_SLIME_VERSION,
    .summary = "slime's math: the last box, cleaned up, as text or by value",
    .state_size = sizeof(bool),
    .options = ry_slime_options,
    .score = score_math,
    .close = close_state,
};

const struct ry_scorer ry_slime_deepscaler_scorer = {
    .name = "slime-deepscaler",
    .version = RY_SLIME_VERSION,
    .summary = "slime's deepscaler: as slime-math, but only after </think>",
    .state_size = sizeof(bool),
    .options = ry_slime_options,
    .score = score_deepscaler,
    .close = close_state,
};
