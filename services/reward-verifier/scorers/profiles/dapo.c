/* DAPO's rule, with the clean-up from the Minerva paper, as verl and slime each have it. */
#include "reward-verifier/scorers/profiles/slime.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { CHARACTERS_READ = 300, CHARACTERS_READ_FOR_BOX = 100 };

/* The original goes on with this in place of an answer, so a gold or an answer can equal it. */
#define NO_ANSWER "[INVALID]"
#define NOT_STATED "no \"Answer:\" in the last 300 characters"

static size_t line_end(struct ry_str text, size_t at)
{
    return ry_min(ry_str_find(text, at, "\n"), text.size);
}

/* The rest of the line after the last "Answer:" that is not itself in such a rest. */
static struct ry_str last_statement(struct ry_str text)
{
    struct ry_str found = RY_STR(NO_ANSWER);

    for (size_t at = 0; at < text.size; at++) {
        size_t word_end =
            ry_to_lower(text.data[at]) == 'a' ? ry_py_match_word(text, at, "answer") : 0;
        size_t colon = word_end ? ry_py_skip_space(text, word_end) : RY_NOT_FOUND;

        if (ry_str_at(text, colon) != ':')
            continue;
        size_t start = ry_py_skip_space(text, colon + 1);

        if (start == text.size)
            return ry_str_skip_any(text, colon + 1, "\n") < text.size ? RY_STR("") : found;
        at = line_end(text, start);
        found = ry_str_slice(text, start, at);
    }
    return found;
}

typedef void line_rewriter(struct ry_buffer *out, struct ry_str line, const char *mark);

static struct ry_str rewrite_lines(struct ry_str text, const char *mark, line_rewriter *rewrite,
                                   struct ry_arena *arena)
{
    struct ry_buffer out = {0};

    if (ry_str_find(text, 0, mark) == RY_NOT_FOUND)
        return text;
    for (size_t start = 0, end; start < text.size; start = end + 1) {
        end = line_end(text, start);
        rewrite(&out, ry_str_slice(text, start, end), mark);
        ry_buffer_append(&out, ry_str_slice(text, end, end + 1));
    }
    return ry_arena_take(arena, &out);
}

static void keep_first_formula(struct ry_buffer *out, struct ry_str line, const char *dollar)
{
    size_t open = ry_str_find(line, 0, dollar);
    size_t close = open == RY_NOT_FOUND ? open : ry_str_find(line, open + 1, dollar);

    ry_buffer_append(out, close == RY_NOT_FOUND ? line : ry_str_slice(line, open, close + 1));
}

/* Braces are not counted: a command ends at the next one, or if `is_greedy` at the last. */
static void unwrap(struct ry_buffer *out, struct ry_str line, const char *opener, bool is_greedy)
{
    for (size_t at; (at = ry_str_find(line, 0, opener)) != RY_NOT_FOUND;) {
        struct ry_str rest = ry_str_from(line, at + strlen(opener));
        size_t close = is_greedy ? ry_str_find_last(rest, "}") : ry_str_find(rest, 0, "}");

        if (close == RY_NOT_FOUND)
            break;
        ry_buffer_append(out, ry_str_slice(line, 0, at));
        ry_buffer_append(out, ry_str_slice(rest, 0, close));
        line = ry_str_from(rest, close + 1);
    }
    ry_buffer_append(out, line);
}

static void unwrap_to_next_brace(struct ry_buffer *out, struct ry_str line, const char *opener)
{
    unwrap(out, line, opener, false);
}

static void unwrap_to_last_brace(struct ry_buffer *out, struct ry_str line, const char *opener)
{
    unwrap(out, line, opener, true);
}

/* Puts braces around each of the one or two characters after `name`, unless the first is one. */
static struct ry_str brace_characters(struct ry_str text, const char *name, bool takes_two,
                                      struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t done = 0;

    for (size_t at = 0; (at = ry_str_find(text, at, name)) != RY_NOT_FOUND;) {
        size_t first = at += strlen(name);
        size_t second = ry_py_next(text, first);

        if (first == text.size || text.data[first] == '{' ||
            (takes_two && (second == text.size || text.data[second] == '\n')))
            continue;
        ry_buffer_append(&out, ry_str_slice(text, done, first));
        done = at = takes_two ? ry_py_next(text, second) : second;
        ry_buffer_append_char(&out, '{');
        ry_buffer_append(&out, ry_str_slice(text, first, second));
        ry_buffer_append(&out, takes_two ? RY_STR("}{") : RY_STR(""));
        ry_buffer_append(&out, ry_str_slice(text, second, done));
        ry_buffer_append_char(&out, '}');
    }
    ry_buffer_append(&out, ry_str_from(text, done));
    return ry_arena_take(arena, &out);
}

static struct ry_str cleaned(struct ry_str text, bool drops_end_tokens, struct ry_arena *arena)
{
    /* The order matters in both. */
    /* clang-format off */
    static const char *const respellings[] = {
        "an ", "",  "a ", "",  ".$", "$",  "\\$", "",  "\\ ", "",  " ", "",  "mbox", "text",
        ",\\text{and}", ",",  "\\text{and}", ",",  "\\text{m}", "\\text{}",  NULL};
    static const char *const dropped[] = {
        "square", "ways", "integers", "dollars", "mph", "inches", "hours", "km", "units", "\\ldots",
        "sue", "points", "feet", "minutes", "digits", "cents", "degrees", "cm", "gm", "pounds",
        "meters", "meals", "edges", "students", "childrentickets", "multiples", "\\text{s}",
        "\\text{.}", "\\text{\ns}", "\\text{}^2", "\\text{}^3", "\\text{\n}", "\\text{}",
        "\\mathrm{th}", "^\\circ", "^{\\circ}", "\\;", ",\\!", "{,}", "\"", "\\dots"};
    /* clang-format on */
    size_t equals = ry_str_find_last(text, "=");

    text = ry_py_replace_each(ry_str_from(text, equals == RY_NOT_FOUND ? 0 : equals + 1),
                              respellings, arena);
    for (size_t i = 0; i < RY_COUNT(dropped); i++)
        text = ry_py_replace(text, dropped[i], "", arena);
    if (drops_end_tokens)
        text =
            ry_py_replace(ry_py_replace(text, "<|im_end|>", "", arena), "<|endoftext|>", "", arena);
    text = rewrite_lines(text, "$", keep_first_formula, arena);
    text = rewrite_lines(text, "\\text{", unwrap_to_next_brace, arena);
    text = rewrite_lines(text, "\\textbf{", unwrap_to_next_brace, arena);
    text = rewrite_lines(text, "\\overline{", unwrap_to_next_brace, arena);
    text = rewrite_lines(text, "\\boxed{", unwrap_to_last_brace, arena);
    text = brace_characters(brace_characters(text, "frac", true, arena), "sqrt", false, arena);
    text = ry_py_replace(text, "$", "", arena);
    struct ry_str ungrouped = ry_py_replace(text, ",", "", arena);

    return ry_py_is_digits(ungrouped) ? ungrouped : ry_py_strip(text);
}

static struct ry_str stated_answer(struct ry_str response, bool drops_end_tokens,
                                   struct ry_arena *arena)
{
    return cleaned(last_statement(ry_py_last_characters(response, CHARACTERS_READ)),
                   drops_end_tokens, arena);
}

/* `absence` is the reason where the response has no answer, and else NULL. */
static struct ry_result result_of(struct ry_str answer, struct ry_str gold, const char *absence,
                                  struct ry_buffer *explanation)
{
    struct ry_result result = ry_result_of_match(ry_str_equal(answer, gold), answer);

    if (explanation)
        ry_explain(explanation, "gold read", gold);
    if (result.status == RY_CORRECT)
        return result;
    if (absence)
        result = ry_result_no_answer(absence);
    result.reward = -1;
    return result;
}

static struct ry_result grade(const struct ry_row *row, bool tries_box, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *problem = ry_one_gold_problem(row);

    if (problem)
        return ry_result_error(problem);
    struct ry_str answer = stated_answer(row->response, false, arena);
    bool is_stated = !ry_str_is(answer, NO_ANSWER);
    struct ry_str end = ry_py_last_characters(row->response, CHARACTERS_READ_FOR_BOX);
    struct ry_str box = ry_py_box_at(end, ry_str_find_last(end, "\\boxed{"));
    const char *absence = tries_box ? NOT_STATED ", and no box in the last 100" : NOT_STATED;

    if (!is_stated && tries_box && box.data)
        return result_of(box, row->golds[0], NULL, explanation);
    return result_of(answer, cleaned(row->golds[0], false, arena), is_stated ? NULL : absence,
                     explanation);
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    (void)state;
    return grade(row, true, arena, explanation);
}

static struct ry_result score_without_box(void *state, const struct ry_row *row,
                                          struct ry_arena *arena, struct ry_buffer *explanation)
{
    (void)state;
    return grade(row, false, arena, explanation);
}

static struct ry_result score_as_slime(void *state, const struct ry_row *row,
                                       struct ry_arena *arena, struct ry_buffer *explanation)
{
    const char *problem = ry_one_gold_problem(row);
    double gold;

    if (problem)
        return ry_result_error(problem);
    if (!ry_py_read_float(cleaned(row->golds[0], true, arena), &gold))
        return ry_result_error("the gold answer is not a number, which slime's dapo needs");
    struct ry_str answer = stated_answer(ry_slime_response(state, row), true, arena);

    return result_of(answer, ry_py_int_text(gold, arena),
                     ry_str_is(answer, NO_ANSWER) ? NOT_STATED : NULL, explanation);
}

const struct ry_scorer ry_verl_dapo_scorer = {
    .name = "verl-dapo",
    .version = RY_VERL_VERSION,
    .summary = "verl's math_dapo: the last \"Answer:\" line, or else box; 1 or -1",
    .lowest_reward = -1,
    .score = score,
};

const struct ry_scorer ry_old_verl_dapo_scorer = {
    .name = "verl-dapo",
    .version = RY_OLD_VERL_VERSION,
    .summary = "verl's math_dapo before verl 0.9.1, when a box did not count",
    .lowest_reward = -1,
    .score = score_without_box,
};

const struct ry_scorer ry_slime_dapo_scorer = {
    .name = "slime-dapo",
    .version = RY_SLIME_VERSION,
    .summary = "slime's dapo: the last \"Answer:\" line, as an integer; 1 or -1",
    .state_size = sizeof(bool),
    .options = ry_slime_options,
    .lowest_reward = -1,
    .score = score_as_slime,
};
