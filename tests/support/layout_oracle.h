/* layout_oracle.h: a row must read the same with remembered layouts as without. */
#ifndef RY_TESTS_SUPPORT_LAYOUT_ORACLE_H
#define RY_TESTS_SUPPORT_LAYOUT_ORACLE_H

#include "common/rows/json_row.h"

static inline bool are_same_rows(const struct ry_row *a, const struct ry_row *b)
{
    bool is_same = a->gold_count == b->gold_count && a->gold_is_object == b->gold_is_object &&
                   a->gold_is_list == b->gold_is_list && a->gold_is_number == b->gold_is_number;

    for (size_t i = 0; is_same && i < a->gold_count; i++)
        is_same = ry_str_equal(a->golds[i], b->golds[i]);
    return is_same && ry_str_equal(a->response, b->response) &&
           ry_str_equal(a->scorer, b->scorer) && ry_str_equal(a->data_source, b->data_source) &&
           ry_str_equal(a->gold_json, b->gold_json) && ry_str_equal(a->prompt, b->prompt) &&
           ry_str_equal(a->extra_info, b->extra_info) && ry_str_equal(a->options, b->options) &&
           ry_str_equal(a->tool_calls, b->tool_calls) &&
           ry_str_equal(a->prompt_ending, b->prompt_ending) &&
           ry_str_equal(a->earlier_reward, b->earlier_reward);
}

static inline bool layouts_change_nothing(struct ry_str json, const struct ry_column_names *names,
                                          struct ry_json_layouts *layouts)
{
    struct ry_arena arena = {0};
    struct ry_row rows[2];
    struct ry_error errors[2];
    bool is_valid = ry_row_from_json(json, names, NULL, &arena, &rows[0], &errors[0]);
    bool is_same =
        ry_row_from_json(json, names, layouts, &arena, &rows[1], &errors[1]) == is_valid &&
        ry_str_equal(rows[0].id, rows[1].id) && ry_str_equal(rows[0].group, rows[1].group) &&
        (is_valid ? are_same_rows(&rows[0], &rows[1])
                  : strcmp(errors[0].message, errors[1].message) == 0);

    ry_arena_free(&arena);
    return is_same;
}

#endif
