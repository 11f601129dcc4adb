#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/scorers/text/python_text.h"
#include "reward-verifier/scorers/text/text_scorers.h"

/* Why what follows the thinking is not in form; static. NULL if it is. */
typedef const char *answer_check(struct ry_str text);

struct format {
    bool is_think_in_prompt;
    bool require_think_end;
    unsigned answer_in;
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

/* In the order of the words of answer_in. */
static answer_check *const answer_checks[] = {check_tags, check_box, check_text};

/* `text` is what stands between the start of the thinking and the reply. */
static const char *flaw_of_thinking(struct ry_str text)
{
    size_t ends = 0;
    bool has_words = false;

    for (size_t at = 0; at < text.size;) {
        struct ry_mark mark = ry_mark_at(text, at);

        if (mark.kind == RY_MARK_THINK_START)
            return "the thinking must open and close once";
        ends += mark.kind == RY_MARK_THINK_END;
        has_words |= !mark.size && !ry_is_space(text.data[at]);
        at += ry_max(mark.size, 1);
    }
    if (ends != 1)
        return "the thinking must open and close once";
    return has_words ? NULL : "the thinking is empty";
}

static const char *flaw_of(const struct format *format, const struct ry_row *row,
                           struct ry_arena *arena)
{
    struct ry_graded_text reply = ry_find_graded_text(row, false, arena);
    size_t start = ry_str_skip(row->response, 0, ry_is_space);
    size_t size = ry_thinking_start_size(row->response, start);
    bool is_open = format->is_think_in_prompt || ry_prompt_opens_thinking(row, arena);

    if (size && is_open)
        return "the response opens the thinking again";
    if (!size && !is_open && !format->require_think_end)
        return "the response must start by opening the thinking, as with <think>";
    if (reply.problem || !reply.end)
        return "the thinking must open and close once";
    const char *flaw = flaw_of_thinking(ry_str_slice(row->response, start + size, reply.start));

    if (!flaw && ry_without_end_tokens(ry_str_from(row->response, reply.end)).size)
        return "there is text after the end token";
    return flaw ? flaw : answer_checks[format->answer_in](ry_str_trim(reply.text));
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *flaw = flaw_of(state, row, arena);

    (void)explanation;
    return (struct ry_result){.status = flaw ? RY_INCORRECT : RY_CORRECT,
                              .reward = !flaw,
                              .reason = flaw ? flaw : "the response is in form"};
}

#define AT(member) offsetof(struct format, member)

static const struct ry_option options[] = {
    {"answer_in", "tags|box|text", RY_OPTION_CHOICE, AT(answer_in),
     .help = "what follows the thinking", .fallback = "tags"},
    {"think_in_prompt", NULL, RY_OPTION_SWITCH, AT(is_think_in_prompt),
     .help = "the template has opened <think>"},
    RY_THINK_END_OPTION(struct format),
    {0},
};

const struct ry_scorer ry_format_scorer = {
    .name = "format",
    .summary = "<think>...</think><answer>...</answer>, whatever the answer",
    .state_size = sizeof(struct format),
    .options = options,
    .score = score,
};
