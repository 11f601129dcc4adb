/* \boxed and \fbox. */
#include "common/buffer.h"
#include "common/scan.h"
#include "reward-verifier/math/extract/commitments.h"

enum { LOOK_BACK = 4096, MOST_BOXES = 256 };

struct box {
    size_t start; /* Of the command. */
    size_t end;   /* RY_NOT_FOUND if it never closes. */
    struct ry_str content;
};

enum gap { GAP_IS_PROSE, GAP_JOINS, GAP_JOINS_WITH_OR };

static size_t closing_brace(struct ry_str text, size_t opening)
{
    size_t depth = 0;

    for (size_t at = opening; at < text.size; at++) {
        if (text.data[at] == '\\')
            at++;
        else if (text.data[at] == '{')
            depth++;
        else if (text.data[at] == '}' && --depth == 0)
            return at;
    }
    return RY_NOT_FOUND;
}

static bool is_bare_content(char c)
{
    return ry_is_alnum(c) || c == '.' || c == '-';
}

/* Reads the box whose name has its "ox" at `pair`. */
static bool read_box(struct ry_str text, size_t pair, struct box *box)
{
    size_t name_end = pair + 2;

    /* Unescaped in a Python or JSON string, \b and \f have become control characters. */
    if (ry_str_has_at(text, pair - 1, "boxed") || ry_str_has_at(text, pair - 1, "\boxed"))
        name_end += 2;
    else if (!ry_str_has_at(text, pair - 3, "\\fbox") && !ry_str_has_at(text, pair - 2, "\fbox"))
        return false;
    box->start = pair - 1 - (name_end == pair + 2);
    bool has_backslash = ry_str_at(text, box->start - 1) == '\\';
    size_t opening = ry_str_skip(text, name_end, ry_is_space);

    if (ry_is_letter(ry_str_at(text, box->start - 1)) && text.data[box->start] == 'b')
        return false;
    while (ry_str_at(text, box->start - 1) == '\\')
        box->start--;
    if (ry_str_at(text, opening) == '{') {
        size_t closing = closing_brace(text, opening);

        box->end = closing == RY_NOT_FOUND ? closing : closing + 1;
        box->content = ry_str_trim(ry_str_slice(text, opening + 1, closing));
        return true;
    }
    /* TeX needs no braces for one token: $\boxed 5$. */
    box->end = ry_str_skip(text, opening, is_bare_content);
    box->content = ry_str_slice(text, opening, box->end);
    return has_backslash && opening == name_end + 1 && box->content.size &&
           (ry_str_at(text, box->end) == '$' ||
            (box->end == text.size && ry_is_digit(text.data[opening])));
}

/* The last box that starts in [from, to). */
static bool find_box(struct ry_str text, size_t from, size_t to, struct box *box)
{
    static const struct ry_pairs names = {1, "ox"};

    for (size_t pair;
         (pair = ry_scanner()->last_pair(ry_str_slice(text, from, to), &names)) != RY_NOT_FOUND;) {
        if (read_box(text, from + pair, box))
            return true;
        to = from + pair;
    }
    return false;
}

static bool find_box_before(struct ry_str text, size_t end, struct box *box)
{
    return find_box(text, end - ry_min(end, LOOK_BACK), end, box);
}

static size_t joining_word_size(struct ry_str gap, size_t at, enum gap *kind)
{
    static const char *const ors[] = {"or",   "maybe", "perhaps", "possibly", "else",
                                      "或者", "或",    "\\lor",   "\\vee"};
    static const char *const others[] = {
        "and",     "和",     "与", "，",       "、",     "；",     "。",
        "\\qquad", "\\quad", "•",  "\\textbf", "\\text", "\\mbox", "\\displaystyle"};

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(ors) + RY_COUNT(others); i++) {
        struct ry_str word = ry_str_of(i < RY_COUNT(ors) ? ors[i] : others[i - RY_COUNT(ors)]);

        if (ry_str_equal_nocase(ry_str_slice(gap, at, at + word.size), word)) {
            *kind = i < RY_COUNT(ors) ? GAP_JOINS_WITH_OR : *kind;
            return word.size;
        }
    }
    return 0;
}

/* The size of "y =" or "x_2 =" at `at`, or 0. */
static size_t name_size(struct ry_str gap, size_t at)
{
    size_t end = ry_str_skip_any(gap, at + 1, "_{}0123456789 ");

    return ry_is_letter(gap.data[at]) && ry_str_at(gap, end) == '=' ? end + 1 - at : 0;
}

static enum gap read_gap(struct ry_str gap)
{
    enum gap kind = GAP_JOINS;
    bool has_joiner = false;

    for (size_t at = 0; at < gap.size;) {
        size_t size = joining_word_size(gap, at, &kind);

        has_joiner |= gap.data[at] == ',' || (size && gap.data[at] != '\\');
        if (!size && has_joiner)
            size = name_size(gap, at);
        if (!size && !ry_is_space(gap.data[at]) &&
            !ry_is_one_of(gap.data[at], "-,;.:!?/&|~*$\\()[]{}"))
            return GAP_IS_PROSE;
        at += ry_max(size, 1);
    }
    return kind;
}

static bool is_negated(struct ry_str before)
{
    static const char *const negations[] = {" is not", " isn't", " cannot be", " can't be",
                                            "\\neq",   "\\ne",   "≠",          "不是"};

    while (ry_is_one_of(ry_str_at(before, before.size - 1), " $*") ||
           ry_str_ends_with(before, "\\("))
        before.size -= before.data[before.size - 1] == '(' ? 2 : 1;
    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(negations); i++)
        if (ry_str_ends_with(before, negations[i]))
            return true;
    return false;
}

static struct ry_extraction join(const struct box *boxes, size_t count, bool has_or,
                                 struct ry_arena *arena)
{
    struct ry_extraction found = {.source = RY_SOURCE_BOXES, .repeated = boxes[0].content};
    struct ry_buffer list = {0};

    for (size_t i = count; i-- > 0;) {
        ry_buffer_append(&list, boxes[i].content);
        ry_buffer_append(&list, ry_str_of(i == 0 ? "" : has_or ? " or " : ", "));
        if (!ry_str_equal(boxes[i].content, boxes[0].content))
            found.repeated = (struct ry_str){0};
    }
    found.text = ry_arena_copy(arena, ry_buffer_text(&list));
    arena->failed |= list.failed;
    ry_buffer_free(&list);
    return found;
}

struct ry_extraction ry_find_box(struct ry_str text, struct ry_arena *arena, size_t *end)
{
    struct box boxes[MOST_BOXES]; /* The last comes first. */
    struct box earlier;
    size_t count = 1;
    bool has_or = false;

    if (!find_box(text, 0, text.size, &boxes[0]))
        return (struct ry_extraction){0};
    *end = boxes[0].start;
    if (boxes[0].end == RY_NOT_FOUND)
        return (struct ry_extraction){.source = RY_SOURCE_BOX,
                                      .problem = "the last box is never closed"};
    for (size_t steps = 0; steps < MOST_BOXES - 1; steps++) {
        struct box *first = &boxes[count - 1];

        if (!find_box_before(ry_str_slice(text, 0, boxes[0].end + LOOK_BACK), first->start,
                             &earlier) ||
            earlier.end == RY_NOT_FOUND)
            break;
        if (earlier.end > first->start) {
            *first = earlier; /* A box in a box is only part of the answer. */
            continue;
        }
        enum gap gap = read_gap(ry_str_slice(text, earlier.end, first->start));

        if (gap == GAP_IS_PROSE || !earlier.content.size)
            break;
        has_or |= gap == GAP_JOINS_WITH_OR;
        boxes[count++] = earlier;
    }
    *end = boxes[0].end;
    if (!boxes[0].content.size)
        return (struct ry_extraction){.source = RY_SOURCE_BOX, .problem = "the last box is empty"};
    if (is_negated(ry_str_slice(text, 0, boxes[count - 1].start)))
        return (struct ry_extraction){.source = RY_SOURCE_BOX,
                                      .problem = "the last box is negated"};
    if (count > 1)
        return join(boxes, count, has_or, arena);
    return (struct ry_extraction){.source = RY_SOURCE_BOX, .text = boxes[0].content};
}
