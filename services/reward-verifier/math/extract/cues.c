/* Where a statement starts and ends: "The answer is ...", "Answer: ..." and their Chinese forms. */
#include "reward-verifier/marks.h"
#include "reward-verifier/math/extract/commitments.h"
#include "reward-verifier/math/extract/pieces.h"
#include "reward-verifier/math/lex/characters.h"
#include "reward-verifier/math/lex/words.h"

enum {
    LONGEST_STATEMENT = 2048,
    LONGEST_CLAUSE = 80,
    LONGEST_CUE = 12,
    MOST_WORDS_BEFORE_VERB = 8,
};

static size_t skip_first_of(struct ry_str text, size_t at, const char *const *spellings)
{
    for (; *spellings; spellings++)
        if (ry_str_has_at(text, at, *spellings))
            return at + strlen(*spellings);
    return at;
}

static size_t after_chinese_cue(struct ry_str text, size_t word)
{
    static const char *const cues[] = {"答案应该是", "答案应为", "答案就是", "答案是", "答案为",
                                       "答案选",     "答案：",   "答案:",    "答案】", "答案**",
                                       "答：",       "答:",      "故选",     NULL};
    size_t end = skip_first_of(text, word, cues);
    struct ry_str before = ry_str_slice(text, 0, word);

    return end == word || ry_str_ends_with(before, "这个") || ry_str_ends_with(before, "错误")
               ? RY_NOT_FOUND
               : end;
}

static bool is_heading(struct ry_str text, size_t word)
{
    if (word >= 6 && ry_str_equal_nocase(ry_str_slice(text, word - 6, word), RY_STR("final ")))
        word -= 6;
    while (ry_is_one_of(ry_str_at(text, word - 1), "#* "))
        word--;
    return word == 0 || text.data[word - 1] == '\n';
}

static size_t after_english_cue(struct ry_str text, size_t word)
{
    static const char *const verbs[] = {"is",        "are",     "equals",  "will be", "would be",
                                        "should be", "must be", "becomes", NULL};
    size_t at = word + strlen("answer");

    at += ry_to_lower(ry_str_at(text, at)) == 's';
    if (ry_is_letter(ry_str_at(text, word - 1)) || ry_is_letter(ry_str_at(text, at)))
        return RY_NOT_FOUND;
    at = ry_str_skip_any(text, at, " *_}\r");
    if (ry_is_one_of(ry_str_at(text, at), ":=") || ry_str_has_at(text, at, "：") ||
        (ry_str_at(text, at) == '\n' && is_heading(text, word)))
        return at + (text.data[at] == '=');
    bool has_phrase = ry_str_has_at(text, at, "to ") || ry_str_has_at(text, at, "for ") ||
                      ry_str_has_at(text, at, "in ") || ry_str_has_at(text, at, "here ") ||
                      ry_str_has_at(text, at, "choice ");

    /* "The answer to the question is". */
    for (size_t words = 0; words <= (has_phrase ? MOST_WORDS_BEFORE_VERB : 0); words++) {
        size_t end = skip_first_of(text, at, verbs);

        if (end > at && !ry_is_letter(ry_str_at(text, end)))
            return end;
        end = ry_str_skip(text, at, ry_is_letter);
        if (end == at || ry_str_at(text, end) != ' ')
            break;
        at = end + 1;
    }
    return RY_NOT_FOUND;
}

static bool is_word_character(char c)
{
    return ry_is_letter(c) || c == '\'';
}

/* "If the answer is 5" and "let me check the answer:" state nothing. */
static bool is_only_supposed(struct ry_str text, size_t word)
{
    size_t start = word;

    while (word - start < LONGEST_CLAUSE &&
           (is_word_character(ry_str_at(text, start - 1)) || ry_str_at(text, start - 1) == ' '))
        start--;
    while (start < word) {
        size_t end = ry_str_skip(ry_str_slice(text, 0, word), start, is_word_character);
        enum ry_word_class class = ry_word_class(ry_str_slice(text, start, end), NULL);

        if (class == RY_WORD_DOUBT || class == RY_WORD_CHECKING)
            return true;
        start = end + 1;
    }
    return false;
}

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
    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(abbreviations); i++)
        if (ry_str_is(ry_str_slice(text, start, period), abbreviations[i]))
            return true;
    return false;
}

static bool is_plain_prose(char c)
{
    return ry_is_alnum(c) || c == ' ';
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
        return ry_special_token_size(text, at) ||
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

/* "17. Or 14." */
static bool is_followed_by_alternative(struct ry_str text, size_t end)
{
    size_t next = ry_str_skip_any(text, end, ".*! \r\n");

    return ry_str_equal_nocase(ry_str_slice(text, next, next + 3), RY_STR("or ")) &&
           !ry_is_lower(ry_str_at(text, next + 3));
}

/* The reason that follows an answer has values of its own: "17, since 10 + 7 = 17". */
static struct ry_str without_reason(struct ry_str sentence)
{
    size_t end =
        ry_min(ry_str_find(sentence, 0, " because "), ry_str_find(sentence, 0, ", since "));

    return ry_str_trim(ry_str_slice(sentence, 0, end - (ry_str_at(sentence, end - 1) == ',')));
}

static struct ry_str statement_at(struct ry_str text, size_t word)
{
    size_t cue_end = ry_is_letter(text.data[word]) ? after_english_cue(text, word)
                                                   : after_chinese_cue(text, word);

    if (cue_end == RY_NOT_FOUND || is_only_supposed(text, word))
        return RY_STR("");
    size_t start = statement_start(text, cue_end);
    size_t end = 0;

    if (opens_list(ry_str_from(text, cue_end), start - cue_end))
        return RY_STR("");
    text = ry_str_slice(text, start, start + LONGEST_STATEMENT);
    while ((end = ry_str_skip(text, end, is_plain_prose)) < text.size &&
           !ends_sentence(text, end)) {
        if (text.data[end] == '?')
            return RY_STR("");
        end += ry_max(ry_formula_size(text, end), 1);
    }
    return is_followed_by_alternative(text, end) ? RY_STR("")
                                                 : without_reason(ry_str_slice(text, 0, end));
}

/* The size of the no-break or other Unicode space at `at`, or 0. */
static size_t wide_space_size(struct ry_str text, size_t at)
{
    uint32_t code;
    size_t size = ry_is_one_of(text.data[at], "\xC2\xE2\xE3") ? ry_utf8_decode(text, at, &code) : 0;

    return size > 1 && ry_is_blank_character(code) ? size : 0;
}

struct ry_str ry_statement_at(struct ry_str text, size_t word, struct ry_arena *arena)
{
    size_t start = word - ry_min(word, LONGEST_CLAUSE);
    struct ry_str near = ry_str_slice(text, start, word + LONGEST_STATEMENT);
    size_t at = word - start;
    size_t cue_end = ry_min(near.size, at + LONGEST_CUE);

    while (at < cue_end && ((signed char)near.data[at] >= 0 || !wide_space_size(near, at)))
        at++;
    char *plain = at < cue_end ? ry_arena_alloc(arena, near.size) : NULL;
    size_t size = 0;

    if (!plain)
        return statement_at(text, word);
    /* The cue is set with other spaces than ' ', so it is read from a copy that has none. */
    for (size_t from = 0, width; from < near.size; from += ry_max(width, 1)) {
        width = wide_space_size(near, from);
        at = from == word - start ? size : at;
        plain[size++] = (char)(width ? ' ' : near.data[from]);
    }
    return statement_at((struct ry_str){plain, size}, at);
}
