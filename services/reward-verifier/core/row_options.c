#include "reward-verifier/core/row_options.h"

#include "common/json/json_texts.h"
#include "reward-verifier/core/scorer.h"

/* A list, unless it is an attempt at options, such as ["rel_tol=0.01"]. It need not be JSON, since
 * pandas writes a list into a CSV cell as Python prints it. */
static bool are_choices(struct ry_str text)
{
    if (ry_str_at(text, 0) != '[' || !ry_str_ends_with(text, "]"))
        return false;
    size_t start = ry_str_skip_any(text, 0, "[{\"' \t\r\n");
    size_t end = start;

    while (end < text.size && !ry_is_one_of(text.data[end], "=\"']"))
        end++;
    return !ry_scorers_have_option(ry_str_slice(text, start, end));
}

bool ry_row_options_read(struct ry_str text, struct ry_arena *arena, struct ry_option_list *list,
                         struct ry_error *error)
{
    struct ry_error cause;

    text = ry_str_trim(text);
    *list = (struct ry_option_list){0};
    if (!text.size || are_choices(text))
        return true;
    if (!ry_option_list_read(ry_json_whole_object(text), arena, list, &cause))
        return ry_fail(error, "%s; --options-column none is for a column that is something else",
                       cause.message);
    for (size_t i = 0; i < list->count; i++) {
        struct ry_str key = ry_option_key(list->items[i]);

        if (!ry_scorers_have_option(key))
            return ry_fail(error,
                           "unknown option \"%.*s\" in the row's options; --options-column none is "
                           "for a column that is something else",
                           RY_STR_ARG(ry_str_clip(key, 64)));
    }
    return true;
}
