/* Where the original raises an exception, a step here gives NULL data. */
#include "reward-verifier/scorers/profiles/math_cleanup.h"

#include "reward-verifier/scorers/text/python_text.h"

enum { LONGEST_UNKNOWN = 2 };

static const struct ry_str RAISES = {0};

/* Gives braces to the `count` one-character arguments of each `command`. */
static struct ry_str brace_arguments(struct ry_str text, const char *command, size_t count,
                                     struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t done = 0;

    for (size_t at = ry_str_find(text, 0, command); at != RY_NOT_FOUND;) {
        size_t start = at + strlen(command);

        at = ry_str_find(text, start, command);
        struct ry_str piece = ry_str_slice(text, 0, at);

        ry_buffer_append(&out, ry_str_slice(text, done, start));
        done = start;
        for (size_t i = 0; i < count && ry_str_at(piece, done) != '{'; i++) {
            if (done == piece.size) {
                ry_buffer_free(&out);
                return i ? text : RAISES;
            }
            ry_buffer_append_char(&out, '{');
            ry_buffer_append(&out, ry_str_slice(piece, done, ry_py_next(piece, done)));
            ry_buffer_append_char(&out, '}');
            done = ry_py_next(piece, done);
        }
    }
    ry_buffer_append(&out, ry_str_from(text, done));
    return ry_arena_take(arena, &out);
}

/* As Python prints one. */
static bool is_integer(struct ry_str text)
{
    size_t first = ry_str_at(text, 0) == '-';

    return ry_str_is(text, "0") || (first < text.size && text.data[first] != '0' &&
                                    ry_str_skip(text, first, ry_is_digit) == text.size);
}

static struct ry_str as_fraction(struct ry_str text, struct ry_arena *arena)
{
    size_t slash = ry_str_find(text, 0, "/");
    struct ry_str top = ry_str_slice(text, 0, slash);
    struct ry_str bottom = ry_str_from(text, top.size + 1);

    if (ry_str_is(text, "0.5"))
        return RY_STR("\\frac{1}{2}");
    if (!is_integer(top) || !is_integer(bottom))
        return text;
    return ry_str_of(
        ry_arena_format(arena, "\\frac{%.*s}{%.*s}", RY_STR_ARG(top), RY_STR_ARG(bottom)));
}

static struct ry_str without_unknown(struct ry_str text)
{
    size_t equals = ry_str_find(text, 0, "=");
    struct ry_str left = ry_str_slice(text, 0, equals);

    if (ry_str_count(text, "=") != 1 ||
        ry_py_last_characters(left, LONGEST_UNKNOWN).size < left.size)
        return text;
    return ry_str_from(text, equals + 1);
}

struct ry_str ry_math_cleanup(struct ry_str text, const char *percent_sign, struct ry_arena *arena)
{
    /* clang-format off */
    static const char *const before_units[] = {
        "\n", "",  "\\!", "",  "\\\\", "\\",  "tfrac", "frac",  "dfrac", "frac",  "\\left", "",
        "\\right", "",  "^{\\circ}", "",  "^\\circ", "",  "\\$", "",  NULL};
    const char *const after_units[] = {
        percent_sign, "",  "\\%", "",  " .", " 0.",  "{.", "{0.",  NULL};
    /* clang-format on */

    text = ry_py_replace_each(text, before_units, arena);
    if (ry_str_count(text, "\\text{ ") > 1)
        return RAISES;
    text = ry_py_replace_each(ry_str_slice(text, 0, ry_str_find(text, 0, "\\text{ ")), after_units,
                              arena);
    if (ry_str_at(text, 0) == '.') {
        struct ry_buffer with_zero = {0};

        ry_buffer_append_char(&with_zero, '0');
        ry_buffer_append(&with_zero, text);
        text = ry_arena_take(arena, &with_zero);
    }
    text = brace_arguments(without_unknown(text), "\\sqrt", 1, arena);
    if (text.data)
        text = brace_arguments(ry_py_replace(text, " ", "", arena), "\\frac", 2, arena);
    return text.data ? as_fraction(text, arena) : RAISES;
}
