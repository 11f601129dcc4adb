/* \boxed and \fbox. */
#include "common/base/buffer.h"
#include "common/base/lexicon.h"
#include "common/base/scan.h"
#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"

enum { LOOK_BACK = 4096, MOST_BOXES = 256, LONGEST_GAP = 256, LONGEST_CLAUSE = 64 };

struct box {
    size_t start; /* Of the command. */
    size_t end;   /* RY_NOT_FOUND if it never closes. */
    struct ry_str content;
};

enum gap { GAP_IS_PROSE, GAP_MAY_JOIN, GAP_JOINS, GAP_JOINS_WITH_OR };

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

/* GLM sets its answer between two tokens. */
static bool read_token_box(struct ry_str text, size_t start, struct box *box)
{
    size_t content = start + ry_mark_at(text, start).size;
    size_t closing = content;
    struct ry_mark mark = {0};

    while ((closing = ry_str_find(text, closing, "<|")) != RY_NOT_FOUND &&
           !(mark = ry_mark_at(text, closing)).size)
        closing++;
    box->start = start;
    box->end = mark.kind == RY_MARK_BOX_END ? closing + mark.size : RY_NOT_FOUND;
    box->content = ry_str_trim(ry_str_slice(text, content, closing));
    return true;
}

/* Reads the box whose name has its "ox" at `pair`. */
static bool read_box(struct ry_str text, size_t pair, struct box *box)
{
    size_t name_end = pair + 2;

    if (ry_str_at(text, name_end) == '|') {
        size_t start = pair - strlen("<|begin_of_b");

        return start < pair && ry_mark_at(text, start).kind == RY_MARK_BOX_START &&
               read_token_box(text, start, box);
    }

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
    for (size_t pair;
         (pair = ry_scanner()->last_pair(ry_str_slice(text, from, to), "ox")) != RY_NOT_FOUND;) {
        if (read_box(text, from + pair, box))
            return true;
        to = from + pair;
    }
    return false;
}

static bool find_box_before(struct ry_str text, size_t end, size_t reach, struct box *box)
{
    return find_box(text, end - ry_min(end, reach), end, box);
}

bool ry_is_boxed(struct ry_str text, size_t at)
{
    struct box box;

    return find_box_before(ry_str_slice(text, 0, at + LOOK_BACK), at, LONGEST_GAP, &box) &&
           box.end > at && box.end != RY_NOT_FOUND;
}

static size_t joining_word_size(struct ry_str gap, size_t at, enum gap *kind)
{
    static const struct ry_lexicon_row rows[] = {
        {GAP_JOINS_WITH_OR, 0, "or vs versus maybe perhaps possibly else 或者 或 \\lor \\vee"},
        {GAP_JOINS, 0,
         "and also as well together along with finally lastly respectively et und y e en и 和 与 "
         "以及 及 "
         "\\qquad \\quad \\textbf \\text \\mbox \\displaystyle \\land"},
    };
    static struct ry_lexicon lexicon = {.rows = rows, .count = RY_COUNT(rows)};
    static const char *const signs[] = {"，", "、", "；", "。", "•"};
    size_t slash = gap.data[at] == '\\';
    struct ry_str word = ry_str_slice(gap, at, at + slash + ry_word_at(gap, at + slash).size);
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, word);

    if (row && !(word.size == 1 && ry_str_at(gap, ry_str_skip_any(gap, at + 1, " ")) == '=')) {
        *kind = row->kind == GAP_JOINS_WITH_OR ? GAP_JOINS_WITH_OR : *kind;
        return word.size;
    }
    for (size_t i = 0; (gap.data[at] & 0x80) && i < RY_COUNT(signs); i++)
        if (ry_str_has_at(gap, at, signs[i]))
            return strlen(signs[i]);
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

/* The words between two boxes. */
struct prose_gap {
    unsigned roles;
    unsigned last_sentence; /* Its roles. */
    unsigned opening;       /* Those of its first word but "but". */
    bool has_break;         /* Of a sentence or a line. */
    bool derives;           /* The second box follows from the first, or restates it. */
};

static bool is_deriving_word(struct ry_str word)
{
    static const char *const words[] = {"which", "gives",   "yields",    "get",
                                        "round", "becomes", "simplifies"};

    for (size_t i = 0; i < RY_COUNT(words); i++)
        if (ry_str_is(word, words[i]))
            return true;
    return ry_str_ends_with(word, "ing");
}

static struct prose_gap read_words(struct ry_str gap)
{
    struct prose_gap words = {0};
    bool opens = false;

    for (size_t at = 0; at < gap.size;) {
        struct ry_str word = ry_word_at(gap, at);
        unsigned roles = ry_roles_of(word);

        if ((gap.data[at] == '\n' && ry_str_at(gap, at - 1) != ',') ||
            (ry_is_one_of(gap.data[at], ".!?") && !ry_is_digit(ry_str_at(gap, at + 1))) ||
            ry_str_has_at(gap, at, "。")) {
            opens = words.has_break = true;
            words.last_sentence = words.opening = 0;
        } else if (word.size && opens) {
            words.opening = roles;
            opens = roles & (RY_ROLE_LINK | RY_ROLE_LIGHT);
        }
        words.roles |= roles;
        words.last_sentence |= roles;
        words.derives |=
            (roles & (RY_ROLE_THEN | RY_ROLE_ABOUT | RY_ROLE_ANSWER | RY_ROLE_BECAUSE)) ||
            is_deriving_word(word) || gap.data[at] == '=' ||
            (word.size && ry_str_at(gap, at - 1) == '\\') || (gap.data[at] & 0x80);
        at += ry_max(word.size, 1);
    }
    return words;
}

/* Two boxes in one sentence are offered together, unless one is worked out from the other. */
static enum gap read_prose_gap(struct ry_str text, const struct box *earlier,
                               const struct box *later)
{
    const unsigned doubts = RY_ROLE_NOT | RY_ROLE_WRONG;
    struct ry_str gap = ry_str_slice(text, earlier->end, later->start);

    if (gap.size > LONGEST_GAP ||
        ry_names_option(earlier->content) != ry_names_option(later->content))
        return GAP_IS_PROSE;
    struct prose_gap words = read_words(gap);

    if (words.roles & (RY_ROLE_PAUSE | RY_ROLE_UNDO))
        return GAP_IS_PROSE;
    if ((words.opening & RY_ROLE_OR) ||
        ((words.opening & RY_ROLE_IF) &&
         (words.last_sentence & (doubts | RY_ROLE_OWN | RY_ROLE_CORRECTS | RY_ROLE_MAYBE))))
        return ry_counts_another_unit(gap, ry_str_from(text, later->end)) ||
                       (words.roles & RY_ROLE_ABOUT)
                   ? GAP_IS_PROSE
                   : GAP_JOINS_WITH_OR;
    if (gap.size > LONGEST_CLAUSE ||
        (words.roles & (doubts | RY_ROLE_NO | RY_ROLE_THEN | RY_ROLE_CORRECTS | RY_ROLE_ABOUT)))
        return GAP_IS_PROSE;
    if (ry_str_equal(earlier->content, later->content) ||
        ry_counts_another_unit(gap, ry_str_from(text, later->end)))
        return GAP_MAY_JOIN;
    if (!words.has_break && (words.roles & RY_ROLE_OR))
        return GAP_JOINS_WITH_OR;
    return words.has_break || words.derives ? GAP_MAY_JOIN : GAP_JOINS;
}

static struct ry_str listed(const struct box *boxes, size_t count, bool has_or,
                            struct ry_arena *arena)
{
    struct ry_buffer list = {0};

    for (size_t i = count; i-- > 0;) {
        ry_buffer_append(&list, boxes[i].content);
        ry_buffer_append(&list, ry_str_of(i == 0 ? "" : has_or ? " or " : ", "));
    }
    return ry_arena_take(arena, &list);
}

struct chain {
    struct box boxes[MOST_BOXES]; /* The last comes first. */
    size_t count;
    size_t joined; /* How many of them are surely offered together. */
    bool has_or;
};

static void add_earlier_boxes(struct ry_str text, struct chain *chain)
{
    struct box earlier;

    /* Only a box that a brace follows can be inside another. */
    struct ry_str after = ry_str_slice(text, chain->boxes[0].end, chain->boxes[0].end + LOOK_BACK);
    size_t reach = after.size && memchr(after.data, '}', after.size) ? LOOK_BACK
                                                                     : LONGEST_GAP + LONGEST_CLAUSE;

    text = ry_str_slice(text, 0, chain->boxes[0].end + LOOK_BACK);
    for (size_t steps = 0; steps < MOST_BOXES - 1; steps++) {
        struct box *first = &chain->boxes[chain->count - 1];

        if (!find_box_before(text, first->start, reach, &earlier) || earlier.end == RY_NOT_FOUND)
            break;
        if (earlier.end > first->start) {
            *first = earlier; /* A box in a box is only part of the answer. */
            continue;
        }
        enum gap gap = read_gap(ry_str_slice(text, earlier.end, first->start));

        gap = gap == GAP_IS_PROSE ? read_prose_gap(text, &earlier, first) : gap;
        if (gap == GAP_IS_PROSE || ry_is_placeholder(earlier.content))
            break;
        if (gap != GAP_MAY_JOIN && chain->joined == chain->count) {
            chain->has_or |= gap == GAP_JOINS_WITH_OR;
            chain->joined++;
        }
        chain->boxes[chain->count++] = earlier;
    }
}

static struct ry_extraction answer_of(const struct chain *chain, struct ry_arena *arena)
{
    struct ry_extraction found = {.source = RY_SOURCE_BOX, .text = chain->boxes[0].content};

    if (chain->count > 1)
        found.list = listed(chain->boxes, chain->count, chain->has_or, arena);
    if (chain->joined == 1)
        return found;
    found.source = RY_SOURCE_BOXES;
    found.repeated = found.text;
    found.text = listed(chain->boxes, chain->joined, chain->has_or, arena);
    for (size_t i = 1; i < chain->joined; i++)
        if (!ry_str_equal(chain->boxes[i].content, chain->boxes[0].content))
            found.repeated = (struct ry_str){0};
    return found;
}

struct ry_commitment ry_read_boxes(struct ry_str text, size_t pair, struct ry_arena *arena)
{
    struct chain chain;
    struct box *last = &chain.boxes[0];

    if (!read_box(text, pair, last))
        return (struct ry_commitment){0};
    if (last->end == RY_NOT_FOUND)
        return (struct ry_commitment){
            .answer = {.source = RY_SOURCE_BOX, .problem = "the last box is never closed"},
            .firmness = RY_FIRM_COMMITMENT};
    if (ry_is_placeholder(last->content) && !ry_is_boxed(text, last->start))
        return (struct ry_commitment){.answer.source = RY_SOURCE_BOX, .start = last->start};
    chain.count = chain.joined = 1;
    chain.has_or = false;
    add_earlier_boxes(text, &chain);
    struct ry_commitment found = {.answer = answer_of(&chain, arena),
                                  .firmness = RY_FIRM_COMMITMENT,
                                  .start = chain.boxes[chain.joined - 1].start};
    size_t end = last->end;
    struct ry_str formula =
        ry_formula_around(text, last->start, end, ry_is_option_label(last->content));

    /* Joined boxes in brackets are a list all the same: "(\boxed{2}, \boxed{3})". */
    if (formula.size && (chain.joined == 1 || ry_str_find(formula, 0, ",") == RY_NOT_FOUND) &&
        (chain.joined == 1 || formula.data <= text.data + found.start)) {
        found.answer = (struct ry_extraction){.source = RY_SOURCE_FORMULA, .text = formula};
        if (formula.size <= last->end - last->start)
            found.answer.problem = "the last box is only a part of a formula";
        found.start = (size_t)(formula.data - text.data);
        end = found.start + formula.size;
    }
    found.before = ry_str_slice(text, 0, found.start);
    found.after = ry_str_from(text, end);
    return found;
}
