#include "reward-verifier/scorers/math/math_scorer.h"

#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/math/gold_cache.h"
#include "reward-verifier/scorers/math/grade.h"
#include "reward-verifier/scorers/math/stated_text.h"
#include "reward-verifier/scorers/math/tree/describe.h"

#include <stdlib.h>

enum { MOST_PLACES = 100 };

struct math_state {
    struct ry_extract_options extract;
    struct ry_compare_options compare;
    struct ry_gold_cache golds;
    bool require_think_end;
};

static const struct ry_option_help math_options[] = {
    {"rel_tol=X", "accept a number within this share of the gold (default 0)"},
    {"round=N", "accept a decimal if both sides round to the same N places"},
    {"allow_unevaluated", "accept work left undone, such as 17*23 for 391, and a copied question"},
    {"require_simplified", "refuse an answer that is less simplified than the gold, such as 6/14"},
    {"require_box", "count only \\boxed and \\fbox"},
    {NULL, NULL},
};

static bool read_rounding(const struct ry_options *options, struct ry_compare_options *compare,
                          struct ry_error *error)
{
    double places = -1;

    if (!ry_option_number(options, "round", 0, MOST_PLACES, &places, error))
        return false;
    compare->rounds = places >= 0;
    compare->places = (int)places;
    return compare->places == places || ry_fail(error, "the option round must be a whole number");
}

static void *open_math(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                       struct ry_error *error)
{
    const struct ry_options *options = &set->options;
    struct math_state *state = ry_allocate(sizeof *state, error);

    if (!state)
        return NULL;
    state->extract.is_lenient = scorer == &ry_math_lenient_scorer;
    bool allows_unevaluated = state->extract.is_lenient;

    if (ry_option_flag(options, "allow_unevaluated", &allows_unevaluated, error) &&
        ry_option_number(options, "rel_tol", 0, 1, &state->compare.relative_tolerance, error) &&
        read_rounding(options, &state->compare, error) &&
        ry_option_flag(options, "require_simplified", &state->compare.require_simplified, error) &&
        ry_option_flag(options, "require_box", &state->extract.require_box, error) &&
        ry_option_flag(options, "require_think_end", &state->require_think_end, error)) {
        state->compare.require_evaluated = !allows_unevaluated;
        return state;
    }
    free(state);
    return NULL;
}

static void close_math(void *opaque)
{
    struct math_state *state = opaque;

    ry_gold_cache_free(&state->golds);
    free(state);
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
        ry_states_a_gold(row, extraction.stated))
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
    .options = math_options,
    .open = open_math,
    .score = score_math,
    .close = close_math,
};

const struct ry_scorer ry_math_lenient_scorer = {
    .name = "math-lenient",
    .summary = "for evaluation: as math, or else the last formula or number",
    .options = math_options,
    .open = open_math,
    .score = score_math,
    .close = close_math,
};
