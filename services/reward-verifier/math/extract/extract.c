#include "common/scan.h"
#include "reward-verifier/marks.h"
#include "reward-verifier/math/extract/commitments.h"

enum {
    /* Bounds the bytes read as statements, for responses that repeat "the answer is" forever. */
    STATEMENT_BUDGET = 64 * 1024,
    STATEMENT_OVERHEAD = 128,
};

struct search {
    const struct ry_extract_options *options;
    struct ry_arena *arena;
    size_t budget;
    struct ry_str weak_answer;    /* From the last statement in plain words. */
    struct ry_str lenient_answer; /* From the last statement with several values. */
};

const char *ry_source_name(enum ry_source source)
{
    static const char *const names[] = {
        [RY_SOURCE_NONE] = "nothing",
        [RY_SOURCE_BOX] = "the last box",
        [RY_SOURCE_BOXES] = "the last boxes, as one list",
        [RY_SOURCE_ANSWER_BLOCK] = "an <answer> block",
        [RY_SOURCE_JSON_FIELD] = "a JSON \"answer\" field",
        [RY_SOURCE_STATEMENT] = "an answer statement",
        [RY_SOURCE_LAST_LINE] = "the marked last line",
        [RY_SOURCE_LAST_VALUE] = "the last value, as there is no commitment",
    };

    return names[source];
}

/* Where the cue starts that has this pair of bytes in it, or RY_NOT_FOUND. */
static size_t cue_around(struct ry_str text, size_t pair)
{
    if (ry_str_has_at(text, pair - 1, "答"))
        return pair - 1;
    if (ry_str_has_at(text, pair - 4, "故选"))
        return pair - 4;
    return pair >= 2 &&
                   ry_str_equal_nocase(ry_str_slice(text, pair - 2, pair + 4), RY_STR("answer"))
               ? pair - 2
               : RY_NOT_FOUND;
}

static struct ry_extraction read_statement(struct search *search, struct ry_str text, size_t word)
{
    struct ry_str statement =
        search->budget ? ry_statement_at(text, word, search->arena) : RY_STR("");
    struct ry_str answer;

    search->budget -= ry_min(search->budget, statement.size + STATEMENT_OVERHEAD);
    if (!statement.size)
        return (struct ry_extraction){0};
    enum ry_firmness firmness = ry_read_statement(statement, &answer);

    if (firmness == RY_FIRM_COMMITMENT)
        return (struct ry_extraction){.source = RY_SOURCE_STATEMENT, .text = answer};
    if (firmness == RY_WEAK_COMMITMENT && !search->weak_answer.size)
        search->weak_answer = answer;
    if (search->options->is_lenient && !search->lenient_answer.size)
        search->lenient_answer = ry_prominent_value(statement);
    return (struct ry_extraction){0};
}

/* The last commitment that is not a box, among the cues at or after `from`. */
static struct ry_extraction find_cue(struct search *search, struct ry_str text, size_t from)
{
    /* From "answer", "ANSWER", 答 and 选. */
    static const struct ry_pairs cues = {4, "swSW\xAD\x94\x80\x89"};
    struct ry_extraction found = ry_read_last_line(text);

    if (found.source && (size_t)(found.text.data - text.data) >= from)
        return found;
    for (size_t end = text.size;;) {
        size_t pair = ry_scanner()->last_pair(ry_str_slice(text, from, end), &cues);

        if (pair == RY_NOT_FOUND)
            return (struct ry_extraction){0};
        end = from + pair + 1;
        size_t word = cue_around(text, from + pair);

        if (word == RY_NOT_FOUND)
            continue;
        found = ry_read_answer_block(text, word);
        if (!found.source)
            found = ry_read_json_field(text, word, search->arena);
        if (!found.source)
            found = read_statement(search, text, word);
        if (found.source)
            return found;
    }
}

static struct ry_extraction last_commitment(struct search *search, struct ry_str text)
{
    size_t box_end = 0;
    struct ry_extraction box = ry_find_box(text, search->arena, &box_end);

    if (search->options->require_box)
        return box;
    struct ry_extraction later = find_cue(search, text, box_end);

    if (later.source || box.source)
        return later.source ? later : box;
    if (search->weak_answer.size)
        return (struct ry_extraction){.source = RY_SOURCE_STATEMENT, .text = search->weak_answer};
    return later;
}

/* Where the line starts, if it opens with "Problem:" or "Question:" and has that colon at `colon`.
 */
static size_t new_problem_start(struct ry_str text, size_t colon)
{
    size_t start = colon - strlen(ry_str_at(text, colon - 1) == 'm' ? "Problem" : "Question");

    if (!ry_str_has_at(text, start, "Problem:") && !ry_str_has_at(text, start, "Question:"))
        return RY_NOT_FOUND;
    while (ry_is_one_of(ry_str_at(text, start - 1), "*# "))
        start--;
    return ry_str_at(text, start - 1) == '\n' ? start : RY_NOT_FOUND;
}

struct layout {
    struct ry_str text; /* What follows the last </think>. */
    bool has_think_end;
    bool is_still_thinking;
    size_t first_new_problem; /* In `text`. */
};

static const struct ry_pairs LAYOUT_MARKS = {3, "k>m:n:"};

/* From the end, so that the thinking, which is most of a long response, is never read. */
static struct layout read_layout(struct ry_str response)
{
    struct layout layout = {.text = response, .first_new_problem = RY_NOT_FOUND};

    for (size_t pair = response.size;;) {
        pair = ry_scanner()->last_pair(ry_str_slice(response, 0, pair), &LAYOUT_MARKS);
        if (pair == RY_NOT_FOUND)
            return layout;
        size_t end = pair + 2;

        if (response.data[pair + 1] == ':') {
            layout.first_new_problem =
                ry_min(layout.first_new_problem, new_problem_start(response, pair + 1));
        } else if (ry_str_has_at(response, end - strlen("<think>"), "<think>")) {
            layout.is_still_thinking = true;
        } else if (ry_str_has_at(response, end - strlen("</think>"), "</think>")) {
            layout.text = ry_str_from(response, end);
            layout.has_think_end = true;
            layout.first_new_problem -= layout.first_new_problem == RY_NOT_FOUND ? 0 : end;
            return layout;
        }
    }
}

static size_t next_new_problem(struct ry_str text, size_t from)
{
    for (size_t at = from;;) {
        size_t pair = ry_scanner()->first_pair(ry_str_from(text, at), &LAYOUT_MARKS);

        if (pair == RY_NOT_FOUND)
            return pair;
        at += pair + 2;
        size_t start = text.data[at - 1] == ':' ? new_problem_start(text, at - 1) : RY_NOT_FOUND;

        if (start != RY_NOT_FOUND && start > from)
            return start;
    }
}

/* Base models run on into new problems, so the first stretch with a commitment is the response. */
static struct ry_extraction first_commitment(struct search *search, const struct layout *layout)
{
    for (size_t start = 0, end = layout->first_new_problem;;
         start = end, end = next_new_problem(layout->text, end)) {
        struct ry_extraction found =
            last_commitment(search, ry_str_slice(layout->text, start, end));

        if (found.source || end == RY_NOT_FOUND)
            return found;
    }
}

struct ry_extraction ry_extract(struct ry_str response, const struct ry_extract_options *options,
                                struct ry_arena *arena)
{
    struct search search = {.options = options, .arena = arena, .budget = STATEMENT_BUDGET};
    struct layout layout = read_layout(ry_without_end_tokens(response));

    if (layout.is_still_thinking || (options->require_think_end && !layout.has_think_end))
        return (struct ry_extraction){.problem = "the thinking never closes"};
    struct ry_extraction found = first_commitment(&search, &layout);

    if (found.source)
        return found;
    if (options->require_box)
        return (struct ry_extraction){.problem = "no box"};
    if (options->is_lenient)
        found.text =
            search.lenient_answer.size ? search.lenient_answer : ry_last_value(layout.text);
    if (!found.text.size)
        return (struct ry_extraction){.problem = "the response commits to no answer"};
    found.source = RY_SOURCE_LAST_VALUE;
    return found;
}
