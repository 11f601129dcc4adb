#include "reward-verifier/scorers/profiles/slime.h"

#include "reward-verifier/scorers/text/python_text.h"

const struct ry_option ry_slime_options[] = {
    {"boxed", NULL, RY_OPTION_SWITCH,
     .help = "grade only the last box, as slime's boxed_ prefix does"},
    {0},
};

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
