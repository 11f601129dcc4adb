/* The rule that came with the MATH data set. Where its clean-up raises an exception, the two sides
 * are compared as they were written. */
#include "reward-verifier/scorers/profiles/math_cleanup.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/text/python_text.h"

#define PERCENT_SIGN "\\\\%"

static struct ry_str last_box(struct ry_str text)
{
    size_t braceless = ry_str_find_last(text, "\\boxed ");

    if (braceless == RY_NOT_FOUND)
        return ry_py_box_at(text, ry_str_find_last(text, "\\boxed"));
    return ry_str_slice(text, braceless + strlen("\\boxed "), ry_str_find(text, braceless, "$"));
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *problem = ry_profile_gold_problem(row);
    struct ry_str box = last_box(row->response);

    (void)state;
    if (problem)
        return ry_result_error(problem);
    if (!box.data)
        return ry_result_no_answer("no \\boxed, or the last one has no braces that close");
    if (box.size > RY_LARGEST_BOX)
        return (struct ry_result){.status = RY_UNDECIDED, .reason = "the box holds over 1 MiB"};
    struct ry_str answer = ry_math_cleanup(box, PERCENT_SIGN, arena);
    struct ry_str gold = ry_math_cleanup(row->golds[0], PERCENT_SIGN, arena);

    if (!answer.data || !gold.data) {
        answer = box;
        gold = row->golds[0];
    }
    if (explanation) {
        ry_explain(explanation, "answer read", ry_str_clip(answer, RY_LONGEST_REPORTED_ANSWER));
        ry_explain(explanation, "gold read", gold);
    }
    return ry_verl_result(row, ry_str_equal(answer, gold), box);
}

const struct ry_scorer ry_verl_math_scorer = {
    .name = "verl-math",
    .version = RY_VERL_VERSION,
    .summary = "verl's rule for MATH: the last box, cleaned up, as text",
    .score = score,
};
