/* Multiple choice. What slime calls a sample's metadata is the row's extra_info. */
#include "common/base/values.h"
#include "common/json/json_texts.h"
#include "reward-verifier/scorers/profiles/slime.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { MOST_LETTERS = 26, USUAL_LETTERS = 10 };

struct question {
    struct ry_json_value metadata;
    struct ry_texts choices;
    char letters[MOST_LETTERS + 1];
    struct ry_str label; /* Empty if the gold is an index. */
    char right_letter;   /* NUL if it is not known. */
};

/* NUL unless the text is one letter. */
static char as_capital(struct ry_str text)
{
    char c = ry_str_at(text, 0);

    return (char)(text.size == 1 && ry_is_letter(c) ? ry_to_lower(c) - 'a' + 'A' : '\0');
}

static struct ry_str plain_words(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer out = {0};

    text = ry_py_lower(text, arena);
    for (size_t at = 0, end; at < text.size; at = end + 1) {
        end = ry_str_skip(text, at, ry_is_alnum);
        if (out.size && end > at)
            ry_buffer_append_char(&out, ' ');
        ry_buffer_append(&out, ry_str_slice(text, at, end));
    }
    return ry_arena_take(arena, &out);
}

static bool read_letters(struct question *question, struct ry_arena *arena)
{
    struct ry_json_value given = ry_json_member(question->metadata, "valid_letters");
    struct ry_texts texts = ry_json_as_texts(given, arena);
    size_t count = 0;

    for (size_t i = 0; i < texts.count; i++)
        for (size_t at = 0; at < texts.items[i].size; at++)
            if (count == MOST_LETTERS || (at && given.type != RY_JSON_STRING) ||
                !(question->letters[count++] =
                      as_capital(ry_str_slice(texts.items[i], at, at + 1))))
                return false;
    if (!count)
        memcpy(question->letters, "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
               question->choices.count ? ry_min(question->choices.count, MOST_LETTERS)
                                       : USUAL_LETTERS);
    return true;
}

static char letter_by_index(const struct question *question, struct ry_str number)
{
    double index = ry_str_is(number, "true");

    ry_str_read_number(number, &index);
    return (char)(index > -1 && index < (double)strlen(question->letters)
                      ? question->letters[(int)index]
                      : question->right_letter);
}

static const char *read_right_letter(struct question *question, const struct ry_row *row,
                                     struct ry_arena *arena)
{
    struct ry_json_value stated = ry_json_member(question->metadata, "correct_letter");
    struct ry_str text =
        stated.type == RY_JSON_STRING ? ry_py_strip(ry_json_as_text(stated, arena)) : RY_STR("");

    if (text.size && !(question->right_letter = as_capital(text)))
        return "extra_info.correct_letter is not one letter";
    if (row->gold_is_number) {
        question->right_letter = letter_by_index(question, row->golds[0]);
        return NULL;
    }
    question->label = ry_py_strip(row->golds[0]);
    if (!question->right_letter && ry_is_one_of(as_capital(question->label), question->letters))
        question->right_letter = as_capital(question->label);
    struct ry_str label = plain_words(question->label, arena);

    for (size_t i = 0;
         i < question->choices.count && question->label.size && !question->right_letter; i++) {
        if (!ry_str_equal(plain_words(question->choices.items[i], arena), label))
            continue;
        if (i >= strlen(question->letters))
            return "the gold answer is a choice that has no letter";
        question->right_letter = question->letters[i];
    }
    return NULL;
}

static bool has_answer(struct ry_json_value metadata)
{
    static const char *const keys[] = {"correct_letter", "correct_answer", "answer_text"};

    for (size_t i = 0; i < RY_COUNT(keys); i++)
        if (ry_json_member(metadata, keys[i]).type != RY_JSON_NULL)
            return true;
    return false;
}

static const char *read_question(struct question *question, const struct ry_row *row,
                                 struct ry_arena *arena)
{
    const char *problem = ry_gold_problem(row);

    if (problem || row->gold_is_list)
        return problem ? problem : "the gold answer is a list; this scorer needs one option";
    question->metadata = ry_json_object_in(row->extra_info);
    if (row->extra_info.size && question->metadata.type == RY_JSON_NULL)
        return "extra_info is not a JSON object";
    question->choices = ry_json_as_texts(ry_json_member(question->metadata, "choices"), arena);
    if (!read_letters(question, arena))
        return "extra_info.valid_letters must be up to 26 single letters";
    if (ry_gold_is_missing(row->golds[0]) && !has_answer(question->metadata))
        return RY_MISSING_GOLD ", and extra_info has no correct_letter, correct_answer or "
                               "answer_text";
    return read_right_letter(question, row, arena);
}

/* The index of the phrase's letter, if the phrase starts at `at`; else RY_NOT_FOUND. */
typedef size_t phrase(struct ry_str text, size_t at);

static bool is_letter_at(struct ry_str text, size_t at)
{
    return ry_py_as_letter(ry_py_code_at(text, at));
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
        uint32_t code = ry_py_code_at(text, index);

        /* These two are capitals already, and not those of ASCII. */
        return (char)(code == U'İ' || code == 0x212A ? '\0' : ry_py_as_letter(code) - 'a' + 'A');
    }
    return '\0';
}

/* One of the capitals in `valid`, or NUL. Each phrase is tried once, where it first occurs. As case
 * is ignored, its "letter" may be the first or last of any word. */
static char chosen_letter(struct ry_str text, const char *valid)
{
    static phrase *const phrases[] = {answer_is, is_correct, final_answer_is};
    char letter;

    for (size_t i = 0; i < RY_COUNT(phrases); i++)
        if (ry_is_one_of(letter = first_letter_of(phrases[i], text), valid))
            return letter;
    letter = '\0';
    for (size_t at = 0, before = text.size; at < text.size; before = at, at = ry_py_next(text, at))
        if (ry_is_upper(text.data[at]) && ry_is_one_of(text.data[at], valid) &&
            !ry_py_is_word(ry_py_code_at(text, before)) &&
            !ry_py_is_word(ry_py_code_at(text, at + 1)))
            letter = text.data[at];
    return letter;
}

static bool mentions(struct ry_str words, struct ry_str target, struct ry_arena *arena)
{
    target = plain_words(target, arena);
    return target.size && ry_str_search(words, 0, target) != RY_NOT_FOUND;
}

/* Anywhere, even inside a word: so the gold "C" is found in most sentences. */
static bool mentions_right_text(const struct question *question, struct ry_str text,
                                struct ry_arena *arena)
{
    static const char *const keys[] = {"correct_answer", "answer_text"};
    struct ry_str words = plain_words(text, arena);
    size_t index = strcspn(question->letters, (char[]){question->right_letter, '\0'});

    for (size_t i = 0; i < RY_COUNT(keys); i++) {
        struct ry_json_value value = ry_json_member(question->metadata, keys[i]);

        if (value.type != RY_JSON_NULL && !ry_str_is(value.text, "0") &&
            !ry_str_is(value.text, "0.0") && !ry_str_is(value.text, "false") &&
            mentions(words, ry_json_as_text(value, arena), arena))
            return true;
    }
    return mentions(words, question->label, arena) ||
           (question->letters[index] && index < question->choices.count &&
            mentions(words, question->choices.items[index], arena));
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    struct question question = {0};
    const char *problem = read_question(&question, row, arena);
    struct ry_str response = ry_slime_response(state, row);
    struct ry_str said = ry_slime_after_thinking(response);
    struct ry_str text = said.data ? said : response;

    (void)explanation;
    if (problem)
        return ry_result_error(problem);
    char letter = chosen_letter(text, question.letters);
    struct ry_result result = ry_result_no_answer("no option's letter, and not the gold's text");

    if (letter)
        result = ry_result_of_match(letter == question.right_letter,
                                    ry_arena_copy(arena, (struct ry_str){&letter, 1}));
    if ((letter && question.right_letter) || !mentions_right_text(&question, text, arena))
        return result;
    return (struct ry_result){
        .status = RY_CORRECT, .reward = 1, .reason = "the gold's text occurs in the response"};
}

const struct ry_scorer ry_slime_gpqa_scorer = {
    .name = "slime-gpqa",
    .version = RY_SLIME_VERSION,
    .summary = "slime's gpqa: an option's letter, or else the gold's text",
    .state_size = sizeof(bool),
    .options = ry_slime_options,
    .score = score,
};
