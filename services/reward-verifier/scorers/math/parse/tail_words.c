#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/parse/parser.h"

enum role {
    CHANGES,       /* Wherever it stands. */
    CHANGES_FIRST, /* Directly after the value: "5 reversed", but "5 cards in reverse". */
    ATTRIBUTE,     /* Changes nothing before a noun: "7 double bonds". */
    AFTER_TIMES,   /* Makes "times" a count or a ratio: "3 times a day", "3 times as many". */
    LINK,          /* Leads from an operation to its operand: "increased by". */
};

static const struct ry_lexicon_row role_rows[] = {
    {CHANGES, 0,
     "doubled tripled quadrupled halved negated inverted raised added subtracted itself "
     "exponent inverse conjugate complement logarithm thrice quadruple tens hundreds thousands "
     "millionths tau phi euler"},
    {CHANGES, 0,
     "nicht oder vielleicht pas ou quizás não или не либо возможно умножить плюс минус квадрате"},
    {CHANGES, 0,
     "carré demi cuadrado cubo medio quadrato quadrado quadrat hoch veces vezes falsch faux "
     "incorrecto "
     "errado ribu juta nghìn ngàn triệu milyon हज़ार हजार लाख करोड़ হাজার লাখ ألف آلاف مليون พัน ล้าน "
     "천 fibonacci"},
    {ATTRIBUTE, 0, "double triple wrong incorrect"},
    {CHANGES, 0, "ruled fails too extraneous discarded"},
    {CHANGES_FIRST, 0,
     "choose add subtract multiply divide take reverse backward backwards upside dozen dozens "
     "gross k bn mil fois mal"},
    {AFTER_TIMES, 0,
     "as per a an each every in daily weekly monthly yearly total more less larger smaller bigger "
     "greater higher lower faster slower longer shorter heavier older taller"},
    {LINK, 0, "by to from"},
};

static bool has_role(const struct ry_token *token, enum role role)
{
    static struct ry_lexicon lexicon = {.rows = role_rows, .count = RY_COUNT(role_rows)};
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, token->text);

    return row && row->kind == (int)role;
}

static bool is_word(const struct ry_token *token)
{
    return token->kind == RY_TOKEN_WORD || token->kind == RY_TOKEN_LETTER;
}

/* A participle with no noun after it says what is done to the value: "12 reversed". */
static bool is_operation(const struct ry_token *word)
{
    bool is_participle = (word->text.size > 5 && ry_str_ends_with(word->text, "ed")) ||
                         ry_str_is(word->text, "repeating") || ry_str_is(word->text, "recurring");

    return is_participle && (!is_word(word + 1) || has_role(word + 1, LINK));
}

/* "7 double bonds", "8 half-lives" and "8 four-digit numbers" count those things. */
static bool is_attribute(const struct ry_token *word, enum ry_word_class class)
{
    bool is_joined = word[1].kind == RY_TOKEN_MINUS && !word[1].is_spaced &&
                     (class == RY_WORD_NUMBER || ry_str_is(word->text, "half"));
    const struct ry_token *noun = word + 1 + is_joined;

    return (is_joined || has_role(word, ATTRIBUTE)) && noun->kind == RY_TOKEN_WORD &&
           ry_word_class(noun->text, NULL) == RY_WORD_PLAIN &&
           (is_joined || (noun->text.size > 4 && ry_str_ends_with(noun->text, "s")));
}

/* "2 to the tenth" */
static bool starts_exponent(const struct ry_token *word)
{
    return ry_str_is(word->text, "to") && ry_str_is(word[1].text, "the") &&
           (word[2].kind != RY_TOKEN_WORD || ry_ordinal_value(word[2].text) ||
            ry_str_is(word[2].text, "power") ||
            (ry_str_ends_with(word[2].text, "th") && !ry_str_is(word[2].text, "north") &&
             !ry_str_is(word[2].text, "south")));
}

bool ry_word_changes_value(const struct ry_token *word, bool is_first)
{
    enum ry_word_class class = ry_word_class(word->text, NULL);

    if (is_attribute(word, class))
        return false;
    if (class == RY_WORD_DOUBT || class == RY_WORD_BOUND || class == RY_WORD_ARITHMETIC ||
        class == RY_WORD_NUMBER || class == RY_WORD_VERDICT || ry_chinese_has_doubt(word->text))
        return true;
    if (has_role(word, CHANGES) || ry_str_is(word->text, "π") || starts_exponent(word))
        return true;
    if (ry_str_equal_nocase(word->text, RY_STR("times")))
        return is_word(word + 1) && !has_role(word + 1, AFTER_TIMES);
    return is_first && (has_role(word, CHANGES_FIRST) || is_operation(word));
}
