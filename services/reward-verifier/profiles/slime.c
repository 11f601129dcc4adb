#include "reward-verifier/profiles/slime.h"

#include "reward-verifier/scorer_set.h"
#include "reward-verifier/text/python_text.h"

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

struct ry_str ry_slime_response(const void *state, const struct ry_row *row)
{
    const bool *is_boxed = state;

    if (!*is_boxed)
        return row->response;
    struct ry_str box = ry_py_box_at(row->response, ry_str_find_last(row->response, "\\boxed"));

    return box.data ? box : RY_STR("");
}
