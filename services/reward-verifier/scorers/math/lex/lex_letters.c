/* Runs of letters: a known name, a word, or variables written side by side. */
#include "reward-verifier/scorers/math/lex/lexer.h"
#include "reward-verifier/scorers/math/lex/units.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/tree/node.h"

#include <unictype.h>

enum { LONGEST_PRODUCT_IN_FORMULA = 4, LONGEST_JOINED_NAMES = 10, CHINESE_CHARACTER_SIZE = 3 };

static bool is_listed(struct ry_str word, const char *pairs)
{
    for (; *pairs; pairs += 2 + (pairs[2] == ' '))
        if (ry_str_equal_nocase(word, (struct ry_str){pairs, 2}))
            return true;
    return false;
}

static bool is_all_capitals(struct ry_str run)
{
    return ry_str_skip(run, 0, ry_is_upper) == run.size;
}

/* No word lacks a vowel, has a capital after a small letter, or uses up a stretch of the alphabet
 * as "abc" and "uvw" do. */
static bool looks_like_variables(struct ry_str run)
{
    uint32_t letters = 0;
    bool has_vowel = false;

    for (size_t i = 0; i < run.size; i++) {
        if (i > 0 && ry_is_upper(run.data[i]) && ry_is_lower(run.data[i - 1]))
            return true;
        letters |= 1U << (ry_to_lower(run.data[i]) - 'a');
        has_vowel |= ry_is_one_of(ry_to_lower(run.data[i]), "aeiou");
    }
    if (letters)
        letters >>= __builtin_ctz(letters);
    return !has_vowel || (run.size < 26 && letters == (1U << run.size) - 1);
}

/* A dash with letters on both sides, and a word on one: "star-shaped", "T-shirt". */
static bool is_hyphen(struct ry_str text, size_t at)
{
    struct ry_str after = ry_str_slice(text, at + 1, ry_str_skip(text, at + 1, ry_is_letter));

    return ry_str_at(text, at) == '-' && ry_is_letter(ry_str_at(text, at - 1)) &&
           ((after.size > 3 && !looks_like_variables(after)) ||
            ry_word_class(after, NULL) == RY_WORD_NUMBER);
}

static bool is_inside_formula(const struct ry_lexer *lexer, size_t end)
{
    size_t next = ry_str_skip(lexer->text, end, ry_is_space);

    if (is_hyphen(lexer->text, end) || is_hyphen(lexer->text, lexer->at - 1))
        return false;
    switch (ry_lexer_before(lexer, 1)->kind) {
    case RY_TOKEN_NUMBER:
    case RY_TOKEN_LETTER:
    case RY_TOKEN_CLOSE:
    case RY_TOKEN_GROUP_CLOSE:
        if (!lexer->is_spaced)
            return true;
        break;
    case RY_TOKEN_PLUS:
    case RY_TOKEN_MINUS:
    case RY_TOKEN_TIMES:
    case RY_TOKEN_DIVIDE:
    case RY_TOKEN_RELATION:
    case RY_TOKEN_FUNCTION:
    case RY_TOKEN_ACCENT:
        return true;
    default:
        break;
    }
    return lexer->open_groups || ry_is_one_of(ry_str_at(lexer->text, next), "+-/^_\\") ||
           (ry_str_at(lexer->text, next) == '*' && ry_str_at(lexer->text, next + 1) != '*');
}

/* Whether the run may be a unit by where it stands: after a number or a unit, and in no sum. */
static bool stands_as_unit(const struct ry_lexer *lexer, size_t end)
{
    enum ry_token_kind before = ry_lexer_before(lexer, 1)->kind;

    return before != RY_TOKEN_PLUS && before != RY_TOKEN_MINUS && before != RY_TOKEN_RELATION &&
           !ry_is_one_of(ry_str_at(lexer->text, ry_str_skip(lexer->text, end, ry_is_space)), "+-_");
}

/* Two letters are a product, as in 2mg, unless they cannot well be anything but a unit. */
static bool is_unit(const struct ry_lexer *lexer, struct ry_str run, size_t end)
{
    const struct ry_lexicon_row *unit = lexer->count ? ry_unit_find(run) : NULL;

    if (!unit)
        return false;
    if (run.size > 2 || lexer->font == RY_FONT_UPRIGHT)
        return true;
    if (unit->kind == RY_UNIT_HALF_OF_DAY && ry_lexer_before(lexer, 2)->kind == RY_TOKEN_COLON)
        return true;
    if (!stands_as_unit(lexer, end))
        return false;
    if (is_listed(run, "cm km mm kg ft ml lb oz sq hz ev") && !ry_str_is(run, "mM") &&
        !ry_str_is(run, "Mm") && !ry_str_is(run, "kM"))
        return true;
    return lexer->is_spaced && ry_lexer_before(lexer, 1)->kind == RY_TOKEN_NUMBER &&
           (!is_listed(run, "mg ms ma mv") || run.data[1] == 'V' ||
            (lexer->flags & RY_READ_AS_PROSE));
}

static bool is_word(const struct ry_lexer *lexer, struct ry_str run, size_t end)
{
    enum ry_token_kind before = ry_lexer_before(lexer, 1)->kind;

    if (run.size == 1)
        return false;
    if (lexer->font == RY_FONT_TEXT || is_unit(lexer, run, end) ||
        (before == RY_TOKEN_WORD && lexer->is_spaced))
        return true;
    if (is_inside_formula(lexer, end))
        return run.size > LONGEST_PRODUCT_IN_FORMULA && !looks_like_variables(run);
    if (is_all_capitals(run))
        return before != RY_TOKEN_NUMBER;
    return run.size == 2 ? is_listed(run, "no is of in to") : !looks_like_variables(run);
}

/* A short word in the font of variables may be their product after all. */
static bool is_read_as_word(struct ry_lexer *lexer, struct ry_str run, size_t end)
{
    if (!is_word(lexer, run, end))
        return false;
    if (lexer->font != RY_FONT_MATH || run.size > 3 || !ry_unit_find(run))
        return true;
    lexer->other_readings |= RY_READ_AS_PRODUCT;
    return !(lexer->flags & RY_READ_AS_PRODUCT);
}

/* "min" and "sec" are units, and "floor" is a word, where no argument follows. */
static bool lacks_argument(const struct ry_lexer *lexer, size_t end)
{
    size_t next = ry_str_skip_any(lexer->text, end, lexer->font == RY_FONT_MATH ? " " : " }");

    return next == lexer->text.size || ry_is_one_of(lexer->text.data[next], ".,;:=/)}$");
}

/* The "negative" of "8 negative roots" is no sign. */
static bool is_adjective(const struct ry_lexer *lexer, struct ry_str run, size_t end)
{
    return ry_str_is(run, "negative") && ry_lexer_before(lexer, 1)->kind == RY_TOKEN_NUMBER &&
           ry_is_letter(ry_str_at(lexer->text, ry_str_skip_any(lexer->text, end, " ")));
}

/* Names typed without a space between: sinx, xlnx, pir. Returns the size of the first. */
static size_t leading_name_size(struct ry_str run)
{
    if (run.size > LONGEST_JOINED_NAMES)
        return 0;
    for (size_t start = 0; start < 2; start++) {
        for (size_t end = run.size; end >= start + 2; end--) {
            const struct ry_lexicon_row *row = ry_vocabulary_find(ry_str_slice(run, start, end));
            struct ry_str rest = ry_str_from(run, end);
            bool is_name = row && (row->kind == RY_TOKEN_FUNCTION || row->kind == RY_TOKEN_ROOT ||
                                   ry_str_is(ry_lexicon_canonical(row), "π"));

            if (is_name && (!start || ry_is_one_of(run.data[0], "xyknr")) &&
                (rest.size == 0 || ry_str_at(rest, 0) == 'x' || ry_str_is(rest, "r")))
                return start ? start : end;
        }
    }
    return 0;
}

static const struct ry_lexicon_row *number_set(char letter)
{
    const char command[] = {'\\', letter};
    const struct ry_lexicon_row *row = ry_vocabulary_find((struct ry_str){command, 2});

    return row && row->kind == RY_TOKEN_NUMBER_SET ? row : NULL;
}

static void lex_letter(struct ry_lexer *lexer)
{
    const struct ry_token *before = ry_lexer_before(lexer, 1);
    struct ry_str letter = ry_str_slice(lexer->text, lexer->at, lexer->at + 1);
    char next = ry_str_at(lexer->text, ry_str_skip(lexer->text, ++lexer->at, ry_is_space));
    bool names_set = lexer->font == RY_FONT_BLACKBOARD ||
                     (before->kind == RY_TOKEN_RELATION && before->detail == RY_RELATION_IN);
    bool follows_number = before->kind == RY_TOKEN_NUMBER && lexer->is_spaced;

    if (names_set && number_set(letter.data[0])) {
        ry_lexer_emit_row(lexer, number_set(letter.data[0]));
    } else if (letter.data[0] == 'U' && before->kind == RY_TOKEN_CLOSE &&
               ry_is_one_of(next, "([")) {
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("∪")));
    } else if (letter.data[0] == 'x' && follows_number && ry_is_digit(next)) {
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("×")));
    } else {
        ry_lexer_emit(lexer, RY_TOKEN_LETTER, 0, letter);
        if (follows_number && (lexer->flags & RY_READ_AS_PROSE) && !lexer->in_dollars &&
            !ry_is_one_of(next, "+-") && !lexer->arena->failed)
            lexer->tokens[lexer->count - 1].is_upright = true;
    }
}

static bool is_dotted_half_of_day(struct ry_str text, size_t at)
{
    return ry_is_one_of(text.data[at], "apAP") && ry_str_at(text, at + 1) == '.' &&
           ry_to_lower(ry_str_at(text, at + 2)) == 'm';
}

/* The "np." of np.pi, or the "math." of math.sqrt. */
static size_t module_name_size(struct ry_str text, size_t at)
{
    static const char *const modules[] = {"np.", "numpy.", "math.", "sp.", "sympy."};

    for (size_t i = 0; i < RY_COUNT(modules); i++)
        if (ry_str_has_at(text, at, modules[i]) &&
            ry_is_letter(ry_str_at(text, at + strlen(modules[i]))))
            return strlen(modules[i]);
    return 0;
}

void ry_lex_letters(struct ry_lexer *lexer)
{
    lexer->at += module_name_size(lexer->text, lexer->at);
    size_t end = is_dotted_half_of_day(lexer->text, lexer->at)
                     ? lexer->at + 3
                     : ry_str_skip(lexer->text, lexer->at, ry_is_letter);
    struct ry_str run = ry_str_slice(lexer->text, lexer->at, end);
    size_t name_size = run.size > 2 && lexer->font != RY_FONT_TEXT ? leading_name_size(run) : 0;

    if (lexer->font == RY_FONT_UPRIGHT && ry_str_is(run, "tr"))
        run = RY_STR("trace"); /* In italics it is t times r. */
    if (name_size && !ry_vocabulary_find(run)) {
        end = lexer->at + name_size;
        run = ry_str_slice(run, 0, name_size);
    }
    const struct ry_lexicon_row *row = run.size > 1 ? ry_vocabulary_find(run) : NULL;

    if (row && !(row->kind == RY_TOKEN_FUNCTION && lacks_argument(lexer, end)) &&
        !is_adjective(lexer, run, end)) {
        ry_lexer_emit_row(lexer, row);
        lexer->at = end;
    } else if (row || ry_str_at(run, 1) == '.' || is_read_as_word(lexer, run, end)) {
        ry_lexer_emit(lexer, RY_TOKEN_WORD, 0, run);
        lexer->at = end;
    } else {
        while (lexer->at < end)
            lex_letter(lexer);
    }
}

/* Greek letters are variables, and Chinese has no spaces between its words. */
static bool is_foreign_letter(uint32_t code)
{
    return code >= 0xC0 && !(code >= 0x370 && code <= 0x3FF) && !ry_is_chinese(code) &&
           !(code >= 0x2000 && code <= 0x2BFF) && code <= 0xFFFF &&
           uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_M);
}

bool ry_lex_foreign_word(struct ry_lexer *lexer)
{
    size_t end = lexer->at;
    bool is_foreign = false;

    while ((end = ry_str_skip(lexer->text, end, ry_is_letter)) < lexer->text.size &&
           (unsigned char)lexer->text.data[end] > 0x7F) {
        uint32_t code;
        size_t size = ry_utf8_decode(lexer->text, end, &code);

        if (!is_foreign_letter(code))
            break;
        is_foreign = true;
        end += size;
    }
    if (!is_foreign)
        return false;
    struct ry_str word = ry_str_slice(lexer->text, lexer->at, end);
    const struct ry_lexicon_row *row = ry_vocabulary_find(word);

    if (row)
        ry_lexer_emit_row(lexer, row);
    else
        ry_lexer_emit(lexer, RY_TOKEN_WORD, 0, word);
    lexer->at = end;
    return true;
}

/* The value of numerals such as 四十二 or 一百零五; -1 for any other text. */
static int chinese_number(struct ry_str run)
{
    static const int places[] = {10, 100, 1000};
    int total = 0;
    int digit = 0;
    int last_place = 10000;

    for (size_t at = 0; at < run.size; at += CHINESE_CHARACTER_SIZE) {
        size_t found = ry_str_search(RY_STR("零一二三四五六七八九十百千"), 0,
                                     ry_str_slice(run, at, at + CHINESE_CHARACTER_SIZE));
        size_t index = found / CHINESE_CHARACTER_SIZE;

        if (found == RY_NOT_FOUND || (index < 10 ? digit != 0 : places[index - 10] >= last_place))
            return -1;
        if (index < 10) {
            digit = (int)index;
            last_place = index ? last_place : 10;
        } else {
            last_place = places[index - 10];
            total += (digit ? digit : 1) * last_place;
            digit = 0;
        }
    }
    /* A last digit takes the next place down: 一百五 is 150. */
    return total + (total ? digit * last_place / 10 : digit);
}

void ry_lex_chinese(struct ry_lexer *lexer)
{
    size_t end = lexer->at;
    uint32_t code;

    while (end < lexer->text.size && ry_utf8_decode(lexer->text, end, &code) && ry_is_chinese(code))
        end += CHINESE_CHARACTER_SIZE;
    struct ry_str run = ry_str_slice(lexer->text, lexer->at, end);

    for (size_t characters = 2; characters > 0; characters--) {
        struct ry_str name = ry_str_slice(run, 0, characters * CHINESE_CHARACTER_SIZE);
        const struct ry_lexicon_row *row = ry_vocabulary_find(name);

        if (row && (name.size == run.size || row->kind == RY_TOKEN_SCALE)) {
            ry_lexer_emit_row(lexer, row);
            lexer->at += name.size;
            return;
        }
    }
    int number = chinese_number(run);

    if (number < 0)
        ry_lexer_emit(lexer, RY_TOKEN_WORD, 0, run);
    else
        ry_lexer_emit(lexer, RY_TOKEN_NUMBER, 0,
                      ry_str_of(ry_arena_format(lexer->arena, "%d", number)));
    lexer->at = end;
}
