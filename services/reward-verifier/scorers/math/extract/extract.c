#include "common/base/buffer.h"
#include "reward-verifier/core/questions.h"
#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/rivals.h"
#include "reward-verifier/scorers/math/extract/stance.h"

enum {
    /* Bounds the bytes read as commitments, for responses that repeat "the answer is" forever. */
    READING_BUDGET = 64 * 1024,
    READING_OVERHEAD = 128,
    LONGEST_GAP = 256, /* Between two commitments that are offered together. */
    MOST_ALTERNATIVES = 16,
};

struct search {
    const struct ry_extract_options *options;
    struct ry_arena *arena;
    size_t budget;
    struct ry_str lenient_answer; /* From the last statement with several values. */
};

/* A walk over the commitments of a text, from its end. */
struct walk {
    struct ry_str text;
    size_t floor; /* No cue is looked for before this, */
    size_t end;   /* nor from this on. */
    size_t limit; /* Where the last box starts that was passed. No statement runs into it. */

    /* The last statements that committed to nothing, each from its cue to past its end. */
    struct ry_str remarks[2];
};

const char *ry_source_name(enum ry_source source)
{
    static const char *const names[] = {
        [RY_SOURCE_NONE] = "nothing",
        [RY_SOURCE_BOX] = "the last box",
        [RY_SOURCE_BOXES] = "the last boxes, as one list",
        [RY_SOURCE_FORMULA] = "the formula that the last box is a part of",
        [RY_SOURCE_ALTERNATIVES] = "the last commitment, with the values beside it",
        [RY_SOURCE_ANSWER_BLOCK] = "an <answer> block",
        [RY_SOURCE_JSON_FIELD] = "a JSON \"answer\" field",
        [RY_SOURCE_STATEMENT] = "an answer statement",
        [RY_SOURCE_LAST_LINE] = "the marked last line",
        [RY_SOURCE_LAST_VALUE] = "the last value, as there is no commitment",
    };

    return names[source];
}

static struct ry_commitment read_statement(struct search *search, struct walk *walk,
                                           struct ry_cue cue)
{
    struct ry_statement statement = ry_statement_at(walk->text, cue, walk->limit, search->arena);

    if (!statement.text.size)
        return (struct ry_commitment){0};
    struct ry_commitment found = ry_read_statement(&statement, search->arena);

    search->budget -= ry_min(search->budget, statement.text.size);
    found.start = cue.start;
    if (!found.firmness && found.after.size >= 2 && statement.context.data == walk->text.data &&
        statement.text.data > walk->text.data + cue.start) {
        walk->remarks[1] = walk->remarks[0];
        walk->remarks[0] =
            ry_str_slice(walk->text, cue.start, (size_t)(found.after.data - walk->text.data) + 2);
    }
    if (search->options->is_lenient && !search->lenient_answer.size && !statement.is_weak &&
        found.firmness != RY_FIRM_COMMITMENT)
        search->lenient_answer = ry_prominent_value(statement.text);
    return found;
}

static struct ry_commitment read_cue(struct search *search, struct walk *walk, struct ry_cue cue)
{
    if (cue.kind == RY_CUE_BOX)
        return ry_read_boxes(walk->text, cue.start + 1 + (walk->text.data[cue.start + 1] == 'b'),
                             search->arena);
    struct ry_commitment found = {0};

    if (search->options->require_box)
        return found;
    if (cue.kind == RY_CUE_ANSWER)
        found = ry_read_answer_block(walk->text, cue.start, search->arena);
    if (cue.kind == RY_CUE_ANSWER && !found.answer.source)
        found = ry_read_json_field(walk->text, cue.start, search->arena);
    if (!found.answer.source)
        found = read_statement(search, walk, cue);
    return found.answer.source && ry_is_boxed(walk->text, cue.start) ? (struct ry_commitment){0}
                                                                     : found;
}

/* A model that is stuck writes "This answer is correct." hundreds of times. */
static bool repeats_remark(const struct walk *walk, size_t at)
{
    for (size_t i = 0; i < RY_COUNT(walk->remarks) && walk->remarks[i].size; i++)
        if (ry_str_equal(walk->remarks[i],
                         ry_str_slice(walk->text, at, at + walk->remarks[i].size)))
            return true;
    return false;
}

/* Also gives the statements that commit to nothing. False at the start of the text. */
static bool previous_commitment(struct search *search, struct walk *walk,
                                struct ry_commitment *found)
{
    struct ry_str text = ry_str_from(walk->text, walk->floor);
    struct ry_cue cue;

    while (walk->end > walk->floor && ry_previous_cue(text, walk->end - walk->floor, &cue)) {
        walk->end = cue.start += walk->floor;
        if (cue.kind != RY_CUE_BOX && (!search->budget || repeats_remark(walk, cue.start)))
            continue;
        *found = read_cue(search, walk, cue);
        if (!found->answer.source && cue.kind != RY_CUE_ANSWER)
            continue;
        if (!search->budget && !found->firmness)
            return false;
        search->budget -= ry_min(search->budget, READING_OVERHEAD);
        if (!found->answer.source)
            continue;
        walk->end = ry_min(walk->end, found->start);
        walk->limit = cue.kind == RY_CUE_BOX ? walk->end : walk->limit;
        return true;
    }
    return false;
}

static struct ry_extraction refusal(const char *problem)
{
    return (struct ry_extraction){.source = RY_SOURCE_STATEMENT, .problem = problem};
}

/* Equal values collapse when they are compared, and different ones match only a list. */
static struct ry_extraction joined(struct ry_str first, const char *link, struct ry_str second,
                                   struct ry_arena *arena)
{
    struct ry_buffer both = {0};

    ry_buffer_append(&both, first);
    ry_buffer_append(&both, ry_str_of(link));
    ry_buffer_append(&both, second);
    return (struct ry_extraction){.source = RY_SOURCE_ALTERNATIVES,
                                  .text = ry_arena_take(arena, &both)};
}

static bool is_withdrawn(enum ry_sequel_kind kind)
{
    return kind == RY_SEQUEL_DENIES || kind == RY_SEQUEL_RETRACTS || kind == RY_SEQUEL_REPLACES;
}

/* The commitment just before the walk's last, if that one still stands. */
static bool find_neighbour(struct search *search, struct walk *walk, struct ry_commitment *found)
{
    size_t end = walk->end;

    walk->floor = end - ry_min(end, LONGEST_GAP);
    walk->limit = end;
    while (previous_commitment(search, walk, found))
        if (found->firmness && !found->answer.problem)
            return !ry_read_lead_in(found->before, found->cue_roles).denies &&
                   !is_withdrawn(ry_read_sequel(found->after, found->answer.text, false).kind);
    return false;
}

/* `value` is a part of `text`, and may end in its unit. */
static struct ry_offer offer_in(struct ry_str text, struct ry_str value)
{
    struct ry_str rest = ry_str_from(text, (size_t)(value.data - text.data));
    size_t number = ry_str_skip_any(rest, 0, "$0123456789.,/");

    return (struct ry_offer){value, ry_str_from(rest, number)};
}

/* Adds what the words before a commitment offer beside it. */
static struct ry_extraction with_alternatives(struct search *search, struct walk walk,
                                              struct ry_commitment last, struct ry_lead_in lead_in)
{
    struct ry_extraction answer = last.answer;
    struct ry_commitment earlier;

    for (size_t count = 0; lead_in.offers_another || lead_in.approximates; count++) {
        const char *link = lead_in.approximates ? " \\approx " : " or ";
        bool has_earlier = find_neighbour(search, &walk, &earlier);

        if (count == MOST_ALTERNATIVES)
            return refusal("the response offers many answers");
        if (lead_in.rival.size && ry_names_option(lead_in.rival) == ry_names_option(answer.text) &&
            (!has_earlier || lead_in.rival.data >= earlier.after.data ||
             earlier.answer.source == RY_SOURCE_STATEMENT)) {
            bool is_rival =
                ry_is_rival(offer_in(last.before, lead_in.rival),
                            (struct ry_offer){answer.text, last.after}, last.after, search->arena);

            return is_rival ? joined(lead_in.rival, link, answer.text, search->arena) : answer;
        }
        if (!has_earlier || ry_counts_another_unit(earlier.after, last.after) ||
            (!lead_in.offers_another && earlier.answer.source != RY_SOURCE_BOX))
            break;
        if (!ry_str_equal(earlier.answer.text, answer.text))
            answer = joined(earlier.answer.text, link, answer.text, search->arena);
        last = earlier;
        lead_in = ry_read_lead_in(last.before, last.cue_roles);
    }
    return answer;
}

/* A correction is a commitment like any other: "No, 17. No, 18 or 19." `value` is in `after`. */
static struct ry_extraction corrected(struct ry_str after, struct ry_str value,
                                      struct ry_arena *arena)
{
    for (size_t count = 0; count < MOST_ALTERNATIVES; count++) {
        struct ry_str rest = ry_str_from(after, (size_t)(value.data - after.data) + value.size);
        struct ry_sequel sequel = ry_read_sequel(rest, value, true);

        if (sequel.kind == RY_SEQUEL_NONE)
            return (struct ry_extraction){.source = RY_SOURCE_STATEMENT, .text = value};
        if (sequel.kind == RY_SEQUEL_OFFERS)
            return joined(value, " or ", sequel.value, arena);
        if (sequel.kind != RY_SEQUEL_REPLACES)
            break;
        value = sequel.value;
    }
    return refusal("the response retracts its answer");
}

/* What is left of a commitment by the words around it. The source is RY_SOURCE_NONE where those
 * deny it, so that an earlier one may stand. */
static struct ry_extraction settle(struct search *search, const struct walk *walk,
                                   const struct ry_commitment *found)
{
    if (found->answer.problem)
        return found->answer;
    struct ry_lead_in lead_in = ry_read_lead_in(found->before, found->cue_roles);
    struct ry_sequel sequel =
        ry_read_sequel(found->after, found->answer.text,
                       found->cue_roles ? found->is_predicate : lead_in.names_answer);

    /* An evaluation that asks for the box gets it, whatever is said of it later. */
    if (search->options->is_lenient && search->options->require_box && is_withdrawn(sequel.kind))
        sequel = (struct ry_sequel){0};
    if (sequel.kind == RY_SEQUEL_REPLACES && !ry_str_equal(sequel.value, found->answer.text) &&
        !search->options->require_box)
        return corrected(found->after, sequel.value, search->arena);
    /* "Thus statement C is false." answers a question that asks which one is. */
    if (sequel.kind == RY_SEQUEL_DENIES && sequel.is_closing_fact && lead_in.concludes)
        sequel.kind = RY_SEQUEL_NONE;
    if (lead_in.denies || sequel.kind == RY_SEQUEL_DENIES)
        return (struct ry_extraction){0};
    if (is_withdrawn(sequel.kind) && !ry_str_equal(sequel.value, found->answer.text))
        return refusal("the response retracts its answer");
    lead_in.offers_another |= sequel.kind == RY_SEQUEL_ADDS ||
                              (found->answer.source == RY_SOURCE_ANSWER_BLOCK &&
                               ry_str_ends_with(ry_str_trim(found->before), "</answer>"));
    struct ry_extraction answer = lead_in.offers_another || lead_in.approximates
                                      ? with_alternatives(search, *walk, *found, lead_in)
                                      : found->answer;

    if (answer.source == RY_SOURCE_BOX || answer.source == RY_SOURCE_STATEMENT) {
        answer.before = found->before;
        answer.after = found->after;
    }
    if (answer.problem ||
        (sequel.kind != RY_SEQUEL_OFFERS && sequel.kind != RY_SEQUEL_APPROXIMATES))
        return answer;
    struct ry_offer other = offer_in(found->after, sequel.value);

    if (!ry_is_rival(other, (struct ry_offer){answer.text, found->after}, other.after,
                     search->arena))
        return answer;
    return joined(answer.text, sequel.kind == RY_SEQUEL_OFFERS ? " or " : " \\approx ",
                  sequel.value, search->arena);
}

/* What a text has short of a firm commitment. */
struct leftovers {
    struct ry_extraction weak;
    struct ry_str stated;
    struct ry_str denied;
};

static void keep_leftover(struct search *search, const struct walk *walk,
                          const struct ry_commitment *found, struct leftovers *left)
{
    if (!found->firmness) {
        if (!left->stated.size && found->answer.stated.size &&
            ry_str_equal(settle(search, walk, found).stated, found->answer.stated))
            left->stated = found->answer.stated;
    } else if (!left->weak.source) {
        left->weak = settle(search, walk, found);
    } else if (ry_is_option_label(found->answer.text) && ry_is_option_label(left->weak.text) &&
               !ry_str_equal(found->answer.text, left->weak.text) &&
               settle(search, walk, found).text.size) {
        /* "Option A is correct. Option B is correct." */
        left->weak = joined(found->answer.text, " or ", left->weak.text, search->arena);
    }
}

static struct ry_commitment closing_choice(struct ry_str text, struct ry_arena *arena)
{
    struct ry_statement statement = ry_closing_choice(text);

    return statement.text.size ? ry_read_statement(&statement, arena) : (struct ry_commitment){0};
}

/* "If order mattered, the answer would be 24." */
static bool is_about_another_problem(struct ry_str text, const struct ry_commitment *found)
{
    if (!found->cue_roles || !ry_str_has_at(text, found->start, "answer would"))
        return false;
    size_t start = found->start;

    while (start && found->start - start < LONGEST_GAP && !ry_is_stop(text, start - 1))
        start--;
    struct ry_str sentence = ry_str_slice(text, start, found->start);

    return ry_str_find(sentence, 0, "If ") != RY_NOT_FOUND ||
           ry_str_find(sentence, 0, " if ") != RY_NOT_FOUND ||
           ry_str_find(sentence, 0, "ithout ") != RY_NOT_FOUND;
}

static struct ry_extraction last_commitment(struct search *search, struct ry_str text)
{
    struct walk walk = {.text = text, .end = text.size, .limit = text.size};
    struct ry_commitment found =
        search->options->require_box ? (struct ry_commitment){0} : ry_read_last_line(text);
    struct leftovers left = {0};

    if (found.answer.source) {
        walk.end = walk.limit = found.start;
        struct ry_extraction answer = settle(search, &walk, &found);

        return answer.source ? answer : refusal("the response denies its answer");
    }
    while (previous_commitment(search, &walk, &found)) {
        if (found.firmness == RY_FIRM_COMMITMENT && is_about_another_problem(text, &found))
            found.firmness = RY_WEAK_COMMITMENT;
        if (found.firmness != RY_FIRM_COMMITMENT) {
            keep_leftover(search, &walk, &found, &left);
            continue;
        }
        struct ry_extraction answer = settle(search, &walk, &found);

        if (answer.source && !(left.denied.size && ry_str_equal(answer.text, left.denied)))
            return answer;
        left.denied = found.answer.text;
        if (answer.source || !search->budget)
            break;
    }
    if (!left.weak.source && !search->options->require_box &&
        (found = closing_choice(text, search->arena)).firmness)
        left.weak = settle(search, &(struct walk){.text = text}, &found);
    if (left.weak.source && !ry_str_equal(left.weak.text, left.denied))
        return left.weak;
    return left.denied.size ? refusal("the response denies its answer")
                            : (struct ry_extraction){.stated = left.stated};
}

/* Base models run on into new questions, so the first stretch with a commitment is the response. */
static struct ry_extraction first_commitment(struct search *search,
                                             const struct ry_graded_text *reply)
{
    struct ry_str text = reply->with_boxes;
    struct ry_str stated = {0};
    size_t first = ry_poses_own_questions(text) ? text.size : reply->first_question;

    for (size_t start = 0, end = first;; start = end, end = ry_next_question(text, end)) {
        struct ry_extraction found = last_commitment(search, ry_str_slice(text, start, end));

        if (found.source)
            return found;
        stated = stated.size ? stated : found.stated;
        if (end >= text.size)
            return (struct ry_extraction){.stated = stated};
    }
}

struct ry_extraction ry_extract(const struct ry_graded_text *reply,
                                const struct ry_extract_options *options, struct ry_arena *arena)
{
    struct search search = {.options = options, .arena = arena, .budget = READING_BUDGET};

    if (reply->problem)
        return (struct ry_extraction){.problem = reply->problem};
    struct ry_extraction found = first_commitment(&search, reply);

    if (found.source)
        return found;
    if (options->require_box)
        return (struct ry_extraction){.problem = "no box"};
    if (options->is_lenient)
        found.text =
            search.lenient_answer.size ? search.lenient_answer : ry_last_value(reply->text);
    if (found.text.size)
        found.source = RY_SOURCE_LAST_VALUE;
    else
        found.problem = "the response commits to no answer";
    return found;
}
