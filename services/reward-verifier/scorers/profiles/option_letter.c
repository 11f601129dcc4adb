/* Each phrase is tried once, where it first occurs. As case is ignored, its "letter" may be the
 * first or last of any word. */
#include "reward-verifier/scorers/profiles/option_letter.h"

#include "reward-verifier/scorers/text/python_text.h"

/* The index of the phrase's letter, if the phrase starts at `at`; else RY_NOT_FOUND. */
typedef size_t phrase(struct ry_str text, size_t at);

static uint32_t code_at(struct ry_str text, size_t at)
{
    uint32_t code = 0;

    if (at < text.size)
        ry_utf8_decode(text, at, &code);
    return code;
}

static bool is_letter_at(struct ry_str text, size_t at)
{
    return ry_py_as_letter(code_at(text, at));
}

/* Past the word and the space after it, or 0. */
static size_t after_word(struct ry_str text, size_t at, const char *word)
{
    size_t end = ry_py_match_word(text, at, word);

    return end ? ry_py_skip_space(text, end) : 0;
}

static size_t letter_after(struct ry_str text, size_t noun_end)
{
    if (!noun_end)
        return RY_NOT_FOUND;
    size_t linked = ry_str_at(text, noun_end) == ':' ? ry_py_skip_space(text, noun_end + 1)
                                                     : after_word(text, noun_end, "is");

    if (linked && is_letter_at(text, linked))
        return linked;
    return is_letter_at(text, noun_end) ? noun_end : RY_NOT_FOUND;
}

static size_t after_noun(struct ry_str text, size_t at)
{
    return ry_max(after_word(text, at, "answer"), after_word(text, at, "option"));
}

static size_t answer_is(struct ry_str text, size_t at)
{
    return letter_after(text, ry_max(after_noun(text, at), after_word(text, at, "choice")));
}

static size_t is_correct(struct ry_str text, size_t at)
{
    size_t next = is_letter_at(text, at)
                      ? after_word(text, ry_py_skip_space(text, ry_py_next(text, at)), "is")
                      : 0;

    return next && after_word(text, ry_max(next, after_word(text, next, "the")), "correct")
               ? at
               : RY_NOT_FOUND;
}

static size_t final_answer_is(struct ry_str text, size_t at)
{
    size_t noun = after_word(text, at, "final");

    return noun ? letter_after(text, after_noun(text, noun)) : RY_NOT_FOUND;
}

static char first_letter_of(phrase *match, struct ry_str text)
{
    for (size_t at = 0; at < text.size; at = ry_py_next(text, at)) {
        size_t index = match(text, at);

        if (index == RY_NOT_FOUND)
            continue;
        uint32_t code = code_at(text, index);

        /* These two are capitals already, and not those of ASCII. */
        return (char)(code == U'İ' || code == 0x212A ? '\0' : ry_py_as_letter(code) - 'a' + 'A');
    }
    return '\0';
}

char ry_chosen_letter(struct ry_str text, const char *valid)
{
    static phrase *const phrases[] = {answer_is, is_correct, final_answer_is};
    char letter;

    for (size_t i = 0; i < RY_COUNT(phrases); i++)
        if (ry_is_one_of(letter = first_letter_of(phrases[i], text), valid))
            return letter;
    letter = '\0';
    for (size_t at = 0, before = text.size; at < text.size; before = at, at = ry_py_next(text, at))
        if (ry_is_upper(text.data[at]) && ry_is_one_of(text.data[at], valid) &&
            !ry_py_is_word(code_at(text, before)) && !ry_py_is_word(code_at(text, at + 1)))
            letter = text.data[at];
    return letter;
}
