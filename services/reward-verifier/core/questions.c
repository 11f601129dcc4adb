#include "reward-verifier/core/questions.h"

enum { LONGEST_QUESTION = 600, LONGEST_ANSWER = 80 };

static struct ry_pairs signals;

void ry_add_question_pairs(struct ry_pairs *pairs)
{
    ry_pairs_add(pairs, 'Q', "u:123456789");
    ry_pairs_add(pairs, 'P', "r");
    ry_pairs_add(pairs, 'E', "x");
    ry_pairs_add(pairs, 'H', "u");
    ry_pairs_add(pairs, '\n', "#"); /* "### Instruction:" */
    ry_pairs_add(pairs, 'N', "e");
    ry_pairs_add(pairs, 'r', ":"); /* The end of "User:". */
    ry_pairs_add(pairs, 'S', "E"); /* The middle of "USER:". */
    ry_pairs_add(pairs, '?', " \n");
    ry_pairs_add(pairs, '\xE9', "\xA2"); /* 题 */
}

__attribute__((constructor)) static void list_signals(void)
{
    ry_add_question_pairs(&signals);
}

static size_t before_decoration(struct ry_str text, size_t at)
{
    while (ry_is_one_of(ry_str_at(text, at - 1), "*#[ "))
        at--;
    return at;
}

static bool starts_line(struct ry_str text, size_t at)
{
    return at == 0 || text.data[at - 1] == '\n';
}

/* Or a byte of a letter with an accent. */
static bool is_latin(char c)
{
    return ry_is_letter(c) || c == '\xC3' || (c & 0xC0) == 0x80;
}

/* "Question:", "**Problem 2.**", "### Problem", "[Question]"; and "Q:" or "Human:" in a line. */
static size_t heading_at(struct ry_str text, size_t at)
{
    static const char *const names[] = {
        "Question", "Problem",  "Exercise", "Example",  "Instruction", "Human",    "User",
        "Q",        "Problema", "Problème", "Pregunta", "Questão",     "Exercice", "Exercício"};
    size_t start = before_decoration(text, at);
    bool is_known = false;

    if (!starts_line(text, start) && !ry_is_one_of(text.data[start - 1], ".$}"))
        return RY_NOT_FOUND;
    if (ry_str_has_at(text, at, "Next ") || ry_str_has_at(text, at, "New ") ||
        ry_str_has_at(text, at, "Practice "))
        at = ry_str_skip(text, at, ry_is_letter) + 1;
    size_t end = ry_str_skip(text, at, is_latin);
    struct ry_str name = ry_str_slice(text, at, end);

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(names); i++)
        is_known |= ry_str_equal_nocase(name, ry_str_of(names[i]));
    if (!is_known)
        return RY_NOT_FOUND;
    size_t number = ry_str_skip_any(text, end, " #");
    size_t number_end = ry_str_skip(text, number, ry_is_digit);
    size_t after = ry_str_skip_any(text, number_end, "*] \r");
    char next = ry_str_at(text, after);
    bool has_colon = next == ':' && ry_str_at(text, after + 1) != '=';

    /* Q is a name in geometry too: "Q: (1, 2)". */
    if (name.size == 1 &&
        !(has_colon && ry_is_upper(ry_str_at(text, ry_str_skip_any(text, after + 1, "* \n")))))
        return RY_NOT_FOUND;
    /* An example without a number illustrates the answer. */
    if (ry_str_is(name, "Example") && number_end == number)
        return RY_NOT_FOUND;
    bool is_title =
        starts_line(text, start) && (next == '\n' || (next == '.' && number_end > number));

    if (starts_line(text, start))
        return has_colon || is_title ? start : RY_NOT_FOUND;
    return has_colon && number_end == number ? start : RY_NOT_FOUND;
}

static size_t chinese_heading_at(struct ry_str text, size_t at)
{
    size_t name = at;
    size_t end = at + strlen("题");

    if (ry_str_has_at(text, name, "题目"))
        end += strlen("目");
    else if (ry_str_has_at(text, name - strlen("问"), "问题"))
        name -= strlen("问");
    else
        return RY_NOT_FOUND;
    end = ry_str_skip_any(text, end, "0123456789* ");
    name = before_decoration(text, name);
    return starts_line(text, name) &&
                   (ry_str_at(text, end) == ':' || ry_str_has_at(text, end, "："))
               ? name
               : RY_NOT_FOUND;
}

static bool has_any(struct ry_str text, const char *const *parts)
{
    for (; *parts; parts++)
        if (ry_str_find_last(text, *parts) != RY_NOT_FOUND)
            return true;
    return false;
}

static bool follows_answer(struct ry_str text, size_t start)
{
    struct ry_str before =
        ry_str_trim(ry_str_slice(text, start - ry_min(start, LONGEST_ANSWER), start));

    /* From the rarest letters of "answer" and "\boxed", which are the quickest to find. */
    before = ry_str_from(before, ry_str_line_start(before, before.size));
    return ry_str_find_last(before, "wer ") != RY_NOT_FOUND || ry_str_has_at(before, 0, "Answer") ||
           ry_str_find_last(before, "xed{") != RY_NOT_FOUND || ry_str_has_at(before, 0, "####");
}

/* A line without a heading that sets a problem just after an answer, and is not the model asking
 * itself. */
static size_t bare_question_at(struct ry_str text, size_t mark)
{
    static const char *const asks[] = {"How many", "How much", "What is",
                                       "What was", "What's",   NULL};
    static const char *const own[] = {" I ", "I'",  " we ", "We ", " me ", "Wait", "But ",
                                      "Hmm", "So ", "So,",  "Now", "Let",  NULL};
    size_t next = ry_str_skip_any(text, mark + 1, " *");

    if (ry_str_at(text, next) != '\n' && !ry_str_has_at(text, next, "A:") &&
        !ry_str_has_at(text, next, "Answer") && !ry_str_has_at(text, next, "The answer"))
        return RY_NOT_FOUND;
    size_t from = mark - ry_min(mark, LONGEST_QUESTION);
    size_t start = from + ry_str_line_start(ry_str_from(text, from), mark - from);
    struct ry_str line = ry_str_slice(text, start, mark);

    size_t digit = 0;

    if (start == from || !follows_answer(text, start))
        return RY_NOT_FOUND;
    while (digit < line.size && !ry_is_digit(line.data[digit]))
        digit++;
    return digit < line.size && has_any(line, asks) && !has_any(line, own) ? start : RY_NOT_FOUND;
}

size_t ry_question_at(struct ry_str text, size_t at)
{
    if (text.data[at] == '?')
        return bare_question_at(text, at);
    if (text.data[at] == '\n')
        return heading_at(text, ry_str_skip_any(text, at + 1, "# "));
    if (text.data[at] == '\xE9')
        return chinese_heading_at(text, at);
    if (text.data[at] == 'S')
        return ry_str_at(text, at - 1) == 'U' ? heading_at(text, at - 1) : RY_NOT_FOUND;
    if (text.data[at] == 'r')
        return ry_str_at(text, at - strlen("Use")) == 'U' ? heading_at(text, at - strlen("Use"))
                                                          : RY_NOT_FOUND;
    return heading_at(text, at);
}

bool ry_poses_own_questions(struct ry_str reply)
{
    size_t at = ry_str_skip_any(reply, 0, "*#[ \n");

    return ry_str_has_at(reply, at, "Question 1") || ry_str_has_at(reply, at, "Q1");
}

size_t ry_next_question(struct ry_str text, size_t after)
{
    size_t found[RY_PAIR_BATCH];

    for (size_t from = after, count;
         (count = ry_scanner()->next_pairs(text, &from, &signals, found));) {
        for (size_t i = 0; i < count; i++) {
            size_t start = ry_question_at(text, found[i]);

            if (start != RY_NOT_FOUND && start > after)
                return start;
        }
    }
    return RY_NOT_FOUND;
}
