/* What math-lenient takes from a response that commits to nothing. It takes one value, chosen
 * without a look at the gold. */
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/prose.h"

enum { LONGEST_SEARCH = 32 * 1024 };

/* Working such as "4 boxes × 3 = 12" need not parse for its result to count. */
static struct ry_str result_of(struct ry_str value)
{
    size_t equals = RY_NOT_FOUND;
    size_t signs = 0;

    if (ry_str_at(value, 0) == '(' && ry_str_find(value, 0, ")") == value.size - 1 &&
        ry_str_find(value, 0, "=") != RY_NOT_FOUND)
        value = ry_str_slice(value, 1, value.size - 1);

    for (size_t at = 0, depth = 0; at < value.size; at++) {
        char c = value.data[at];

        depth += c == '{';
        depth -= depth && c == '}';
        if (c == '=' && !depth && !ry_is_one_of(ry_str_at(value, at - 1), "<>!")) {
            equals = at;
            signs++;
        }
    }
    if (equals == RY_NOT_FOUND ||
        (signs == 1 && ry_str_find(value, 0, "\\text") > equals &&
         !ry_is_digit(ry_str_at(value, ry_str_skip_any(value, equals + 1, " $")))))
        return value;
    return ry_str_trim(ry_str_from(value, equals + 1));
}

/* Bold type marks the result. */
static int prominence(const struct ry_mention *mention)
{
    return 2 * mention->is_bold + !mention->is_incidental;
}

struct ry_str ry_prominent_value(struct ry_str statement)
{
    struct ry_mentions mentions = {.pieces.text = statement};
    struct ry_mention mention;
    struct ry_mention first = {.text = RY_STR("")};

    while (ry_next_mention(&mentions, &mention))
        if (!first.text.size || prominence(&mention) > prominence(&first))
            first = mention;
    return result_of(first.text);
}

static struct ry_str last_value_of_line(struct ry_str line)
{
    struct ry_mentions mentions = {.pieces.text = line};
    struct ry_mention mention;
    struct ry_mention last = {.text = RY_STR("")};

    while (ry_next_mention(&mentions, &mention))
        if (!last.text.size || prominence(&mention) >= prominence(&last))
            last = mention;
    return result_of(last.text);
}

struct ry_str ry_last_value(struct ry_str text)
{
    text = ry_str_from(text, text.size - ry_min(text.size, LONGEST_SEARCH));
    while (text.size) {
        size_t start = ry_str_line_start(text, text.size);
        struct ry_str value = last_value_of_line(ry_str_from(text, start));

        if (value.size)
            return value;
        text.size = start - (start > 0);
    }
    return RY_STR("");
}
