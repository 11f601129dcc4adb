#include "reward-verifier/scorers/code/compare.h"

#include "common/base/take.h"
#include "common/base/values.h"
#include "common/json/json_texts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* numpy.allclose's. */
static const double VERL_RELATIVE = 1e-5;
static const double VERL_ABSOLUTE = 1e-8;

static bool read_number(struct ry_str text, double *number)
{
    return ry_str_skip_any(text, 0, "0123456789+-.eE") == text.size &&
           ry_str_read_number(text, number);
}

static bool is_whole(struct ry_str text)
{
    return ry_str_skip(text, ry_str_at(text, 0) == '-', ry_is_digit) == text.size;
}

/* A double cannot tell long whole numbers apart, so it is its digits that must match. */
static bool has_digits(double number, struct ry_str digits)
{
    char exact[RY_LONGEST_NUMBER];

    snprintf(exact, sizeof exact, "%.0f", number);
    return number == 0 || !is_whole(digits) || ry_str_is(digits, exact);
}

static bool same_number(struct ry_str text, struct ry_str expected, double tolerance)
{
    double number;
    double wanted;

    if (ry_str_equal(text, expected))
        return true;
    if ((is_whole(text) && is_whole(expected)) || !read_number(text, &number) ||
        !read_number(expected, &wanted))
        return false;
    if (tolerance > 0)
        return fabs(number - wanted) <= tolerance * fmax(1, fabs(wanted));
    return number == wanted && has_digits(number, text) && has_digits(number, expected);
}

static struct ry_str trim_end(struct ry_str text)
{
    while (text.size && ry_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool same_line(struct ry_str line, struct ry_str expected, double tolerance)
{
    if (tolerance == 0)
        return ry_str_equal(line, expected);
    while (line.size || expected.size)
        if (!same_number(ry_take_word(&line, ry_is_space), ry_take_word(&expected, ry_is_space),
                         tolerance))
            return false;
    return true;
}

bool ry_same_output(struct ry_str output, struct ry_str expected, double tolerance)
{
    while (output.size || expected.size)
        if (!same_line(trim_end(ry_take_line(&output)), trim_end(ry_take_line(&expected)),
                       tolerance))
            return false;
    return true;
}

static bool same_with_trimmed_lines(struct ry_str output, struct ry_str expected)
{
    if (ry_str_find(expected, 0, "\r") != RY_NOT_FOUND)
        return false;
    while (output.size || expected.size)
        if (!ry_str_equal(ry_str_trim(ry_take_line(&output)), ry_take_line(&expected)))
            return false;
    return true;
}

static bool take_filled_line(struct ry_str *rest, struct ry_str *line)
{
    *rest = ry_str_from(*rest, ry_str_skip_any(*rest, 0, "\r\n"));
    *line = ry_take_line(rest);
    return line->size;
}

static bool is_digits(struct ry_str text)
{
    return ry_str_skip(text, 0, ry_is_digit) == text.size;
}

/* Without empty lines, either every line is the same, or every line is one number that is close. */
static bool same_filled_lines(struct ry_str output, struct ry_str expected)
{
    bool are_same = true;
    bool are_close = true;
    bool are_digits = true;

    while (are_same || are_close) {
        struct ry_str line;
        struct ry_str wanted_line;
        double number;
        double wanted;

        if (take_filled_line(&output, &line) != take_filled_line(&expected, &wanted_line))
            return false;
        if (!line.size)
            return are_same || !are_digits;
        wanted_line = ry_str_trim(wanted_line);
        are_same &= ry_str_equal(line, wanted_line);
        are_digits &= is_digits(line) && is_digits(wanted_line);
        are_close &= read_number(ry_str_trim(line), &number) && read_number(wanted_line, &wanted) &&
                     fabs(number - wanted) <= VERL_ABSOLUTE + VERL_RELATIVE * fabs(wanted);
    }
    return false;
}

bool ry_same_output_for_verl(struct ry_str output, struct ry_str expected)
{
    return ry_str_equal(ry_str_trim(output), ry_str_trim(expected)) ||
           same_with_trimmed_lines(ry_str_trim(output), ry_str_trim(expected)) ||
           same_filled_lines(output, expected);
}

struct member {
    struct ry_str key;
    struct ry_json_value value;
};

struct comparison {
    double tolerance;
    struct ry_arena *arena;
};

static bool same_json(struct ry_json_value value, struct ry_json_value expected,
                      struct comparison how);

static int by_key(const void *one, const void *other)
{
    struct ry_str a = ((const struct member *)one)->key;
    struct ry_str b = ((const struct member *)other)->key;

    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

static struct member *sorted_members(struct ry_json_value object, struct ry_arena *arena,
                                     size_t *count)
{
    struct ry_json_cursor cursor = ry_json_cursor(object.text);
    struct ry_json_items items = ry_json_enter(&cursor);
    struct member *members = NULL;

    for (*count = 0; ry_json_next(&cursor, &items); ++*count) {
        if (!(members = ry_arena_grow(arena, members, *count, sizeof *members))) {
            *count = 0;
            return NULL;
        }
        members[*count] = (struct member){ry_json_as_text(items.key, arena), items.value};
    }
    if (members)
        qsort(members, *count, sizeof *members, by_key);
    return members;
}

static bool same_object(struct ry_json_value value, struct ry_json_value expected,
                        struct comparison how)
{
    size_t count;
    size_t wanted_count;
    const struct member *members = sorted_members(value, how.arena, &count);
    const struct member *wanted = sorted_members(expected, how.arena, &wanted_count);

    if (count != wanted_count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (by_key(&members[i], &wanted[i]) || !same_json(members[i].value, wanted[i].value, how))
            return false;
    return true;
}

static bool same_list(struct ry_json_value value, struct ry_json_value expected,
                      struct comparison how)
{
    struct ry_json_cursor cursor = ry_json_cursor(value.text);
    struct ry_json_cursor wanted_cursor = ry_json_cursor(expected.text);
    struct ry_json_items items = ry_json_enter(&cursor);
    struct ry_json_items wanted = ry_json_enter(&wanted_cursor);

    while (ry_json_next(&cursor, &items))
        if (!ry_json_next(&wanted_cursor, &wanted) || !same_json(items.value, wanted.value, how))
            return false;
    return !ry_json_next(&wanted_cursor, &wanted);
}

/* In Python, True is 1. */
static struct ry_json_value without_boolean(struct ry_json_value value)
{
    if (value.type != RY_JSON_BOOLEAN)
        return value;
    return (struct ry_json_value){RY_JSON_NUMBER,
                                  ry_str_is(value.text, "true") ? RY_STR("1") : RY_STR("0")};
}

static bool same_json(struct ry_json_value value, struct ry_json_value expected,
                      struct comparison how)
{
    if (ry_str_equal(value.text, expected.text))
        return true;
    value = without_boolean(value);
    expected = without_boolean(expected);
    if (value.type != expected.type)
        return false;
    switch (value.type) {
    case RY_JSON_NUMBER:
        return same_number(value.text, expected.text, how.tolerance);
    case RY_JSON_STRING:
        return ry_str_equal(ry_json_as_text(value, how.arena),
                            ry_json_as_text(expected, how.arena));
    case RY_JSON_ARRAY:
        return same_list(value, expected, how);
    case RY_JSON_OBJECT:
        return same_object(value, expected, how);
    default: /* Null, NaN and the infinities, which are spelt differently. */
        return false;
    }
}

bool ry_same_value(struct ry_str value, struct ry_str expected, double tolerance,
                   struct ry_arena *arena)
{
    struct ry_json_value read;
    struct ry_json_value wanted;

    return ry_json_read_whole(value, &read) && ry_json_read_whole(expected, &wanted) &&
           same_json(read, wanted, (struct comparison){tolerance, arena});
}
