#include "reward-verifier/scorers/math/lex/characters.h"
#include "reward-verifier/scorers/math/lex/lexer.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/tree/node.h"

enum { LONGEST_CUE = 4 }; /* In tokens. */

/* A dollar sign before a digit, with no other to close it, is money. */
static void lex_dollar(struct ry_lexer *lexer)
{
    size_t end = ry_str_skip_any(lexer->text, lexer->at, "$");

    if (!lexer->in_dollars && ry_is_digit(ry_str_at(lexer->text, end)) &&
        ry_str_find(lexer->text, end, "$") == RY_NOT_FOUND) {
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("\\$")));
    } else {
        lexer->in_dollars = !lexer->in_dollars;
        lexer->is_spaced = true;
    }
    lexer->at = end;
}

/* Between operands two stars are a power; anywhere else they are Markdown. */
static void lex_stars(struct ry_lexer *lexer)
{
    size_t end = ry_str_skip_any(lexer->text, lexer->at, "*");
    char before = ry_str_at(lexer->text, lexer->at - 1);
    char after = ry_str_at(lexer->text, end);
    bool is_tight = (ry_is_alnum(before) || before == ')') &&
                    (ry_is_alnum(after) || after == '(' || after == '-');

    if (lexer->count && (is_tight || (before == ' ' && after == ' ')))
        ry_lexer_emit(lexer, RY_TOKEN_POWER, 0, RY_STR("^"));
    lexer->at = end;
}

/* ^\prime and ^{\prime\prime} are ' and ''. */
static bool lex_raised_primes(struct ry_lexer *lexer)
{
    size_t at = ry_str_skip_any(lexer->text, lexer->at + 1, " ");
    bool in_braces = ry_str_at(lexer->text, at) == '{';
    size_t primes = 0;

    for (at += in_braces;
         ry_str_has_at(lexer->text, ry_str_skip_any(lexer->text, at, " "), "\\prime"); primes++)
        at = ry_str_skip_any(lexer->text, at, " ") + strlen("\\prime");
    if (!primes ||
        (in_braces && ry_str_at(lexer->text, ry_str_skip_any(lexer->text, at, " ")) != '}'))
        return false;
    lexer->at = in_braces ? ry_str_skip_any(lexer->text, at, " ") + 1 : at;
    while (primes--)
        ry_lexer_emit(lexer, RY_TOKEN_PRIME, 0, RY_STR("'"));
    return true;
}

static size_t operator_size(struct ry_str text, size_t at)
{
    static const char *const long_operators[] = {"...", "+/-", "<=", ">=", "==", ":=", "->"};

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(long_operators); i++)
        if (ry_str_has_at(text, at, long_operators[i]))
            return strlen(long_operators[i]);
    return 1;
}

static void lex_other(struct ry_lexer *lexer)
{
    uint32_t code;
    size_t size = ry_utf8_decode(lexer->text, lexer->at, &code);

    if (ry_is_chinese(code)) {
        ry_lex_chinese(lexer);
    } else if (ry_str_has_at(lexer->text, lexer->at, "!=") &&
               lexer->is_spaced == (ry_str_at(lexer->text, lexer->at + 2) == ' ') &&
               ry_lexer_before(lexer, 1)->kind == RY_TOKEN_LETTER) {
        lexer->at += 2; /* After a number it is a factorial: 5!=120. */
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("≠")));
    } else {
        ry_lex_spelling(lexer, size > 1 ? size : operator_size(lexer->text, lexer->at));
    }
}

static void lex_token(struct ry_lexer *lexer)
{
    char c = lexer->text.data[lexer->at];
    char next = ry_str_at(lexer->text, lexer->at + 1);

    if ((ry_is_alnum(c) || c == '(') && ry_lex_numeral(lexer))
        return;
    if ((ry_is_letter(c) || (unsigned char)c > 0x7F) && ry_lex_foreign_word(lexer))
        return;
    if (ry_is_digit(c) ||
        (c == '.' && (ry_is_digit(next) || ry_str_has_at(lexer->text, lexer->at, ".\\overline"))))
        ry_lex_number(lexer);
    else if (ry_is_letter(c))
        ry_lex_letters(lexer);
    else if (c == '\\')
        ry_lex_command(lexer);
    else if (c == '{')
        ry_lex_opening_brace(lexer, RY_FONT_SAME, true);
    else if (c == '}')
        ry_lex_closing_brace(lexer);
    else if (c == '$')
        lex_dollar(lexer);
    else if (c == '^' && lex_raised_primes(lexer))
        return;
    else if (c == '*' && next == '*')
        lex_stars(lexer);
    else
        lex_other(lexer);
}

static bool is_trailing_punctuation(const struct ry_token *token)
{
    return token->kind == RY_TOKEN_PERIOD || token->kind == RY_TOKEN_ROW_BREAK ||
           (token->kind == RY_TOKEN_SEPARATOR &&
            (token->detail & (RY_JOINED_BY_COMMA | RY_JOINED_BY_SEMICOLON)));
}

/* Whether all so far is "The answer is" or "The final answer is", which a box may hold too. */
static bool is_answer_cue(const struct ry_lexer *lexer)
{
    if (lexer->count < 2 || !ry_str_is(ry_lexer_before(lexer, 1)->text, "is") ||
        !ry_str_equal_nocase(ry_lexer_before(lexer, 2)->text, RY_STR("answer")))
        return false;
    for (size_t i = 0; i + 2 < lexer->count; i++) {
        struct ry_str word = lexer->tokens[i].text;

        if (!ry_str_equal_nocase(word, RY_STR("the")) &&
            !ry_str_equal_nocase(word, RY_STR("final")) &&
            !ry_str_equal_nocase(word, RY_STR("correct")))
            return false;
    }
    return true;
}

static void lex_text(struct ry_lexer *lexer, struct ry_str text)
{
    lexer->text = ry_plain_characters(text, lexer->arena);
    while (ry_lexer_skip_space(lexer) && !lexer->arena->failed) {
        lex_token(lexer);
        if (lexer->count <= LONGEST_CUE && is_answer_cue(lexer))
            lexer->count = 0;
    }
    while (is_trailing_punctuation(ry_lexer_before(lexer, 1)))
        lexer->count--;
    if (lexer->count > 1 && lexer->tokens[0].kind == RY_TOKEN_LETTER)
        lexer->other_readings |= RY_READ_AS_OPTION;
}

bool ry_lex(struct ry_str text, unsigned flags, struct ry_arena *arena, struct ry_tokens *tokens)
{
    struct ry_lexer lexer = {.flags = flags, .arena = arena};

    if (ry_str_is_digits(text))
        ry_lexer_emit(&lexer, RY_TOKEN_NUMBER, 0, text);
    else
        lex_text(&lexer, text);
    ry_lexer_emit(&lexer, RY_TOKEN_END, 0, RY_STR(""));
    *tokens = (struct ry_tokens){lexer.tokens, lexer.count - 1, lexer.other_readings};
    return !arena->failed;
}
