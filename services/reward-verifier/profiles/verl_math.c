/* The rule that came with the MATH data set. Where the original's clean-up raises an exception, a
 * step here gives NULL data, and the two sides are compared as they were written. */
#include "reward-verifier/profiles/profiles.h"
#include "reward-verifier/text/python_text.h"

enum { LARGEST_ANSWER = 1024 * 1024, LONGEST_UNKNOWN = 2 };

static const struct ry_str RAISES = {0};

static struct ry_str last_box(struct ry_str text)
{
    size_t braceless = ry_str_find_last(text, "\\boxed ");

    if (braceless == RY_NOT_FOUND)
        return ry_py_box_at(text, ry_str_find_last(text, "\\boxed"));
    return ry_str_slice(text, braceless + strlen("\\boxed "), ry_str_find(text, braceless, "$"));
}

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

static struct ry_str cleaned(struct ry_str text, struct ry_arena *arena)
{
    /* clang-format off */
    static const char *const before_units[] = {
        "\n", "",  "\\!", "",  "\\\\", "\\",  "tfrac", "frac",  "dfrac", "frac",  "\\left", "",
        "\\right", "",  "^{\\circ}", "",  "^\\circ", "",  "\\$", "",  NULL};
    static const char *const after_units[] = {
        "\\\\%", "",  "\\%", "",  " .", " 0.",  "{.", "{0.",  NULL};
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

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *problem = ry_gold_problem(row);
    struct ry_str box = last_box(row->response);

    (void)state;
    if (problem)
        return ry_result_error(problem);
    if (!box.data)
        return ry_result_no_answer("no \\boxed, or the last one has no braces that close");
    if (box.size > LARGEST_ANSWER)
        return (struct ry_result){.status = RY_UNDECIDED, .reason = "the box holds over 1 MiB"};
    struct ry_str answer = cleaned(box, arena);
    struct ry_str gold = cleaned(row->golds[0], arena);

    if (!answer.data || !gold.data) {
        answer = box;
        gold = row->golds[0];
    }
    if (explanation) {
        ry_explain(explanation, "answer read", ry_str_clip(answer, RY_LONGEST_REPORTED_ANSWER));
        ry_explain(explanation, "gold read", gold);
    }
    return ry_verl_result(row, ry_str_equal(answer, gold), box);
}

const struct ry_scorer ry_verl_math_scorer = {
    .name = "verl-math",
    .version = RY_VERL_VERSION,
    .summary = "verl's rule for MATH: the last box, cleaned up, as text",
    .score = score,
};
