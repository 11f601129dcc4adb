#include "reward-verifier/core/scorer.h"

#include "reward-verifier/core/scorer_set.h"

enum { LONGEST_QUOTED_NAME = 64, OTHER_OPTION_TABLES = 2 };

#define AT(member) offsetof(struct ry_general_options, member)

const struct ry_option ry_general_option_table[] = {
    {"on_error", "none|lowest", RY_OPTION_CHOICE, AT(on_error),
     .help = "an error row's reward: null, or the scorer's lowest", .fallback = "none"},
    {"only_failed_calls", NULL, RY_OPTION_SWITCH, AT(covers_only_failed_calls),
     .help = "on_error=lowest covers only failed calls of reward functions"},
    {"strip_prompt", NULL, RY_OPTION_SWITCH, AT(strips_prompt),
     .help = "the response starts with the row's prompt; grade the rest"},
    {RY_ALLOW_UNUSED_OPTIONS, NULL, RY_OPTION_SWITCH, AT(allows_unused_options),
     .help = "do not refuse an option that no scorer in use reads"},
    {0},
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

static const struct ry_option *option_table_at(size_t index)
{
    if (index < ry_scorer_count)
        return ry_scorers[index]->options;
    return index == ry_scorer_count ? ry_reward_function_options : ry_general_option_table;
}

/* The index of the first table with that key, or RY_NOT_FOUND. */
static size_t find_option_table(struct ry_str key)
{
    for (size_t i = 0; i < ry_scorer_count + OTHER_OPTION_TABLES; i++)
        if (ry_option_find(option_table_at(i), key))
            return i;
    return RY_NOT_FOUND;
}

bool ry_scorers_have_option(struct ry_str key)
{
    return find_option_table(key) != RY_NOT_FOUND;
}

void ry_scorers_write_options(struct ry_buffer *out, const struct ry_scorer_set *set)
{
    for (size_t i = 0; i < ry_scorer_count + OTHER_OPTION_TABLES; i++)
        for (const struct ry_option *row = option_table_at(i); row && row->key; row++)
            if ((!set || ry_scorer_set_has_option(set, ry_str_of(row->key))) &&
                find_option_table(ry_str_of(row->key)) == i)
                ry_buffer_format(out, "%s%s", out->size ? ", " : "", ry_option_form(row).text);
}

bool ry_scorers_know_options(const struct ry_options *options, struct ry_error *error)
{
    struct ry_buffer known = {0};

    for (size_t i = 0; i < options->count; i++) {
        if (!ry_scorers_have_option(ry_option_key(options->items[i]))) {
            ry_scorers_write_options(&known, NULL);
            return fail_unknown("option", ry_option_key(options->items[i]), &known, error);
        }
    }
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
