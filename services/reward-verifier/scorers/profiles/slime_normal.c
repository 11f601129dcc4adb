#include "reward-verifier/scorers/profiles/slime_normal.h"

#include "reward-verifier/scorers/profiles/latex_text.h"
#include "reward-verifier/scorers/text/python_text.h"

#include <math.h>

/* From the end of a word to the end of what is removed with it; RY_NOT_FOUND if it stays. */
typedef size_t tail_finder(struct ry_str text, size_t at);

static struct ry_str without(struct ry_str text, const char *word, tail_finder *find_end,
                             struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t done = 0;

    for (size_t at = 0; (at = ry_str_find(text, at, word)) != RY_NOT_FOUND;) {
        size_t end = find_end(text, at + strlen(word));

        if (end == RY_NOT_FOUND) {
            at++;
            continue;
        }
        ry_buffer_append(&out, ry_str_slice(text, done, at));
        done = at = end;
    }
    if (!done)
        return text;
    ry_buffer_append(&out, ry_str_from(text, done));
    return ry_arena_take(arena, &out);
}

static size_t after_spaces(struct ry_str text, size_t at)
{
    return ry_str_skip_any(text, at, " ");
}

static size_t after_plural_and_power(struct ry_str text, size_t at)
{
    at += ry_str_has_at(text, at, "es") ? 2 : 0;
    at = after_spaces(text, at + (ry_str_at(text, at) == 's'));
    return ry_str_at(text, at) == '^' && ry_is_digit(ry_str_at(text, at + 1))
               ? ry_str_skip(text, at + 1, ry_is_digit)
               : at;
}

static size_t after_circle(struct ry_str text, size_t at)
{
    at = after_spaces(text, at);
    return ry_str_has_at(text, at, "\\circ") ? at + strlen("\\circ") : RY_NOT_FOUND;
}

struct ry_str ry_slime_unwrapped(struct ry_str text)
{
    size_t end = text.size - ry_str_ends_with(text, "\n");
    struct ry_str inside = ry_str_slice(text, strlen("\\text{"), end - 1);

    return ry_str_has_at(text, 0, "\\text{") && ry_str_at(text, end - 1) == '}' && inside.size &&
                   ry_str_find(inside, 0, "\n") == RY_NOT_FOUND
               ? inside
               : text;
}

/* A match takes the character after its three digits too, so one pass skips every other comma,
 * and 1,234,567,890 ends as 1234,567890. */
static struct ry_str ungrouped_once(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t done = 0;

    for (size_t at = 1; (at = ry_str_find(text, at, ",")) != RY_NOT_FOUND; at++) {
        if (!ry_is_digit(text.data[at - 1]) || ry_str_skip(text, at + 1, ry_is_digit) != at + 4)
            continue;
        ry_buffer_append(&out, ry_str_slice(text, done, at));
        done = at + 1;
        at = ry_min(at + 5, text.size - 1);
    }
    if (!done)
        return text;
    ry_buffer_append(&out, ry_str_from(text, done));
    return ry_arena_take(arena, &out);
}

struct ry_str ry_slime_ungrouped(struct ry_str text, struct ry_arena *arena)
{
    for (size_t size = SIZE_MAX; text.size && text.size < size;) {
        size = text.size;
        text = ungrouped_once(text, arena);
    }
    return text;
}

static bool read_integer(struct ry_str text, double *value)
{
    return ry_py_read_float(text, value) && fabs(*value - nearbyint(*value)) <= 1e-7;
}

bool ry_slime_is_integer(struct ry_str text, struct ry_arena *arena)
{
    double value;

    return read_integer(ry_slime_ungrouped(text, arena), &value);
}

static struct ry_str without_latex(struct ry_str text, struct ry_arena *arena)
{
    /* clang-format off */
    static const char *const fractions[] = {
        "\\tfrac", "\\frac",  "\\dfrac", "\\frac",  "\\frac", " \\frac",  NULL};
    static const char *const symbols[] = {
        "√", "sqrt",  "π", "pi",  "∞", "inf",  "∪", "U",  "·", "*",  "×", "*",  NULL};
    /* clang-format on */

    if (ry_str_find(text, 0, "\\") == RY_NOT_FOUND)
        return text;
    struct ry_str plain = ry_latex_text(ry_py_replace_each(text, fractions, arena), arena);

    return plain.data ? ry_py_strip(ry_py_replace_each(plain, symbols, arena)) : text;
}

/* Drops spaces and braces. Spaces between digits mark a mixed number, and become a plus. */
static struct ry_str joined(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer out = {0};

    for (size_t at = 0; at < text.size; at++) {
        size_t next = ry_is_digit(text.data[at]) ? after_spaces(text, at + 1) : at;

        if (!ry_is_one_of(text.data[at], " {}"))
            ry_buffer_append_char(&out, text.data[at]);
        if (next > at + 1 && ry_is_digit(ry_str_at(text, next))) {
            ry_buffer_append_char(&out, '+');
            ry_buffer_append_char(&out, text.data[at = next]);
        }
    }
    return ry_arena_take(arena, &out);
}

struct ry_str ry_slime_normal(struct ry_str text, struct ry_arena *arena)
{
    /* The order matters in both. */
    /* clang-format off */
    static const char *const respellings[] = {
        "\\%", "%",  "\\$", "$",  "$", "",  "%", "",  " or ", " , ",  " and ", " , ",
        "million", "*10^6",  "billion", "*10^9",  "trillion", "*10^12",  NULL};
    static const char *const units[] = {
        "degree", "cm", "centimeter", "meter", "mile", "second", "minute", "hour", "day", "week",
        "month", "year", "foot", "feet", "inch", "yard"};
    /* clang-format on */
    double value;

    text = ry_py_replace_each(ry_slime_unwrapped(text), respellings, arena);
    for (size_t i = 0; i < RY_COUNT(units); i++)
        text = without(text, units[i], after_plural_and_power, arena);
    text = without(text, "^", after_circle, arena);
    if (ry_str_at(text, 0) == '{' && ry_str_ends_with(text, "}"))
        text = ry_str_slice(text, 1, text.size - 1);
    text = without(text, ",\\!", after_spaces, arena);
    if (read_integer(text, &value))
        text = ry_py_int_text(nearbyint(value), arena);
    text = ry_py_lower(joined(without_latex(text, arena), arena), arena);
    return read_integer(ry_slime_ungrouped(text, arena), &value) ? ry_py_int_text(value, arena)
                                                                 : text;
}
