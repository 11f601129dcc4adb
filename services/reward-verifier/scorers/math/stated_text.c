#include "reward-verifier/scorers/math/stated_text.h"

static struct ry_str bare(struct ry_str text)
{
    text = ry_str_trim(text);
    if (ry_str_has_at(text, 0, "\\text{") && ry_str_find(text, 0, "}") == text.size - 1)
        text = ry_str_trim(ry_str_slice(text, strlen("\\text{"), text.size - 1));
    return ry_str_slice(text, 0, text.size - ry_str_ends_with(text, "."));
}

/* Only a word's first letter may differ in case: X is not x, nor is MW mW. */
static bool is_same_text(struct ry_str a, struct ry_str b)
{
    size_t i = 0;
    size_t j = 0;

    while (i < a.size && j < b.size) {
        if (ry_is_space(a.data[i]) && ry_is_space(b.data[j])) {
            i = ry_str_skip(a, i, ry_is_space);
            j = ry_str_skip(b, j, ry_is_space);
            continue;
        }
        bool starts_word = (i == 0 || a.data[i - 1] == ' ') && ry_is_lower(ry_str_at(a, i + 1));

        if (a.data[i] != b.data[j] &&
            !(starts_word && ry_to_lower(a.data[i]) == ry_to_lower(b.data[j])))
            return false;
        i++;
        j++;
    }
    return i == a.size && j == b.size;
}

bool ry_states_a_gold(const struct ry_row *row, struct ry_str stated)
{
    stated = bare(stated);
    for (size_t i = 0; stated.size && i < row->gold_count; i++)
        if (is_same_text(bare(row->golds[i]), stated))
            return true;
    return false;
}
