#include "reward-verifier/marks.h"
#include "reward-verifier/scorer_set.h"
#include "reward-verifier/text/python_text.h"
#include "reward-verifier/text/text_scorers.h"

#include <stdlib.h>

/* Why what follows the thinking is not in form; static. NULL if it is. */
typedef const char *answer_check(struct ry_str text);

struct format {
    bool is_think_in_prompt;
    answer_check *check_answer;
};

static const char *check_tags(struct ry_str text)
{
    if (ry_str_count(text, "<answer>") != 1 || ry_str_count(text, "</answer>") != 1)
        return "there must be one <answer> and one </answer> after the thinking";
    if (!ry_str_has_at(text, 0, "<answer>") || !ry_str_ends_with(text, "</answer>"))
        return "there is text outside the two blocks";
    return ry_str_trim(ry_str_slice(text, strlen("<answer>"), text.size - strlen("</answer>"))).size
               ? NULL
               : "the answer is empty";
}

static const char *check_box(struct ry_str text)
{
    return ry_str_trim(ry_py_box_at(text, ry_str_find_last(text, "\\boxed"))).size
               ? NULL
               : "no box with an answer follows the thinking";
}

static const char *check_text(struct ry_str text)
{
    return text.size ? NULL : "nothing follows the thinking";
}

static const char *flaw_of(const struct format *format, struct ry_str text)
{
    bool opens = ry_str_has_at(text, 0, "<think>");
    struct ry_str rest = ry_str_from(text, opens ? strlen("<think>") : 0);

    if (opens == format->is_think_in_prompt)
        return opens ? "the response opens <think> again" : "the response must start with <think>";
    if (ry_str_count(rest, "<think>") || ry_str_count(rest, "</think>") != 1)
        return "the thinking must open and close once";
    if (ry_str_has_at(ry_str_trim(rest), 0, "</think>"))
        return "the thinking is empty";
    return format->check_answer(ry_str_trim(ry_after_thinking(rest)));
}

static void *open_format(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                         struct ry_error *error)
{
    struct format *format = ry_allocate(sizeof *format, error);
    const char *form = ry_option_text(&set->options, "answer_in");

    (void)scorer;
    if (!format)
        return NULL;
    format->check_answer = !form || strcmp(form, "tags") == 0 ? check_tags
                           : strcmp(form, "box") == 0         ? check_box
                           : strcmp(form, "text") == 0        ? check_text
                                                              : NULL;
    if (!format->check_answer)
        ry_fail(error, "the option answer_in must be tags, box or text, not \"%s\"", form);
    else if (ry_option_flag(&set->options, "think_in_prompt", &format->is_think_in_prompt, error))
        return format;
    free(format);
    return NULL;
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *flaw = flaw_of(state, ry_without_end_tokens(row->response));

    (void)arena, (void)explanation;
    return (struct ry_result){.status = flaw ? RY_INCORRECT : RY_CORRECT,
                              .reward = !flaw,
                              .reason = flaw ? flaw : "the response is in form"};
}

static const struct ry_option_help options[] = {
    {"answer_in=FORM", "what follows the thinking: tags (default), box or text"},
    {"think_in_prompt", "the template has opened <think>"},
    {NULL, NULL},
};

const struct ry_scorer ry_format_scorer = {
    .name = "format",
    .summary = "<think>...</think><answer>...</answer>, whatever the answer",
    .options = options,
    .open = open_format,
    .score = score,
    .close = free,
};
