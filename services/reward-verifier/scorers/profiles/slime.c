#include "reward-verifier/scorers/profiles/slime.h"

#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/text/python_text.h"

const struct ry_option_help ry_slime_options[] = {
    {"boxed", "grade only the last box, as slime's boxed_ prefix does"},
    {NULL, NULL},
};

void *ry_slime_open(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                    struct ry_error *error)
{
    (void)scorer;
    return ry_scorer_open_flag(set, "boxed", error);
}

struct ry_str ry_slime_after_thinking(struct ry_str text)
{
    size_t end = ry_str_find_last(text, "</think>");

    return end == RY_NOT_FOUND ? (struct ry_str){0} : ry_str_from(text, end + strlen("</think>"));
}

struct ry_str ry_slime_last_box(struct ry_str text)
{
    return ry_py_box_at(text, ry_str_find_last(text, "\\boxed"));
}

struct ry_str ry_slime_response(const void *state, const struct ry_row *row)
{
    const bool *is_boxed = state;

    if (!*is_boxed)
        return row->response;
    struct ry_str box = ry_slime_last_box(row->response);

    return box.data ? box : RY_STR("");
}
