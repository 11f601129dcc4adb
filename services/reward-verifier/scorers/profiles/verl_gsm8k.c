#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { CHARACTERS_READ = 300 };

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    struct ry_str text = ry_py_last_characters(row->response, CHARACTERS_READ);
    const char *problem = ry_profile_gold_problem(row);

    (void)state, (void)explanation;
    if (problem)
        return ry_result_error(problem);
    for (size_t end = text.size;;) {
        size_t mark = ry_str_find_last(ry_str_slice(text, 0, end), "#### ");

        if (mark == RY_NOT_FOUND)
            return ry_result_no_answer("no \"#### \" and a number in the last 300 characters");
        size_t start = mark + strlen("#### ");
        size_t digits = start + (ry_str_at(text, start) == '-');
        size_t stop = ry_str_skip_any(text, digits, "0123456789.,");

        if (stop > digits) {
            struct ry_str answer = ry_py_replace(ry_str_slice(text, start, stop), ",", "", arena);

            return ry_verl_result(row, ry_str_equal(answer, row->golds[0]), answer);
        }
        end = mark;
    }
}

const struct ry_scorer ry_verl_gsm8k_scorer = {
    .name = "verl-gsm8k",
    .version = RY_VERL_VERSION,
    .summary = "verl's rule for GSM8K: the number after ####, as text",
    .score = score,
};
