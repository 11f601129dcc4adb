#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/math/gold_cache.h"
#include "reward-verifier/scorers/math/grade.h"
#include "reward-verifier/scorers/math/tree/describe.h"
#include "reward-verifier/scorers/scorers.h"

struct math_state {
    struct ry_extract_options extract;
    struct ry_compare_options compare;
    struct ry_gold_cache golds;
    bool require_think_end;
    bool allows_unevaluated;
    double places;
};

#define AT(member) offsetof(struct math_state, member)

static const struct ry_option options[] = {
    {"rel_tol", "X", RY_OPTION_NUMBER, AT(compare.relative_tolerance),
     .help = "accept a number within this share of the gold", .fallback = "0", .bound = 1},
    {"round", "N", RY_OPTION_WHOLE, AT(places),
     .help = "accept a decimal if both sides round to the same N places", .bound = 100},
    {"allow_unevaluated", NULL, RY_OPTION_SWITCH, AT(allows_unevaluated),
     .help = "accept work left undone, such as 17*23 for 391, and a copied question"},
    {"require_simplified", NULL, RY_OPTION_SWITCH, AT(compare.require_simplified),
     .help = "refuse an answer that is less simplified than the gold, such as 6/14"},
    {"require_box", NULL, RY_OPTION_SWITCH, AT(extract.require_box),
     .help = "count only \\boxed and \\fbox"},
    RY_THINK_END_OPTION(struct math_state),
    {0},
};

static bool open_math(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                      struct ry_error *error)
{
    struct math_state *math = state;

    (void)error;
    math->extract.is_lenient = scorer == &ry_math_lenient_scorer;
    if (!ry_option_text(&set->options, "allow_unevaluated"))
        math->allows_unevaluated = math->extract.is_lenient;
    math->compare.require_evaluated = !math->allows_unevaluated;
    math->compare.rounds = !isnan(math->places);
    math->compare.places = math->compare.rounds ? (int)math->places : -1;
    return true;
}

static void close_math(void *opaque)
{
    struct math_state *state = opaque;

    ry_gold_cache_free(&state->golds);
    ry_compare_release_thread();
}

static void explain_reading(struct ry_buffer *out, const char *side,
                            const struct ry_reading *reading, struct ry_arena *arena)
{
    struct ry_buffer line = {0};

    if (reading->tree) {
        ry_buffer_format(&line, "%s: ", ry_describe_sort(reading->tree));
        ry_describe(&line, reading->tree);
    } else {
        ry_buffer_append(&line, RY_STR("text: "));
        ry_buffer_append(&line, ry_normal_text(&reading->tokens, arena));
        ry_buffer_format(&line, "  (not parsed: %s", reading->failure.problem);
        if (reading->failure.token < reading->tokens.count)
            ry_buffer_format(&line, " at \"%.*s\"",
                             RY_STR_ARG(reading->tokens.items[reading->failure.token].text));
        ry_buffer_append_char(&line, ')');
    }
    ry_explain(out, side, ry_buffer_text(&line));
    ry_buffer_free(&line);
}

static bool is_blank(const struct ry_reading *reading)
{
    return reading->tokens.count == 0 && !reading->failure.is_limit;
}

static bool is_missing(const struct ry_reading *gold)
{
    if (gold->tree && gold->tree->kind == RY_NODE_NUMBER)
        return false;
    return is_blank(gold) || ry_gold_is_missing(gold->text);
}

/* A row without a usable gold is an error whatever the response says. */
static const char *gold_problem(struct math_state *state, const struct ry_row *row)
{
    const char *problem = ry_gold_problem(row);

    if (problem)
        return problem;
    for (size_t i = 0; i < row->gold_count; i++) {
        const struct ry_reading *gold = ry_gold_cache_read(&state->golds, row->golds[i]);

        if (!gold)
            return "out of memory";
        if (!is_missing(gold))
            return NULL;
    }
    return RY_MISSING_GOLD;
}

static struct ry_str bare(struct ry_str text)
{
    text = ry_str_trim(text);
    if (ry_str_has_at(text, 0, "\\text{") && ry_str_find(text, 0, "}") == text.size - 1)
        text = ry_str_trim(ry_str_slice(text, strlen("\\text{"), text.size - 1));
    return ry_str_slice(text, 0, text.size - ry_str_ends_with(text, "."));
}

/* Only a word's first letter may differ in case: X is not x, nor is MW mW. */
static bool is_same_text(struct ry_str a, struct ry_str b)
{
    size_t i = 0;
    size_t j = 0;

    while (i < a.size && j < b.size) {
        if (ry_is_space(a.data[i]) && ry_is_space(b.data[j])) {
            i = ry_str_skip(a, i, ry_is_space);
            j = ry_str_skip(b, j, ry_is_space);
            continue;
        }
        bool starts_word = (i == 0 || a.data[i - 1] == ' ') && ry_is_lower(ry_str_at(a, i + 1));

        if (a.data[i] != b.data[j] &&
            !(starts_word && ry_to_lower(a.data[i]) == ry_to_lower(b.data[j])))
            return false;
        i++;
        j++;
    }
    return i == a.size && j == b.size;
}

/* Whether the text is one of the row's golds, but for white space, a last period, a \text around
 * the gold, and the case of words. Such an answer needs no reading as mathematics. */
static bool states_a_gold(const struct ry_row *row, struct ry_str stated)
{
    stated = bare(stated);
    for (size_t i = 0; stated.size && i < row->gold_count; i++)
        if (is_same_text(bare(row->golds[i]), stated))
            return true;
    return false;
}

static struct ry_result judge_golds(struct math_state *state, const struct ry_row *row,
                                    const struct ry_extraction *extraction, struct ry_arena *arena,
                                    struct ry_buffer *explanation)
{
    static const enum ry_status status_of[] = {
        [RY_DIFFERENT] = RY_INCORRECT, [RY_UNSETTLED] = RY_UNDECIDED, [RY_EQUAL] = RY_CORRECT};
    struct ry_grading judge = {state->compare, state->extract.is_lenient, RY_WORK_BUDGET, arena,
                               row->prompt};
    struct ry_reading answer = ry_read_answer(extraction, arena);
    struct ry_verdict best = {RY_DIFFERENT, NULL};

    if (is_blank(&answer))
        return (struct ry_result){.status = RY_NO_ANSWER, .reason = "the answer is empty"};
    for (size_t i = 0; i < row->gold_count && best.outcome != RY_EQUAL; i++) {
        const struct ry_reading *gold = ry_gold_cache_read(&state->golds, row->golds[i]);

        if (!gold)
            return ry_result_error("out of memory");
        if (is_missing(gold))
            continue;
        struct ry_grade judgement = ry_grading(&judge, gold, extraction, &answer);

        if (!best.reason || judgement.verdict.outcome > best.outcome)
            best = judgement.verdict;
        if (explanation) {
            explain_reading(explanation, "answer read", &judgement.answer, arena);
            explain_reading(explanation, "gold read", &judgement.gold, arena);
        }
    }
    return (struct ry_result){.status = status_of[best.outcome],
                              .reward = best.outcome == RY_EQUAL,
                              .extracted = extraction->text,
                              .reason = best.reason};
}

static struct ry_result score_math(void *opaque, const struct ry_row *row, struct ry_arena *arena,
                                   struct ry_buffer *explanation)
{
    struct math_state *state = opaque;

    if (row->gold_count)
        ry_gold_cache_expect(&state->golds, row->golds[0]);
    struct ry_graded_text reply = ry_find_graded_text(row, state->require_think_end, arena);
    struct ry_extraction extraction = ry_extract(&reply, &state->extract, arena);
    const char *problem = gold_problem(state, row);

    if (problem)
        return ry_result_error(problem);
    if (extraction.stated.size && !ry_str_equal(extraction.stated, extraction.text) &&
        states_a_gold(row, extraction.stated))
        return ry_result_of_match(true, extraction.stated);
    if (extraction.problem) {
        const struct ry_reading *gold =
            explanation ? ry_gold_cache_read(&state->golds, row->golds[0]) : NULL;

        if (gold)
            explain_reading(explanation, "gold read", gold, arena);
        return (struct ry_result){.status = RY_NO_ANSWER, .reason = extraction.problem};
    }
    if (explanation) {
        ry_explain(explanation, "extracted",
                   ry_str_clip(extraction.text, RY_LONGEST_REPORTED_ANSWER));
        ry_explain(explanation, "found in", ry_str_of(ry_source_name(extraction.source)));
    }
    return judge_golds(state, row, &extraction, arena, explanation);
}

const struct ry_scorer ry_math_scorer = {
    .name = "math",
    .summary = "for training: the answer that the response commits to",
    .state_size = sizeof(struct math_state),
    .options = options,
    .open = open_math,
    .score = score_math,
    .close = close_math,
};

const struct ry_scorer ry_math_lenient_scorer = {
    .name = "math-lenient",
    .summary = "for evaluation: as math, or else the last formula or number",
    .state_size = sizeof(struct math_state),
    .options = options,
    .open = open_math,
    .score = score_math,
    .close = close_math,
};
