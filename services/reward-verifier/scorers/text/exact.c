#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/scorers/text/python_text.h"
#include "reward-verifier/scorers/text/text_scorers.h"

struct exact {
    bool ignores_case;
    bool require_think_end;
};

const char *ry_exact_gold_problem(const struct ry_row *row)
{
    for (size_t i = 0; i < row->gold_count; i++)
        if (!ry_gold_is_missing(ry_py_strip(row->golds[i])))
            return ry_gold_problem(row);
    return RY_MISSING_GOLD;
}

static struct ry_str comparable(struct ry_str text, bool ignores_case, struct ry_arena *arena)
{
    return ignores_case ? ry_py_lower(ry_py_strip(text), arena) : ry_py_strip(text);
}

struct ry_result ry_exact_result(const struct ry_row *row, struct ry_str answer, bool ignores_case,
                                 struct ry_arena *arena)
{
    struct ry_str compared = comparable(answer, ignores_case, arena);
    bool matches = false;

    if (!compared.size)
        return ry_result_no_answer("the answer is empty");
    for (size_t i = 0; i < row->gold_count && !matches; i++)
        matches = !ry_gold_is_missing(row->golds[i]) &&
                  ry_str_equal(compared, comparable(row->golds[i], ignores_case, arena));
    return ry_result_of_match(matches, ry_py_strip(answer));
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct exact *exact = state;
    const char *problem = ry_exact_gold_problem(row);

    (void)explanation;
    if (problem)
        return ry_result_error(problem);
    struct ry_graded_text reply = ry_find_graded_text(row, exact->require_think_end, arena);

    return reply.problem ? ry_result_no_answer(reply.problem)
                         : ry_exact_result(row, reply.text, exact->ignores_case, arena);
}

static const struct ry_option options[] = {
    {"ignore_case", NULL, RY_OPTION_SWITCH, offsetof(struct exact, ignores_case),
     .help = "compare in lower case"},
    RY_THINK_END_OPTION(struct exact),
    {0},
};

const struct ry_scorer ry_exact_scorer = {
    .name = "exact",
    .summary = "the response, after any thinking, is the gold",
    .state_size = sizeof(struct exact),
    .options = options,
    .score = score,
};
