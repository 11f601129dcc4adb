#include "reward-verifier/scorer.h"

#include "reward-verifier/math/math_scorer.h"

enum { LONGEST_QUOTED_NAME = 64 };

const struct ry_scorer *const ry_scorers[] = {&ry_math_scorer, &ry_math_lenient_scorer};
const size_t ry_scorer_count = RY_COUNT(ry_scorers);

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

bool ry_scorer_find(struct ry_str name, size_t *index, struct ry_error *error)
{
    struct ry_buffer known = {0};

    for (*index = 0; *index < ry_scorer_count; ++*index)
        if (ry_str_equal_nocase(ry_str_trim(name), ry_str_of(ry_scorers[*index]->name)))
            return true;
    for (size_t i = 0; i < ry_scorer_count; i++)
        ry_buffer_format(&known, "%s%s", i ? ", " : "", ry_scorers[i]->name);
    return fail_unknown("scorer", name, &known, error);
}

static bool knows_option(struct ry_str key, struct ry_error *error)
{
    struct ry_buffer known = {0};

    for (size_t i = 0; i < ry_scorer_count; i++) {
        if (i && ry_scorers[i]->options == ry_scorers[i - 1]->options)
            continue;
        for (const struct ry_option_help *option = ry_scorers[i]->options; option->form; option++) {
            if (ry_str_equal(ry_option_key(option->form), key)) {
                ry_buffer_free(&known);
                return true;
            }
            ry_buffer_format(&known, "%s%s", known.size ? ", " : "", option->form);
        }
    }
    return fail_unknown("option", key, &known, error);
}

bool ry_scorers_know_options(const struct ry_options *options, struct ry_error *error)
{
    for (size_t i = 0; i < options->count; i++)
        if (!knows_option(ry_option_key(options->items[i]), error))
            return false;
    return true;
}

void ry_explain(struct ry_buffer *explanation, const char *label, struct ry_str text)
{
    ry_buffer_format(explanation, "%-13s", label);
    ry_buffer_append_printable(explanation, text);
    ry_buffer_append_char(explanation, '\n');
}
