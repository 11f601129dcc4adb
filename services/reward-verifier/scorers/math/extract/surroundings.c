#include "reward-verifier/scorers/math/extract/surroundings.h"

#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/lex/opposites.h"
#include "reward-verifier/scorers/math/lex/units.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"

enum { NEAR = 24, LONGEST_TEXT = 64, LONGEST_CONTEXT = 1024 };

static struct ry_str near_after(const struct ry_extraction *answer, size_t reach)
{
    struct ry_str text = ry_str_slice(answer->after, 0, reach);

    return ry_str_from(text, ry_after_decoration(text, 0));
}

static struct ry_str first_clause(struct ry_str text)
{
    size_t end = 0;

    while (!ry_is_stop(text, end) && !ry_is_comma(text, end))
        end++;
    return ry_str_slice(text, 0, end);
}

struct ry_str ry_scale_after(const struct ry_extraction *answer)
{
    struct ry_str text = near_after(answer, NEAR);
    struct ry_str word = ry_word_at(text, 0);

    /* Not "hundred-dollar bills". */
    const struct ry_lexicon_row *row =
        word.size && ry_str_at(text, word.size) != '-' ? ry_vocabulary_find(word) : NULL;

    return row && row->kind == RY_TOKEN_SCALE ? word : RY_STR("");
}

struct ry_str ry_unit_after(const struct ry_extraction *answer, bool with_rate)
{
    struct ry_str clause = first_clause(near_after(answer, LONGEST_TEXT));
    size_t end = 0;

    for (size_t at = 0; at < clause.size; at = ry_after_decoration(clause, end)) {
        bool has_slash = clause.data[at] == '/';
        struct ry_str word = ry_word_at(clause, at += has_slash);
        const struct ry_lexicon_row *unit = ry_unit_find(word);

        if (!unit)
            return RY_STR("");

        /* In "\boxed{5} per hour", what is counted goes unsaid. */
        if ((has_slash || unit->kind == RY_UNIT_PER) && (!end || !with_rate))
            break;
        end = at + word.size;
    }
    return ry_str_slice(clause, 0, end);
}

/* The senses that the words of `text` have in a group, as bits. */
static unsigned senses_in(struct ry_str text, int group)
{
    unsigned senses = 0;

    for (size_t at = 0; at < text.size; at++) {
        struct ry_str word = ry_word_at(text, at);
        const struct ry_lexicon_row *row = word.size ? ry_opposite_find(word) : NULL;

        if (row && row->kind == group && ry_str_at(text, at - 1) != '\\')
            senses |= 1U << row->detail;
        at += word.size;
    }
    return senses;
}

static struct ry_str words_before(const struct ry_extraction *answer)
{
    struct ry_str text = answer->before;
    size_t start = text.size;

    if (answer->stated.size)
        return ry_str_slice(answer->stated, 0, LONGEST_TEXT);
    while (start && !ry_is_stop(text, start - 1) && text.data[start - 1] != ',' &&
           text.size - start < NEAR)
        start--;
    return ry_str_from(text, start);
}

bool ry_says_opposite(const struct ry_extraction *answer, struct ry_str gold)
{
    struct ry_str before = words_before(answer);
    struct ry_str after = first_clause(near_after(answer, LONGEST_TEXT));

    for (int group = RY_NEGATING_GROUP + 1; group < RY_OPPOSITE_GROUPS; group++) {
        unsigned wanted = senses_in(gold, group);
        unsigned said = wanted ? senses_in(before, group) | senses_in(after, group) |
                                     senses_in(answer->text, group)
                               : 0;

        if (said && !(said & wanted))
            return true;
    }
    return false;
}

/* The rest of the line, unless that is a sentence: one with a word such as "is" or "the", or words
 * with a stop after them, as in "Good luck." */
static struct ry_str option_text_after(const struct ry_extraction *answer)
{
    struct ry_str rest = near_after(answer, LONGEST_TEXT);

    rest = ry_str_from(rest, ry_str_skip_any(rest, 0, ".:)* "));
    struct ry_str line = ry_str_slice(rest, 0, ry_str_find(rest, 0, "\n"));

    for (size_t at = 0; at < line.size; at += 1 + ry_word_at(line, at).size)
        if (ry_roles_of(ry_word_at(line, at)))
            return RY_STR("");
    if (line.size == rest.size && answer->after.size > LONGEST_TEXT)
        return RY_STR("");
    line = ry_str_trim(line);
    if (ry_is_one_of(ry_str_at(line, line.size - 1), ".!?") && ry_is_in_word(line, line.size - 2))
        return RY_STR("");
    while (ry_is_one_of(ry_str_at(line, line.size - 1), ".*$ "))
        line.size--;
    return line;
}

/* The letter of "(C)" or "C." at the end of the text. */
static struct ry_str label_before(struct ry_str text)
{
    while (ry_is_one_of(ry_str_at(text, text.size - 1), " $*}\\("))
        text.size--;
    char mark = ry_str_at(text, text.size - 1);
    char opening = ry_str_at(text, text.size - 3);
    struct ry_str letter = ry_word_before(text, text.size - 1);
    bool is_label =
        mark == ')' ? opening == '(' : mark == '.' && (!opening || ry_is_one_of(opening, "*\n"));

    return is_label && ry_is_option_label(letter) && !ry_is_alnum(ry_str_at(text, text.size - 4))
               ? letter
               : RY_STR("");
}

struct ry_str ry_whole_option(const struct ry_extraction *answer, struct ry_arena *arena)
{
    bool has_letter = ry_names_option(answer->text);
    struct ry_str label = has_letter ? answer->text : label_before(answer->before);
    struct ry_str text = has_letter ? option_text_after(answer) : answer->text;
    size_t letter = 0;

    if (!label.size)
        label = ry_option_named_by(answer->after);
    if (!label.size || !text.size)
        return RY_STR("");
    while (!ry_is_upper(label.data[letter]))
        letter++;
    return ry_str_of(ry_arena_format(arena, "(%c) %.*s", label.data[letter], RY_STR_ARG(text)));
}

/* Problems define * as they please. */
static bool is_arithmetic(char c)
{
    return ry_is_digit(c) || ry_is_one_of(c, " +-/^.(){}");
}

static size_t operator_size(struct ry_str name)
{
    static const char *const names[] = {"\\times", "\\cdot",  "\\div",
                                        "\\frac",  "\\dfrac", "\\sqrt"};

    for (size_t i = 0; i < RY_COUNT(names); i++)
        if (ry_str_is(name, names[i]))
            return name.size;
    return 0;
}

static bool is_sign(struct ry_str text, size_t at)
{
    return ry_str_at(text, at) == '=' || ry_str_has_at(text, at, "\\approx");
}

/* As the second sign in "$30 + $45" does not. */
static bool opens_formula(struct ry_str text, size_t dollar)
{
    struct ry_str line = ry_str_slice(text, ry_str_line_start(text, dollar), dollar);
    struct ry_str before = ry_str_trim(line);

    return !before.size || ry_str_is(before, "$") ||
           (ry_str_count(line, "$") % 2 == 0 && line.size > before.size &&
            !is_arithmetic(before.data[before.size - 1]) &&
            ry_word_before(before, before.size).size != 1);
}

/* The last side of a chain with its sign, as in "20 + 30 =", if all of that side is arithmetic. */
static struct ry_str side_before(struct ry_str text)
{
    text = ry_str_trim(text);
    size_t at = text.size - (ry_str_ends_with(text, "\\approx") ? strlen("\\approx") : 1);

    if (!is_sign(text, at))
        return RY_STR("");
    for (size_t size = 1; size && text.size - at < LONGEST_TEXT; at -= size) {
        size_t letters = ry_word_before(text, at).size;

        size = letters ? operator_size(ry_str_slice(text, at - letters - 1, at))
                       : is_arithmetic(ry_str_at(text, at - 1));
    }
    if (ry_str_has_at(text, at - 1, "\\("))
        return ry_str_from(text, at + 1);
    if (ry_str_at(text, at - 1) == '$')
        return opens_formula(text, at - 1) ? ry_str_from(text, at) : RY_STR("");
    return !at || text.data[at - 1] == '=' || ry_str_has_at(text, at - 2, "\\[")
               ? ry_str_from(text, at)
               : RY_STR("");
}

static struct ry_str side_after(struct ry_str text)
{
    size_t at = ry_str_skip_any(text, 0, " ");

    if (!is_sign(text, at))
        return RY_STR("");
    at += text.data[at] == '=' ? 1 : strlen("\\approx");
    for (size_t size = 1; size && at < LONGEST_TEXT; at += size)
        size = ry_str_at(text, at) == '\\'
                   ? operator_size(ry_str_slice(text, at, ry_str_skip(text, at + 1, ry_is_letter)))
                   : is_arithmetic(ry_str_at(text, at));
    return at == text.size || text.data[at] == '$' || ry_str_has_at(text, at, "\\)") ||
                   ry_str_has_at(text, at, "\\]")
               ? ry_str_slice(text, 0, at)
               : RY_STR("");
}

/* In another base, modulo a number or after rounding, "=" means something else. */
static bool changes_equality(struct ry_str text)
{
    static const char *const words[] = {"base",    "inary",    "octal", "hexadecimal",
                                        "mod",     "emainder", "digit", "ound",
                                        "nearest", "defin",    "stimat"};

    for (size_t i = 0; i < RY_COUNT(words); i++)
        if (ry_str_find(text, 0, words[i]) != RY_NOT_FOUND)
            return true;
    return false;
}

bool ry_links_are_exact(const struct ry_extraction *answer, struct ry_str prompt)
{
    struct ry_str before = answer->before;

    return !changes_equality(
               ry_str_from(before, before.size - ry_min(before.size, LONGEST_CONTEXT))) &&
           !changes_equality(
               ry_str_from(prompt, prompt.size - ry_min(prompt.size, LONGEST_CONTEXT)));
}

struct ry_str ry_whole_chain(const struct ry_extraction *answer, struct ry_arena *arena)
{
    struct ry_str left = side_before(answer->before);
    struct ry_str right = side_after(answer->after);

    /* In "3 at $25 = \boxed{75}", nothing closes the dollar sign. */
    if (left.size && left.data > answer->before.data && left.data[-1] == '$' &&
        ry_str_find(ry_str_slice(answer->after, 0, LONGEST_TEXT), 0, "$") == RY_NOT_FOUND)
        left = RY_STR("");
    if (!left.size && !right.size)
        return RY_STR("");

    /* What follows the box may make the link hold, as in 0.5 = \boxed{50}\%, and a count may be
     * rounded up or down. */
    if ((!right.size && !ry_is_stop(near_after(answer, NEAR), 0)) ||
        (ry_str_ends_with(left, "\\approx") && ry_str_is_digits(answer->text)))
        return RY_STR("");
    return ry_str_of(ry_arena_format(arena, "%.*s %.*s %.*s", RY_STR_ARG(left),
                                     RY_STR_ARG(answer->text), RY_STR_ARG(right)));
}
