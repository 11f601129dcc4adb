#include "reward-verifier/core/missing_gold.h"

#include "common/base/lexicon.h"

/* Their case counts, since Nan is a name and nat a unit. */
static const struct ry_lexicon_row marks[] = {
    /* People, and then pandas, Python, C, R and Go. */
    {0, 0, "n/a N/A N/a"},
    {0, 0, "<NA> NaT nan NaN NAN -nan -NaN nan(ind) -nan(ind) 1.#IND -1.#IND 1.#QNAN -1.#QNAN"},
    {0, 0, "(null) <null> <NULL> <nil>"},

    /* Spreadsheet errors that end without a sign, in Excel's main languages. */
    {0, 0, "#N/A #n/a #NA #NV #N/D #N/B #Н/Д #GETTING_DATA"},
};

static bool is_in_error_name(char c)
{
    return ry_is_upper(c) || ry_is_one_of(c, "/0_.") || (signed char)c < 0;
}

/* #VALUE!, #DIV/0! and #NAME? in any language; LibreOffice's Err:502; and the ##### of a number
 * that was too wide for its column. */
static bool is_spreadsheet_error(struct ry_str text)
{
    if (ry_str_has_at(text, 0, "Err:"))
        return ry_str_is_digits(ry_str_from(text, strlen("Err:")));
    if (text.size < strlen("#REF!") || text.data[0] != '#')
        return false;
    return ry_str_skip_any(text, 0, "#") == text.size ||
           (ry_str_skip(text, 1, is_in_error_name) == text.size - 1 &&
            ry_is_one_of(text.data[text.size - 1], "!?"));
}

bool ry_gold_is_missing(struct ry_str gold)
{
    static struct ry_lexicon lexicon = {.rows = marks, .count = RY_COUNT(marks)};
    struct ry_str text = ry_str_trim(gold);

    return !text.size || is_spreadsheet_error(text) || ry_lexicon_find(&lexicon, text);
}

bool ry_golds_are_missing(const struct ry_str *golds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!ry_gold_is_missing(golds[i]))
            return false;
    return true;
}
