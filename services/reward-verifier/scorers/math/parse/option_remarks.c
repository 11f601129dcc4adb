#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/parse/parser.h"

enum role {
    DENIES = 1 << 0,              /* Anywhere. */
    DENIES_FIRST = 1 << 1,        /* As the first word. */
    DENIES_AS_PREDICATE = 1 << 2, /* Alone, or after a verb. */
    DENIES_AFTER_VERB = 1 << 3,   /* Alone it may be the option's text: "(B) false". */
    VERB = 1 << 4,                /* As the first word, it makes the option its subject. */
    SEEMS = 1 << 5,
    APPROVES = 1 << 6, /* Negated, it denies. */
    CORRECTS = 1 << 7, /* Beside another option's letter. */
};

static const struct ry_lexicon_row role_rows[] = {
    {DENIES, 0,
     "maybe perhaps ruled distractor tempting pick falsch faux fausse incorrecto incorrecta errado "
     "errada неверно неверный неправильно 错误 排除 不对 不正确 是错的"},
    {DENIES_FIRST, 0, "fails failed unless"},
    {DENIES_FIRST | CORRECTS, 0, "but however"},
    {DENIES_AS_PREDICATE, 0, "wrong incorrect eliminated excluded discarded"},
    {DENIES_AFTER_VERB, 0, "out too false impossible invalid rejected unlikely trap"},
    {VERB, 0,
     "is was isn wasn does doesn did didn can cannot must should will won would might may could "
     "not gets"},
    {VERB | SEEMS, 0, "seems seemed looks looked appears sounds"},
    {APPROVES, 0, "correct right true best valid work works fit fits hold holds match apply"},
    {APPROVES | CORRECTS, 0, "answer it"},
    {CORRECTS, 0, "no wait actually also rather instead sorry mean kidding correction"},
};

static unsigned roles_of(const struct ry_token *token)
{
    static struct ry_lexicon lexicon = {.rows = role_rows, .count = RY_COUNT(role_rows)};
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, token->text);

    return row ? (unsigned)row->kind : 0;
}

bool ry_has_lone_capital(const struct ry_token *text, size_t count)
{
    for (const struct ry_token *token = text; token < text + count; token++)
        if (token->kind == RY_TOKEN_LETTER && token->text.size == 1 && token->text.data[0] >= 'A' &&
            token->text.data[0] <= 'J' && token[-1].kind != RY_TOKEN_NUMBER &&
            token[-1].kind != RY_TOKEN_DEGREE && token[-1].kind != RY_TOKEN_GROUP_CLOSE)
            return true;
    return false;
}

static bool is_negation(const struct ry_token *word)
{
    return ry_str_equal_nocase(word->text, RY_STR("not")) || ry_str_is(word->text, "cannot") ||
           (word[1].kind == RY_TOKEN_PRIME && ry_str_is(word[2].text, "t"));
}

bool ry_turns_option_down(const struct ry_token *text, size_t count)
{
    unsigned first = 0;
    unsigned all = 0;
    size_t words = 0;
    bool is_negated = false;
    bool has_verdict = false;

    for (const struct ry_token *token = text; token < text + count; token++) {
        if (token->kind != RY_TOKEN_WORD)
            continue;
        unsigned roles = roles_of(token);

        if (!words++ && token <= text + 1)
            first = roles;
        all |= roles;
        is_negated |= is_negation(token);
        /* "wrong choice", and "5, which is wrong". */
        has_verdict |= (roles & DENIES_AS_PREDICATE) &&
                       (ry_str_is(token[1].text, "choice") || ry_str_is(token[1].text, "answer") ||
                        (token > text + 1 && ry_str_is(token[-2].text, "which")));
    }
    if (has_verdict || (all & DENIES) || (first & DENIES_FIRST) ||
        ((all & CORRECTS) && ry_has_lone_capital(text, count)))
        return true;
    if (!(first & VERB))
        return words == 1 && (all & DENIES_AS_PREDICATE);
    if (is_negated)
        return all & APPROVES;
    return (all & (DENIES_AS_PREDICATE | DENIES_AFTER_VERB)) ||
           ((first & SEEMS) && !(all & APPROVES));
}
