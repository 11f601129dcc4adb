/* The English and Chinese phrases that a cue is a part of. */
#include "reward-verifier/scorers/math/extract/cues.h"

#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/lex/words.h"

enum { LONGEST_CLAUSE = 80, MOST_WORDS_BEFORE_VERB = 8, LONGEST_LAST_SENTENCE = 160 };

static size_t skip_first_of(struct ry_str text, size_t at, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (ry_str_has_at(text, at, *phrases))
            return at + strlen(*phrases);
    return at;
}

static size_t after_chinese_cue(struct ry_str text, size_t word)
{
    static const char *const cues[] = {
        "答案应该是", "答案应为", "答案就是", "答案是", "答案为", "答案选", "答案應為", "答案為",
        "答案：",     "答案:",    "答案】",   "答案**", "答：",   "答:",    "故选",     NULL};
    size_t end = skip_first_of(text, word, cues);
    struct ry_str before = ry_str_slice(text, 0, word);

    return end == word || ry_str_ends_with(before, "这个") || ry_str_ends_with(before, "错误")
               ? RY_NOT_FOUND
               : end;
}

static bool is_word(struct ry_str word, const char *other)
{
    return ry_str_equal_nocase(word, ry_str_of(other));
}

static struct ry_str previous_word(struct ry_str text, size_t end)
{
    while (ry_is_one_of(ry_str_at(text, end - 1), " *"))
        end--;
    return ry_word_before(text, end);
}

static size_t start_of(struct ry_str text, struct ry_str word)
{
    return (size_t)(word.data - text.data);
}

static bool is_heading(struct ry_str text, size_t word)
{
    if (word >= 6 && ry_str_equal_nocase(ry_str_slice(text, word - 6, word), RY_STR("final ")))
        word -= 6;
    while (ry_is_one_of(ry_str_at(text, word - 1), "#* "))
        word--;
    return word == 0 || text.data[word - 1] == '\n';
}

/* The verb that starts at `at`, if any, with the adverbs that may stand in it. */
static size_t after_verb(struct ry_str text, size_t at)
{
    static const char *const verbs[] = {
        "is",           "are",      "equals",       "be", "becomes", "comes out to be",
        "comes out to", "comes to", "works out to", NULL};
    static const char *const helpers[] = {"will ",   "would ",        "should ",       "must ",
                                          "has to ", "turns out to ", "therefore ",    "thus ",
                                          "then ",   "hence ",        ", therefore, ", ", then, ",
                                          NULL};

    for (size_t count = 0, next; count < 3; count++, at = next) {
        for (const char *const *verb = verbs; *verb; verb++)
            if (ry_str_has_at(text, at, *verb) &&
                !ry_is_letter(ry_str_at(text, at + strlen(*verb))))
                return at + strlen(*verb);
        if ((next = skip_first_of(text, at, helpers)) == at)
            break;
    }
    return RY_NOT_FOUND;
}

/* `at` is the end of a noun such as "answer", which starts at `word`. */
static size_t after_noun(struct ry_str text, size_t word, size_t at, struct ry_statement *statement)
{
    static const char *const arrows[] = {"=> ", "-> ", "→", "⇒", "- ", "—", "–", NULL};
    static const char *const phrases[] = {"to ",     "for ",    "in ", "here ",
                                          "choice ", "option ", NULL};

    at += ry_to_lower(ry_str_at(text, at)) == 's';
    if (ry_is_letter(ry_str_at(text, at)))
        return RY_NOT_FOUND;
    at = ry_str_skip_any(text, at, " *_}\r");
    if (!ry_is_letter(ry_str_at(text, at)) && ry_str_at(text, at) != ',') {
        size_t arrow = skip_first_of(text, at, arrows);

        if (arrow > at || ry_str_at(text, at) == '\n')
            return is_heading(text, word) ? arrow : RY_NOT_FOUND;
        return ry_is_one_of(ry_str_at(text, at), ":=") || ry_str_has_at(text, at, "：")
                   ? at + (text.data[at] == '=')
                   : RY_NOT_FOUND;
    }
    size_t end = after_verb(text, at);
    size_t most =
        end == RY_NOT_FOUND && skip_first_of(text, at, phrases) > at ? MOST_WORDS_BEFORE_VERB : 0;

    /* "The answer to the question is", but not "Answer choice A is". */
    for (size_t words = 0; words < most && end == RY_NOT_FOUND; words++) {
        struct ry_str passed = ry_word_at(text, at);

        if (!passed.size || ry_str_at(text, at + passed.size) != ' ' ||
            (words == 1 && ry_is_option_label(passed)))
            break;
        at += passed.size + 1;
        end = after_verb(text, at);
    }
    statement->is_predicate = ry_str_at(text, end) == ' ';
    return end;
}

/* "If the answer is 5", "let me check the answer:" and "half of the answer is" state nothing. */
static bool is_only_mentioned(struct ry_str text, size_t word)
{
    struct ry_str last = RY_STR("");

    for (size_t end = word, count = 0; word - end < LONGEST_CLAUSE; count++) {
        while (ry_str_at(text, end - 1) == ' ')
            end--;
        struct ry_str passed = ry_word_before(text, end);

        if (!passed.size || (passed.data[0] & 0x80))
            return false;
        if (!is_word(passed, "the") && !is_word(passed, "final")) {
            enum ry_word_class class = ry_word_class(passed, NULL);

            if ((class == RY_WORD_DOUBT && !is_word(passed, "alternatively")) ||
                class == RY_WORD_CHECKING)
                return true;
        }
        if (count == 2 && !is_word(passed, "value") &&
            (ry_str_is(last, "of") || ry_str_is(last, "in")))
            return true;
        last = passed;
        end -= passed.size;
    }
    return false;
}

static bool is_in_last_sentence(struct ry_str text, size_t at)
{
    if (text.size - at > LONGEST_LAST_SENTENCE)
        return false;
    at = ry_str_skip_any(text, at, ": *\n");
    while (at < text.size && text.data[at] != '\n' && !ry_str_has_at(text, at, ". "))
        at++;
    return ry_str_skip_any(text, at, ". \r\n") == text.size;
}

static bool is_deciding(struct ry_str word)
{
    return is_word(word, "correct") || is_word(word, "final") || is_word(word, "right") ||
           is_word(word, "best") || is_word(word, "my");
}

/* Working has these nouns too, so they need a word such as "correct", or to end the response. */
static size_t after_weak_noun(struct ry_str text, struct ry_cue cue, struct ry_statement *statement)
{
    if (cue.kind == RY_CUE_VALUE && text.size - cue.start > LONGEST_LAST_SENTENCE)
        return RY_NOT_FOUND;
    struct ry_str before = previous_word(text, cue.start);

    statement->is_weak = true;
    if (is_deciding(before) && cue.kind != RY_CUE_VALUE)
        return after_noun(text, start_of(text, before), cue.start + cue.size, statement);
    if (!is_deciding(before) &&
        (cue.kind != RY_CUE_RESULT || (before.size && !is_word(before, "the"))))
        return RY_NOT_FOUND;
    size_t end = after_noun(text, cue.start, cue.start + cue.size, statement);

    statement->needs_value = true;
    return end != RY_NOT_FOUND && is_in_last_sentence(text, end) ? end : RY_NOT_FOUND;
}

static size_t after_answer(struct ry_str text, struct ry_cue cue, struct ry_statement *statement)
{
    size_t end = cue.start + cue.size;

    if (ry_str_has_at(text, end, "'s ") || ry_str_has_at(text, end, " of ")) {
        end += strlen("'s ");
        statement->is_weak = statement->needs_value = statement->is_predicate = true;
        return is_in_last_sentence(text, end) ? end : RY_NOT_FOUND;
    }
    return after_noun(text, cue.start, end, statement);
}

size_t ry_cue_end(struct ry_str text, struct ry_cue cue, struct ry_statement *statement)
{
    size_t end = cue.start + cue.size;

    if (cue.kind == RY_CUE_CHINESE)
        return after_chinese_cue(text, cue.start);
    if (cue.kind == RY_CUE_FOREIGN)
        return ry_foreign_cue_end(text, cue, statement);

    /* gpt-oss's last channel, without its tokens, is stuck to the first word. */
    if (ry_is_letter(ry_str_at(text, cue.start - 1)) &&
        !(cue.start == strlen("final") && ry_str_has_at(text, 0, "final")))
        return RY_NOT_FOUND;
    if (cue.kind == RY_CUE_ANSWER) {
        end = after_answer(text, cue, statement);
    } else if (cue.kind == RY_CUE_SHORT) {
        end = ry_is_upper(text.data[cue.start]) ? end : RY_NOT_FOUND;
    } else {
        end = after_weak_noun(text, cue, statement);
    }
    return end == RY_NOT_FOUND || is_only_mentioned(text, cue.start) ? RY_NOT_FOUND : end;
}

static bool ends_claim(struct ry_str text, size_t at)
{
    at = ry_str_skip_any(text, at, " *");
    return at == text.size || ry_is_one_of(text.data[at], ".!\n") ||
           ry_str_has_at(text, at, ", as ") ||
           (ry_roles_of(ry_word_at(text, ry_str_skip_any(text, at, ", "))) & RY_ROLE_BECAUSE);
}

/* The formula, or the text without a space, that ends at `end`. */
static struct ry_str chunk_before(struct ry_str text, size_t end)
{
    struct ry_str near = ry_str_slice(text, end - ry_min(end, LONGEST_CLAUSE), end);
    const char *opener = ry_str_ends_with(near, "$")     ? "$"
                         : ry_str_ends_with(near, "\\)") ? "\\("
                                                         : NULL;
    size_t start = near.size;

    if (opener)
        return ry_str_from(near, ry_str_find_last(ry_str_slice(near, 0, near.size - 1), opener));
    while (start > 0 && !ry_is_space(near.data[start - 1]))
        start--;
    return ry_str_from(near, start);
}

/* "42 is the final answer." */
static struct ry_str subject_of_noun(struct ry_str text, struct ry_cue cue)
{
    if (!ends_claim(text, cue.start + cue.size))
        return RY_STR("");
    struct ry_str word = previous_word(text, cue.start);

    if (is_deciding(word) && !is_word(word, "my"))
        word = previous_word(text, start_of(text, word));
    else if (cue.kind != RY_CUE_ANSWER)
        return RY_STR("");
    if (!ry_str_is(word, "the") && !ry_str_is(word, "my") && !ry_str_is(word, "our"))
        return RY_STR("");
    size_t verb = start_of(text, word) - strlen(" is ");

    return ry_str_has_at(text, verb, " is ") ? chunk_before(text, verb) : RY_STR("");
}

/* "Option B is correct." */
static struct ry_str label_called_correct(struct ry_str text, struct ry_cue cue)
{
    static const char *const claims[] = {" is correct",         " is right",
                                         " is the correct one", " is the right one",
                                         " is the best one",    NULL};
    size_t start = ry_str_skip_any(text, cue.start + cue.size, " *");
    struct ry_str label =
        ry_str_slice(text, start, start + (ry_str_at(text, start) == '(' ? 3 : 1));
    size_t verb = ry_str_skip_any(text, start + label.size, "*");
    size_t end = ry_is_option_label(label) ? skip_first_of(text, verb, claims) : verb;

    return end > verb && ends_claim(text, end) ? label : RY_STR("");
}

/* Not the 5 of "2 + 5" or of "the square of 5", nor the last of "A, B, C". */
static bool is_whole_subject(struct ry_str text, struct ry_str subject)
{
    struct ry_str word = previous_word(text, start_of(text, subject));
    struct ry_str rest = ry_str_slice(text, 0, start_of(text, word));

    if (word.size)
        return (ry_roles_of(word) & (RY_ROLE_THEN | RY_ROLE_REPORTS | RY_ROLE_OR)) ||
               is_word(word, "option") || is_word(word, "choice");
    return !rest.size || ry_is_one_of(rest.data[rest.size - 1], ".:\n") ||
           (ry_str_ends_with(rest, ",") && ry_word_before(rest, rest.size - 1).size > 1);
}

struct ry_statement ry_statement_before(struct ry_str text, struct ry_cue cue)
{
    struct ry_statement statement = {
        .context = text, .cue_start = cue.start, .is_weak = true, .needs_value = true};

    if (cue.kind != RY_CUE_ANSWER && cue.kind != RY_CUE_OPTION)
        return statement;
    statement.text = label_called_correct(text, cue);
    if (statement.text.size)
        return statement;
    struct ry_str subject = subject_of_noun(text, cue);

    if (subject.size && is_whole_subject(text, subject)) {
        statement.text = subject;
        statement.cue_start = start_of(text, subject);
    }
    return statement;
}

/* Whether the words before `end` choose what follows: "I would go with", "the correct one is". */
static bool chooses(struct ry_str text, size_t end, size_t *start)
{
    struct ry_str word = previous_word(text, end);

    if (is_word(word, "option") || is_word(word, "choice"))
        word = previous_word(text, start_of(text, word));
    struct ry_str second = previous_word(text, start_of(text, word));

    *start = start_of(text, second);
    if (ry_str_is(word, "is")) {
        struct ry_str third = previous_word(text, *start);

        *start = start_of(text, third);
        return is_word(third, "correct");
    }
    if (ry_str_is(word, "with") && (ry_str_is(second, "go") || ry_str_is(second, "going")))
        second = previous_word(text, *start);
    else if (!ry_str_is(word, "choose") && !ry_str_is(word, "pick") && !ry_str_is(word, "select"))
        return false;
    return (ry_roles_of(second) & RY_ROLE_OWN) || is_word(second, "we") ||
           ry_str_is(second, "would") || ry_str_is(second, "will");
}

struct ry_statement ry_closing_choice(struct ry_str text)
{
    struct ry_statement statement = {.context = text, .is_weak = true};
    struct ry_str claim = text;

    while (ry_is_one_of(ry_str_at(claim, claim.size - 1), " \r\n.*"))
        claim.size--;
    bool is_subject = ry_str_ends_with(claim, " is correct");

    claim.size -= is_subject ? strlen(" is correct") : 0;
    while (ry_str_ends_with(claim, "*"))
        claim.size--;
    struct ry_str label = ry_str_from(claim, claim.size - (ry_str_ends_with(claim, ")") ? 3 : 1));

    if (!ry_is_option_label(label) || ry_is_alnum(ry_str_at(text, start_of(text, label) - 1)))
        return statement;
    statement.cue_start = start_of(text, label);
    if (is_subject ? is_whole_subject(text, label)
                   : chooses(text, statement.cue_start, &statement.cue_start) &&
                         !is_only_mentioned(text, statement.cue_start))
        statement.text = label;
    return statement;
}
