#include "reward-verifier/scorers/math/extract/clauses.h"

#include "reward-verifier/scorers/math/extract/prose.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"

enum { LONGEST_VALUE = 160, MOST_UNIT_WORDS = 3 };

bool ry_is_dash(struct ry_str text, size_t at)
{
    return ry_str_has_at(text, at, "—") || ry_str_has_at(text, at, "–") ||
           ry_str_has_at(text, at, "，");
}

size_t ry_after_decoration(struct ry_str text, size_t at)
{
    for (;;) {
        char c = ry_str_at(text, at);

        if (ry_is_one_of(c, " \t\r*}\"~") || (c == '$' && !ry_is_alnum(ry_str_at(text, at + 1)) &&
                                              !ry_is_one_of(ry_str_at(text, at + 1), "\\-(")))
            at++;
        else if (c == '\\' && ry_is_one_of(ry_str_at(text, at + 1), ")],; "))
            at += 2;
        else if (c == '\\' &&
                 (ry_str_has_at(text, at, "\\text{") || ry_str_has_at(text, at, "\\quad")))
            at += strlen("\\text") + (text.data[at + 1] == 't');
        else if (ry_str_has_at(text, at, "</answer>"))
            at += strlen("</answer>");
        else
            return at;
    }
}

bool ry_is_stop(struct ry_str text, size_t at)
{
    char c = ry_str_at(text, at);

    return at >= text.size || c == '\n' || ry_str_has_at(text, at, "。") ||
           (ry_is_one_of(c, ".!?") && !ry_is_digit(ry_str_at(text, at + 1)));
}

bool ry_is_comma(struct ry_str text, size_t at)
{
    char c = ry_str_at(text, at);

    return ry_is_one_of(c, ",;:)") || ry_is_dash(text, at) ||
           (c == '-' && ry_is_one_of(ry_str_at(text, at + 1), " -")) ||
           (c == '(' && ry_is_letter(ry_str_at(text, at + 1)) &&
            ry_is_letter(ry_str_at(text, at + 2)));
}

static struct ry_str unit_word(struct ry_str after)
{
    struct ry_str word = ry_word_at(after, ry_after_decoration(after, 0));

    return ry_roles_of(word) ? RY_STR("") : ry_str_slice(word, 0, 3);
}

bool ry_counts_another_unit(struct ry_str after_one, struct ry_str after_other)
{
    struct ry_str one = unit_word(after_one);
    struct ry_str other = unit_word(after_other);

    return one.size && other.size && !ry_str_equal_nocase(one, other);
}

size_t ry_end_of_repeat(struct ry_str text, size_t at, struct ry_str answer)
{
    at = ry_str_skip_any(text, at + 2 * ry_str_has_at(text, at, "\\("), "$( ");
    at += ry_str_has_at(text, at, "\\boxed{") ? strlen("\\boxed{") : 0;
    if (ry_str_at(text, at) != ry_str_at(answer, 0) ||
        !ry_str_equal(ry_str_slice(text, at, at + answer.size), answer))
        return 0;
    size_t end = ry_str_skip_any(text, at + answer.size, "}$)");
    size_t next = ry_after_decoration(text, end);

    return ry_is_stop(text, next) || ry_is_comma(text, next) ||
                   (next > end && ry_is_letter(text.data[next]))
               ? end
               : 0;
}

bool ry_is_label_at(struct ry_str text, size_t at, struct ry_str word)
{
    if (!ry_is_option_label(word) || word.data[0] == 'I')
        return false;
    return word.data[0] != 'A' || ry_str_at(text, at + 1) != ' ' ||
           ry_str_has_at(text, at + 1, " is ") || ry_str_has_at(text, at + 1, " or ");
}

struct ry_str ry_option_named_by(struct ry_str text)
{
    size_t at = ry_str_skip_any(text, ry_after_decoration(text, 0), ", (");

    at += ry_str_has_at(text, at, "which is ") ? strlen("which is ") : 0;
    struct ry_str word = ry_word_at(text, at);

    if (!ry_str_equal_nocase(word, RY_STR("option")) &&
        !ry_str_equal_nocase(word, RY_STR("choice")))
        return RY_STR("");
    struct ry_str letter = ry_word_at(text, at = ry_str_skip_any(text, at + word.size, " *("));

    return ry_is_option_label(letter) && ry_is_stop(text, ry_str_skip_any(text, at + 1, ")*"))
               ? letter
               : RY_STR("");
}

struct ry_str ry_value_at(struct ry_str text, size_t at)
{
    struct ry_str word = ry_word_at(text, at + (ry_str_at(text, at) == '('));
    struct ry_mentions mentions = {.pieces.text = ry_str_slice(text, at, at + LONGEST_VALUE)};
    struct ry_mention mention;

    if (ry_is_label_at(text, (size_t)(word.data - text.data), word))
        return word;
    if (word.size > 1 || ry_is_stop(text, at) || !ry_next_mention(&mentions, &mention) ||
        mention.word_before.size || mention.is_incidental)
        return RY_STR("");
    return mention.text;
}

size_t ry_after_unit(struct ry_str text, size_t at)
{
    for (size_t count = 0; count < MOST_UNIT_WORDS; count++) {
        at = ry_after_decoration(text, at);
        at += ry_str_has_at(text, at, "\\%") ? 2 : ry_str_at(text, at) == '%';
        struct ry_str word = ry_word_at(text, at);

        if (ry_roles_of(word) & ~(unsigned)(RY_ROLE_OTHER | RY_ROLE_CORRECTS | RY_ROLE_CONTRAST))
            break;
        at += word.size;
    }
    return ry_after_decoration(text, at);
}

size_t ry_next_punctuation(struct ry_str text, size_t at)
{
    static const bool is_punctuation[256] = {
        ['\n'] = true, ['.'] = true, ['!'] = true, ['?'] = true,
        [','] = true,  [';'] = true, [0xE3] = true};

    while (at < text.size && !is_punctuation[(unsigned char)text.data[at]])
        at++;
    return at;
}
