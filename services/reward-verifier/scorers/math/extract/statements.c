/* What a statement commits to. */
#include "common/base/buffer.h"
#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/prose.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/lex/words.h"

enum { MOST_WORDS_IN_ANSWER = 6 };

static struct ry_str without_emphasis(struct ry_str text)
{
    size_t end = text.size;

    while (ry_is_one_of(ry_str_at(text, end - 1), "*`\" "))
        end--;
    return ry_str_slice(text, ry_str_skip_any(text, 0, "*`\" "), end);
}

static struct ry_str text_after(struct ry_str whole, struct ry_str part)
{
    return ry_str_from(whole, (size_t)(part.data - whole.data) + part.size);
}

/* The label that opens the text, with its brackets or colon: "(B)", "B)", "B:", or a bare "B". */
static struct ry_str opening_label(struct ry_str text)
{
    if (ry_str_equal_nocase(ry_str_slice(text, 0, 7), RY_STR("option ")) ||
        ry_str_equal_nocase(ry_str_slice(text, 0, 7), RY_STR("choice ")))
        text = ry_str_from(text, ry_str_skip_any(text, 7, "*"));
    size_t letter = ry_str_at(text, 0) == '(';
    char next = ry_str_at(text, letter + 1);

    if (!ry_is_option_label(ry_str_slice(text, letter, letter + 1)))
        return RY_STR("");
    if (next == ')' || (!letter && next == ':'))
        return ry_str_slice(text, 0, letter + 2);
    struct ry_str rest = ry_str_from(text, ry_str_skip_any(text, 1, "*"));

    return !letter && text.data[0] != 'I' &&
                   (!rest.size || ry_str_has_at(rest, 0, " (") || ry_str_has_at(rest, 0, " [") ||
                    ry_str_has_at(rest, 0, ", ") || ry_str_has_at(rest, 0, ". ") ||
                    ry_str_has_at(rest, 0, ".* ") || ry_str_has_at(rest, 0, " —") ||
                    ry_str_has_at(rest, 0, " –") ||
                    (ry_str_has_at(rest, 0, " - ") && ry_word_at(rest, 3).size > 2))
               ? ry_str_slice(text, 0, 1)
               : RY_STR("");
}

/* A letter with its text is given as "(B) text", so that a gold's text can contradict it. */
static void read_option(struct ry_str label, struct ry_str rest, struct ry_str context,
                        struct ry_commitment *found, struct ry_arena *arena)
{
    size_t start = ry_str_skip_any(rest, 0, "*,.: ");

    if (ry_str_has_at(rest, start, "—") || ry_str_has_at(rest, start, "–") ||
        ry_str_has_at(rest, start, "- "))
        start += rest.data[start] == '-' ? 1 : strlen("—");
    struct ry_str text = without_emphasis(ry_str_from(rest, start));
    struct ry_str letter = ry_str_slice(label, label.data[0] == '(', 1 + (label.data[0] == '('));

    if (ry_str_at(text, 0) == '(' && ry_str_find(text, 0, ")") == text.size - 1 &&
        ry_str_find(text, 0, ",") == RY_NOT_FOUND && !ry_is_option_label(text))
        text = ry_str_slice(text, 1, text.size - 1);
    struct ry_str word = ry_word_at(text, 0);
    unsigned roles = ry_is_lower(ry_str_at(word, 0)) ? ry_roles_of(word) : 0;
    struct ry_buffer both = {0};

    /* Such a word says something of the option, and is not its text. */
    if (roles & (RY_ROLE_IS | RY_ROLE_NOT | RY_ROLE_FAILS | RY_ROLE_OR | RY_ROLE_MAYBE |
                 RY_ROLE_LINK | RY_ROLE_BECAUSE | RY_ROLE_PAUSE) ||
        ry_str_is(word, "does") || ry_str_is(word, "as"))
        found->after = text_after(context, label);
    if (!text.size || (roles & (RY_ROLE_IS | RY_ROLE_LINK | RY_ROLE_BECAUSE)) ||
        ry_str_is(word, "as")) {
        found->answer.text = label.size == 3 ? label : letter;
        return;
    }
    ry_buffer_format(&both, "(%c) ", letter.data[0]);
    ry_buffer_append(&both, text);
    if (label.size == 1 || label.data != found->answer.text.data || start > 1)
        found->answer.text = ry_arena_take(arena, &both);
    ry_buffer_free(&both);
}

static enum ry_firmness read_words(struct ry_str statement, const struct ry_prose *prose,
                                   struct ry_str *answer)
{
    size_t end = ry_str_skip(*answer, 0, ry_is_letter);
    struct ry_str first = ry_str_slice(*answer, 0, end);
    char after = ry_str_at(*answer, ry_str_skip_any(*answer, end, "*"));

    /* "Yes, it converges." */
    if (ry_word_class(first, NULL) == RY_WORD_VERDICT && (!after || after == ',') &&
        ry_str_find(*answer, 0, " or ") == RY_NOT_FOUND) {
        *answer = first;
        return RY_FIRM_COMMITMENT;
    }
    if (prose->is_hedged || prose->has_remark || !prose->word_count ||
        prose->word_count > MOST_WORDS_IN_ANSWER || ry_str_ends_with(*answer, ":"))
        return RY_NO_COMMITMENT;
    return (ry_is_upper(answer->data[0]) && prose->word_count <= 2) || statement.data[0] == '*' ||
                   (end == answer->size && ry_word_class(first, NULL) == RY_WORD_NUMBER)
               ? RY_FIRM_COMMITMENT
               : RY_WEAK_COMMITMENT;
}

enum grammar { PLAIN, SUBJECT_OR_VERB, PREPOSITION, SELECTS, MEASURE, OPERATION };

static enum grammar grammar_of(struct ry_str word)
{
    static const struct ry_lexicon_row rows[] = {
        {SUBJECT_OR_VERB, 0,
         "is are was were be has have had equals will would can must need needs rose fell grew "
         "went goes came comes that he she they "
         "it there we i you"},
        {PREPOSITION, 0,
         "of to by with from than after before in on at for near above below beside into"},
        {SELECTS, 0, "first last next"},
        /* These lead to the value itself: "equal to", "a total of". */
        {MEASURE, 0,
         "equal equivalent given represented described expressed rounded simplified closest total "
         "value increase increased decrease decreased profit loss gain distance length height area "
         "volume speed rate cost price probability ratio maximum minimum average angle located"},
        {OPERATION, 0,
         "number sum product difference quotient remainder successor predecessor logarithm log "
         "sine "
         "cosine tangent negation complement"},
    };
    static struct ry_lexicon lexicon = {.rows = rows, .count = RY_COUNT(rows)};
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, word);

    return row ? (enum grammar)row->kind : PLAIN;
}

/* Whether the words before a value describe something else by it: "the sum of the first 3 primes",
 * "coprime to 5". In a sentence of its own, with a subject and a verb, they do not. */
static bool describes_another_value(struct ry_str words, bool is_predicate)
{
    enum grammar last = PLAIN;
    bool is_phrase = is_predicate;
    bool relates = false;
    size_t count = 0;

    for (size_t at = 0; at < words.size; at++) {
        struct ry_str word = ry_word_at(words, at);

        if (!word.size)
            continue;
        enum grammar grammar = grammar_of(word);

        if (grammar == SUBJECT_OR_VERB ||
            (!is_predicate && count > 1 && ry_str_ends_with(word, "ed")) ||
            (!is_phrase && count > 1))
            return false;
        is_phrase |= grammar == OPERATION ||
                     (grammar == PREPOSITION && count == 1 && at + word.size + 2 >= words.size);
        relates |= grammar == SELECTS || (grammar == PREPOSITION && last != MEASURE && count);
        last = grammar;
        at += word.size;
        count++;
    }
    return is_phrase && relates;
}

/* "The answer is 100% certain." */
static bool is_share_of_confidence(struct ry_str value, struct ry_str text)
{
    if (!ry_str_ends_with(value, "%"))
        return false;
    struct ry_str next = ry_word_at(text_after(text, value), 1);

    return ry_str_is(next, "certain") || ry_str_is(next, "sure") ||
           (ry_roles_of(next) & RY_ROLE_RIGHT);
}

static enum ry_firmness read_value(const struct ry_statement *statement, struct ry_str text,
                                   const struct ry_prose *prose)
{
    struct ry_str words = ry_str_slice(
        text, 0, prose->first.data > text.data ? (size_t)(prose->first.data - text.data) : 0);
    enum ry_word_class opening =
        ry_word_class(ry_str_slice(words, 0, ry_str_skip(words, 0, ry_is_letter)), NULL);

    if (prose->value_count > 1 || prose->is_hedged || prose->is_first_incidental ||
        opening == RY_WORD_REMARK)
        return RY_NO_COMMITMENT;
    if (is_share_of_confidence(prose->first, text))
        return RY_NO_COMMITMENT;
    if (statement->needs_value ? words.size && opening != RY_WORD_FILLER
                               : describes_another_value(words, statement->is_predicate))
        return RY_NO_COMMITMENT;
    return opening == RY_WORD_METHOD ? RY_WEAK_COMMITMENT : RY_FIRM_COMMITMENT;
}

/* The text after a value, if it is nothing but a noun with an adjective, or one word after a unit.
 */
static struct ry_str counted_things(struct ry_str value, struct ry_str text)
{
    struct ry_str first = ry_word_at(text, 1);
    struct ry_str second = ry_word_at(text, first.size + 2);

    if (first.size + 1 == text.size && ry_is_letter(value.data[value.size - 1]))
        return text;
    return second.size && first.size + second.size + 2 == text.size && !grammar_of(first) &&
                   !ry_roles_of(second)
               ? text
               : RY_STR("");
}

/* "A, B and C" and "(A) or (B)" are lists of options, not an option with its text. */
static bool lists_options(struct ry_str rest)
{
    size_t at = ry_str_skip_any(rest, 0, "*, (");
    struct ry_str word = ry_word_at(rest, at);

    if (ry_str_is(word, "and") || ry_str_is(word, "or"))
        word = ry_word_at(rest, at = ry_str_skip_any(rest, at + word.size, "* ("));
    at = ry_str_skip_any(rest, at + 1, ")*");
    return ry_is_option_label(word) && !ry_str_has_at(rest, at, " is ") &&
           (word.data[0] != 'A' || ry_str_at(rest, at) != ' ' || ry_str_has_at(rest, at, " and ") ||
            ry_str_has_at(rest, at, " or "));
}

static enum ry_firmness read_text(const struct ry_statement *statement, struct ry_str written,
                                  struct ry_commitment *found, struct ry_arena *arena)
{
    struct ry_str text = found->answer.text;
    struct ry_prose prose;

    if (!text.size)
        return RY_NO_COMMITMENT;
    if (ry_str_is_digits(text))
        return RY_FIRM_COMMITMENT;
    struct ry_str label = opening_label(text);

    if (label.size) {
        if (!lists_options(text_after(text, label)))
            read_option(label, text_after(text, label), statement->context, found, arena);
        return RY_FIRM_COMMITMENT;
    }
    ry_read_prose(written, &prose);
    if (prose.is_all_math)
        return RY_FIRM_COMMITMENT;
    if (prose.value_count == 0)
        return statement->needs_value ? RY_NO_COMMITMENT
                                      : read_words(written, &prose, &found->answer.text);
    struct ry_str letter =
        prose.value_count > 1 && prose.first.data == text.data && !prose.is_hedged
            ? ry_option_named_by(text_after(text, prose.first))
            : RY_STR("");

    if (letter.size) {
        found->answer.text =
            ry_str_of(ry_arena_format(arena, "(%c) %.*s", letter.data[0], RY_STR_ARG(prose.first)));
        return RY_FIRM_COMMITMENT;
    }
    enum ry_firmness firmness = read_value(statement, text, &prose);

    if (firmness) {
        found->answer.text = prose.first;
        found->answer.words = statement->is_predicate
                                  ? counted_things(prose.first, text_after(text, prose.first))
                                  : RY_STR("");
        found->after = text_after(statement->context, prose.first);
    }
    return firmness;
}

struct ry_commitment ry_read_statement(const struct ry_statement *statement, struct ry_arena *arena)
{
    struct ry_str written =
        statement->is_foreign ? ry_plain_foreign_statement(statement->text) : statement->text;
    struct ry_commitment found = {
        .answer = {.source = RY_SOURCE_STATEMENT,
                   .text = without_emphasis(written),
                   .stated = without_emphasis(statement->text)},
        .before = ry_str_slice(statement->context, 0, statement->cue_start),
        .after = text_after(statement->context, statement->text),
        .cue_roles = RY_ROLE_ANSWER | RY_ROLE_IS,
        .is_predicate = statement->is_predicate,
    };

    if (ry_is_one_of(ry_str_at(found.answer.text, 0), "arAR"))
        found.cue_roles |= ry_roles_of(ry_word_at(found.answer.text, 0)) & RY_ROLE_ABOUT;
    found.firmness = read_text(statement, written, &found, arena);
    if (found.firmness && statement->is_weak)
        found.firmness = RY_WEAK_COMMITMENT;
    return found;
}
