/* Where a statement starts and ends. */
#include "common/scoring/chat_marks.h"
#include "reward-verifier/scorers/math/extract/cues.h"
#include "reward-verifier/scorers/math/extract/pieces.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/lex/characters.h"

enum { LONGEST_STATEMENT = 2048, LONGEST_CLAUSE = 80, LONGEST_CUE = 12, LONGEST_OPTION_TEXT = 40 };

/* Steps over colons, space, the end of the cue's own bold type, and a bullet or fence. */
static size_t statement_start(struct ry_str text, size_t at)
{
    for (;;) {
        size_t next = ry_str_skip_any(text, at, ": \t\r\n}");
        size_t stars = ry_str_skip_any(text, next, "*");
        bool is_on_new_line = next > at && memchr(text.data + at, '\n', next - at);

        if (ry_str_has_at(text, next, "："))
            at = next + strlen("：");
        else if (stars > next && (next == at || !ry_is_space(text.data[next - 1])) &&
                 ry_is_one_of(ry_str_at(text, stars), ": \t\r\n"))
            at = stars;
        else if (is_on_new_line && ry_is_one_of(ry_str_at(text, next), "-*>") &&
                 ry_str_at(text, next + 1) == ' ')
            at = next + 2;
        else if (ry_str_has_at(text, next, "```"))
            at = ry_str_skip(text, next + 3, ry_is_letter);
        else
            return next;
    }
}

static bool ends_abbreviation(struct ry_str text, size_t period)
{
    static const char *const abbreviations[] = {"Mr", "Mrs", "Ms",     "Dr",
                                                "St", "sq",  "approx", "Rs"};
    size_t start = period;

    while (ry_is_letter(ry_str_at(text, start - 1)))
        start--;
    if (period == start + 1 && ry_is_upper(text.data[start]) && ry_str_at(text, start - 1) == '.' &&
        ry_str_at(text, period + 1) == ' ')
        return true; /* "U.S. Army" */
    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(abbreviations); i++)
        if (ry_str_is(ry_str_slice(text, start, period), abbreviations[i]))
            return true;
    return false;
}

/* The next byte that may end a sentence, or open a formula. */
static size_t next_sign(struct ry_str text, size_t at)
{
    static const bool is_sign[256] = {
        ['\n'] = true, ['.'] = true,  ['!'] = true,  ['?'] = true, ['<'] = true,
        ['$'] = true,  ['\\'] = true, [0xE3] = true, [0xEF] = true};

    while (at < text.size && !is_sign[(unsigned char)text.data[at]])
        at++;
    return at;
}

static bool ends_sentence(struct ry_str text, size_t at)
{
    char next = ry_str_at(text, ry_str_skip_any(text, at + 1, "*\""));
    bool is_last = !next || ry_is_space(next) || next == '<';

    switch (text.data[at]) {
    case '\n':
        return true;
    case '.':
        return (is_last || ry_str_has_at(text, at + 1, "\\n")) && ry_str_at(text, at - 1) != '.' &&
               !ends_abbreviation(text, at);
    case '!':
        return is_last && ry_str_at(text, at - 1) != '\\' &&
               !ry_is_one_of(ry_str_at(text, at + 2), "=+-*/\\");
    case '<':
        return ry_mark_at(text, at).size ||
               ry_str_equal_nocase(ry_str_slice(text, at, at + 8), RY_STR("</answer"));
    default:
        return ry_str_has_at(text, at, "。") || ry_str_has_at(text, at, "！");
    }
}

/* Whether the line at `at` opens with "- ", "2. ", "B) " or "(B) ". */
static bool is_list_item(struct ry_str text, size_t at)
{
    at = ry_str_skip_any(text, at, " \t\r\n(");
    char first = ry_str_at(text, at);
    size_t end = ry_is_digit(first) ? ry_str_skip(text, at, ry_is_digit) : at + ry_is_upper(first);

    return ry_is_one_of(ry_str_at(text, end), end > at ? ".)" : "-*") &&
           ry_str_at(text, end + 1) == ' ';
}

/* Steps or options under an "Answer:" heading are no statement, though the first looks like one. */
static bool opens_list(struct ry_str text, size_t start)
{
    size_t line = ry_str_line_start(text, start);
    struct ry_str rest = ry_str_slice(text, start, start + LONGEST_STATEMENT);

    return line > 0 && is_list_item(text, line) && is_list_item(rest, ry_str_find(rest, 0, "\n"));
}

static bool is_no_space(char c)
{
    return c != ' ';
}

/* The reason that follows an answer has values of its own: "17, since 10 + 7 = 17". */
static struct ry_str without_reason(struct ry_str sentence)
{
    size_t end = 0;

    while ((end = ry_str_skip(sentence, end, is_no_space)) < sentence.size &&
           !ry_str_has_at(sentence, end + 1, "because ") &&
           !ry_str_has_at(sentence, end - 1, ", since "))
        end++;
    if (end == sentence.size)
        return ry_str_trim(sentence);

    return ry_str_trim(ry_str_slice(sentence, 0, end - (ry_str_at(sentence, end - 1) == ',')));
}

/* The period of "B. 36" ends no sentence. */
static bool is_period_of_label(struct ry_str text, size_t period)
{
    size_t start = ry_str_skip_any(text, 0, "*");
    size_t next = ry_str_skip_any(text, period + 1, "* ");
    size_t end = period;

    while (end > start && text.data[end - 1] == '*')
        end--;
    if (text.data[period] != '.' || !ry_is_option_label(ry_str_slice(text, start, end)))
        return false;
    struct ry_str rest = ry_str_slice(text, next, next + LONGEST_OPTION_TEXT);
    char first = ry_str_at(rest, 0);

    return (rest.size < LONGEST_OPTION_TEXT || memchr(rest.data, '\n', rest.size)) &&
           (ry_is_digit(first) || ry_is_lower(first) || ry_is_one_of(first, "$\\"));
}

static struct ry_statement statement_at(struct ry_str context, struct ry_cue cue, size_t limit)
{
    struct ry_statement statement = {.context = context, .cue_start = cue.start};
    struct ry_str text = ry_str_slice(context, 0, limit);
    size_t cue_end = ry_cue_end(text, cue, &statement);

    if (cue_end == RY_NOT_FOUND)
        return ry_statement_before(context, cue);
    size_t start = statement_start(text, cue_end);
    size_t end = 0;

    if (opens_list(ry_str_from(text, cue_end), start - cue_end))
        return statement;
    statement.is_predicate &= !memchr(text.data + cue_end, ':', start - cue_end);
    text = ry_str_slice(text, start, start + LONGEST_STATEMENT);
    while ((end = next_sign(text, end)) < text.size &&
           (!ends_sentence(text, end) || is_period_of_label(text, end))) {
        if (text.data[end] == '?')
            return statement;
        end += ry_max(ry_formula_size(text, end), 1);
    }
    statement.text = without_reason(ry_str_slice(text, 0, end));
    if (ry_str_at(context, cue.start - 1) == '(' && ry_str_ends_with(statement.text, ")"))
        statement.text.size--;
    return statement;
}

/* The size of the no-break or other Unicode space at `at`, or 0. */
static size_t wide_space_size(struct ry_str text, size_t at)
{
    uint32_t code;
    size_t size = ry_is_one_of(text.data[at], "\xC2\xE2\xE3") ? ry_utf8_decode(text, at, &code) : 0;

    return size > 1 && ry_is_blank_character(code) ? size : 0;
}

static bool has_wide_space(struct ry_str cue)
{
    for (size_t at = 0; at < ry_min(cue.size, LONGEST_CUE); at++)
        if ((cue.data[at] & 0x80) && wide_space_size(cue, at))
            return true;
    return false;
}

/* Whether the cue at `at` is inside \text{...} or another font. */
static bool is_in_font(struct ry_str text, size_t at)
{
    size_t start = at;

    while (at - start < LONGEST_CLAUSE / 2 && (ry_is_letter(ry_str_at(text, start - 1)) ||
                                               ry_is_one_of(ry_str_at(text, start - 1), " ,(")))
        start--;
    if (ry_str_at(text, --start) != '{')
        return false;
    struct ry_str command = ry_word_before(text, start);

    return command.size && ry_str_at(text, start - command.size - 1) == '\\';
}

/* Blanks the brace that closes the cue's font, and the end of the formula that holds it. */
static void blank_closers(char *bytes, struct ry_str text, size_t cue)
{
    size_t at = cue;
    bool is_in_dollars = false;

    for (size_t i = ry_str_line_start(text, cue); i < cue; i++)
        is_in_dollars ^= bytes[i] == '$' && !ry_is_one_of(ry_str_at(text, i - 1), "$\\");
    for (size_t depth = 1; at < text.size && depth; at += 1U + (bytes[at] == '\\')) {
        depth += bytes[at] == '{';
        if (bytes[at] == '}' && --depth == 0)
            bytes[at] = ' ';
    }
    for (; at < text.size && bytes[at] != '\n'; at += 1U + (bytes[at] == '\\')) {
        if (ry_str_has_at(text, at, "\\(") || (bytes[at] == '$' && !is_in_dollars))
            return;
        if (bytes[at] == '$' || ry_str_has_at(text, at, "\\)") || ry_str_has_at(text, at, "\\]")) {
            memset(bytes + at, ' ', 1U + (bytes[at] == '\\' || ry_str_at(text, at + 1) == '$'));
            return;
        }
    }
}

struct ry_statement ry_statement_at(struct ry_str text, struct ry_cue cue, size_t limit,
                                    struct ry_arena *arena)
{
    bool may_be_set_apart =
        cue.kind == RY_CUE_ANSWER || cue.kind >= RY_CUE_CHINESE || cue.kind == RY_CUE_OPTION;
    bool has_font = may_be_set_apart && is_in_font(text, cue.start);

    if (!has_font &&
        !(may_be_set_apart && has_wide_space(ry_str_from(text, cue.start + cue.size - 1))))
        return statement_at(text, cue, limit);

    /* It is read from a copy that has only plain spaces, and no end of a font. */
    size_t start = cue.start - ry_min(cue.start, LONGEST_CLAUSE);
    struct ry_str near = ry_str_slice(text, start, ry_min(limit, cue.start + LONGEST_STATEMENT));
    char *plain = ry_arena_alloc(arena, near.size);
    size_t word = cue.start - start;
    size_t size = 0;

    if (!plain)
        return (struct ry_statement){0};
    for (size_t from = 0, width; from < near.size; from += ry_max(width, 1)) {
        width = wide_space_size(near, from);
        cue.start = from <= word ? size : cue.start;
        plain[size++] = (char)(width ? ' ' : near.data[from]);
    }
    if (has_font)
        blank_closers(plain, (struct ry_str){plain, size}, cue.start);
    return statement_at((struct ry_str){plain, size}, cue, size);
}
