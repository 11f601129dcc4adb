/* What a statement commits to. */
#include "reward-verifier/math/extract/commitments.h"
#include "reward-verifier/math/extract/prose.h"
#include "reward-verifier/math/lex/words.h"

enum { MOST_WORDS_IN_ANSWER = 6 };

static struct ry_str without_emphasis(struct ry_str text)
{
    size_t end = text.size;

    while (ry_is_one_of(ry_str_at(text, end - 1), "*`\" "))
        end--;
    return ry_str_slice(text, ry_str_skip_any(text, 0, "*`\" "), end);
}

static bool starts_with_option(struct ry_str text)
{
    size_t letter = ry_str_at(text, 0) == '(';
    char c = ry_str_at(text, letter);

    return c >= 'A' && c <= 'J' &&
           (ry_str_at(text, letter + 1) == ')' || (!letter && ry_str_at(text, 1) == ':'));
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

enum ry_firmness ry_read_statement(struct ry_str statement, struct ry_str *answer)
{
    struct ry_prose prose;

    *answer = without_emphasis(statement);
    if (!answer->size)
        return RY_NO_COMMITMENT;
    if (ry_str_is_digits(*answer))
        return RY_FIRM_COMMITMENT;
    ry_read_prose(statement, &prose);
    if (prose.is_all_math || starts_with_option(*answer))
        return RY_FIRM_COMMITMENT;
    if (prose.value_count == 0)
        return read_words(statement, &prose, answer);
    enum ry_word_class opening =
        ry_word_class(ry_str_slice(*answer, 0, ry_str_skip(*answer, 0, ry_is_letter)), NULL);

    if (prose.value_count > 1 || prose.is_hedged || prose.is_first_incidental ||
        opening == RY_WORD_REMARK)
        return RY_NO_COMMITMENT;
    *answer = prose.first;
    return opening == RY_WORD_METHOD ? RY_WEAK_COMMITMENT : RY_FIRM_COMMITMENT;
}
