#include "reward-verifier/core/scorer.h"

#include "reward-verifier/scorers/code/code_scorer.h"
#include "reward-verifier/scorers/code/run_code.h"
#include "reward-verifier/scorers/combining/combining.h"
#include "reward-verifier/scorers/judge/judge_scorers.h"
#include "reward-verifier/scorers/math/math_scorer.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/text/text_scorers.h"

enum { LONGEST_QUOTED_NAME = 64 };

const struct ry_scorer *const ry_scorers[] = {
    /* Our own. */
    &ry_math_scorer,
    &ry_math_lenient_scorer,
    &ry_exact_scorer,
    &ry_regex_scorer,
    &ry_format_scorer,
    &ry_weighted_scorer,
    &ry_judge_scorer,
    &ry_judged_scorer,
    &ry_code_scorer,
    &ry_routed_scorer,

    /* Other trainers' rules. */
    &ry_verl_scorer,
    &ry_old_verl_scorer,
    &ry_verl_gsm8k_scorer,
    &ry_verl_math_scorer,
    &ry_verl_dapo_scorer,
    &ry_old_verl_dapo_scorer,
    &ry_verl_search_scorer,
    &ry_verl_code_scorer,
    &ry_slime_math_scorer,
    &ry_slime_deepscaler_scorer,
    &ry_slime_dapo_scorer,
    &ry_slime_f1_scorer,
    &ry_slime_gpqa_scorer,

    /* Not listed. */
    &ry_run_code_scorer,
};
const size_t ry_scorer_count = RY_COUNT(ry_scorers);

const struct ry_option_help ry_general_options[] = {
    {"on_error=lowest", "give an error row the scorer's lowest reward, not null"},
    {"require_think_end", "the template opens the thinking, so a response must close it"},
    {"only_failed_calls", "on_error=lowest covers only failed calls of reward functions"},
    {"strip_prompt", "the response starts with the row's prompt; grade the rest"},
    {RY_ALLOW_UNUSED_OPTIONS, "do not refuse an option that no scorer in use reads"},
    {"lowest=REWARD", "a Python reward function's lowest reward, for on_error=lowest"},
    {NULL, NULL},
};

static bool fail_unknown(const char *what, struct ry_str name, struct ry_buffer *known,
                         struct ry_error *error)
{
    struct ry_buffer shown = {0};

    ry_buffer_append_printable(&shown, ry_str_clip(name, LONGEST_QUOTED_NAME));
    ry_fail(error, "unknown %s \"%.*s\"; there are %.*s", what, RY_STR_ARG(ry_buffer_text(&shown)),
            RY_STR_ARG(ry_buffer_text(known)));
    ry_buffer_free(&shown);
    ry_buffer_free(known);
    return false;
}

static bool is_called(const struct ry_scorer *scorer, struct ry_str name)
{
    size_t at_sign = ry_str_find(name, 0, "@");

    return ry_str_equal_nocase(ry_str_slice(name, 0, at_sign), ry_str_of(scorer->name)) &&
           (at_sign == RY_NOT_FOUND ||
            (scorer->version && ry_str_is(ry_str_from(name, at_sign + 1), scorer->version)));
}

void ry_scorer_write_name(struct ry_buffer *out, size_t index)
{
    const struct ry_scorer *scorer = ry_scorers[index];

    ry_buffer_append(out, ry_str_of(scorer->name));
    if (index && strcmp(ry_scorers[index - 1]->name, scorer->name) == 0)
        ry_buffer_format(out, "@%s", scorer->version);
}

const struct ry_scorer *ry_scorer_at(const struct ry_facilities *facilities, size_t index)
{
    if (index < ry_scorer_count)
        return ry_scorers[index];
    index -= ry_scorer_count;
    return facilities && index < facilities->scorer_count ? &facilities->scorers[index] : NULL;
}

bool ry_scorer_find(const struct ry_facilities *facilities, struct ry_str name, size_t *index,
                    struct ry_error *error)
{
    struct ry_buffer known = {0};
    const struct ry_scorer *scorer;

    for (*index = 0; (scorer = ry_scorer_at(facilities, *index)); ++*index)
        if (is_called(scorer, ry_str_trim(name)))
            return true;
    for (size_t i = 0; (scorer = ry_scorer_at(facilities, i)); i++) {
        if (i < ry_scorer_count && !scorer->summary)
            continue;
        ry_buffer_append(&known, i ? RY_STR(", ") : RY_STR(""));
        if (i < ry_scorer_count)
            ry_scorer_write_name(&known, i);
        else
            ry_buffer_append(&known, ry_str_of(scorer->name));
    }
    return fail_unknown("scorer", name, &known, error);
}

/* Those of each scorer, and then the general ones. NULL where the scorer before has the same. */
static const struct ry_option_help *options_at(size_t index)
{
    const struct ry_option_help *options =
        index < ry_scorer_count ? ry_scorers[index]->options : ry_general_options;

    return index && options == ry_scorers[index - 1]->options ? NULL : options;
}

bool ry_scorers_have_option(struct ry_str key)
{
    for (size_t i = 0; i <= ry_scorer_count; i++)
        for (const struct ry_option_help *option = options_at(i); option && option->form; option++)
            if (ry_str_equal(ry_option_key(option->form), key))
                return true;
    return false;
}

static bool fail_unknown_option(struct ry_str key, struct ry_error *error)
{
    struct ry_buffer known = {0};

    for (size_t i = 0; i <= ry_scorer_count; i++)
        for (const struct ry_option_help *option = options_at(i); option && option->form; option++)
            ry_buffer_format(&known, "%s%s", known.size ? ", " : "", option->form);
    return fail_unknown("option", key, &known, error);
}

bool ry_scorers_know_options(const struct ry_options *options, struct ry_error *error)
{
    for (size_t i = 0; i < options->count; i++)
        if (!ry_scorers_have_option(ry_option_key(options->items[i])))
            return fail_unknown_option(ry_option_key(options->items[i]), error);
    return true;
}

const char *ry_gold_problem(const struct ry_row *row)
{
    if (row->gold_is_object)
        return "the gold answer is an object; this scorer needs text or a number";
    if (row->gold_count > RY_MOST_GOLDS)
        return "more than 256 acceptable answers";
    for (size_t i = 0; i < row->gold_count; i++)
        if (row->golds[i].size > RY_LARGEST_GOLD)
            return "the gold answer is longer than the limit of 32 KiB";
    return NULL;
}

struct ry_result ry_result_of_match(bool matches, struct ry_str answer)
{
    return (struct ry_result){.status = matches ? RY_CORRECT : RY_INCORRECT,
                              .reward = matches,
                              .extracted = answer.data ? answer : RY_STR(""),
                              .reason = matches ? "the same text" : "a different text"};
}

void ry_explain(struct ry_buffer *explanation, const char *label, struct ry_str text)
{
    ry_buffer_format(explanation, "%-13s", label);
    ry_buffer_append_printable(explanation, text);
    ry_buffer_append_char(explanation, '\n');
}
