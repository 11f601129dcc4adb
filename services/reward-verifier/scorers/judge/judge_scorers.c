#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/judge/judge_facility.h"
#include "reward-verifier/scorers/judge/question.h"
#include "reward-verifier/scorers/math/grade.h"
#include "reward-verifier/scorers/scorers.h"

enum { LARGEST_RESPONSE = 1024 * 1024 };

/* The state of "judge". */
struct hearing {
    const struct ry_facilities *facilities;
    struct ry_str answer; /* What rules extracted, if they were tried. */
    bool require_think_end;
};

struct judged {
    struct ry_scorer_set *set;
    const char *rules_name;
    const struct ry_open_scorer *rules;
    bool require_think_end;
};

static bool open_judge(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                       struct ry_error *error)
{
    (void)scorer;
    (void)error;
    ((struct hearing *)state)->facilities = set->facilities;
    return true;
}

/* Sets the answer that the judge is shown, if any, and returns the response that it is shown. */
static struct ry_str choose_texts(const struct ry_judge_template *template,
                                  const struct ry_graded_text *reply, struct ry_str *answer,
                                  struct ry_arena *arena)
{
    if (answer->size && !template->has[RY_SLOT_ANSWER])
        return *answer;
    if (!answer->size && template->has[RY_SLOT_ANSWER]) {
        struct ry_extraction found = ry_extract(reply, &(struct ry_extract_options){0}, arena);

        *answer = found.problem ? *answer : found.text;
    }
    return ry_str_trim(reply->text);
}

/* A refusal is the response's doing only if the judge rules on next to nothing in its place. */
static struct ry_ruling confirmed(struct ry_ruling refusal, struct ry_model_judge *judge,
                                  struct ry_row row, struct ry_arena *arena)
{
    struct ry_ruling control = {.status = RY_ERROR};
    struct ry_question question;

    row.response = RY_STR("none");
    if (ry_question_make(&judge->template, &row, row.response, arena, &question, &control.reason)) {
        question.is_control = true;
        control = judge->ask(judge, &question);
    }
    return control.status == RY_ERROR ? control : refusal;
}

static struct ry_result score_judge(void *state, const struct ry_row *row, struct ry_arena *arena,
                                    struct ry_buffer *explanation)
{
    const struct hearing *hearing = state;
    struct ry_model_judge *judge = ry_facility_state(hearing->facilities, RY_LANE_JUDGE);
    struct ry_str answer = hearing->answer;
    struct ry_graded_text reply = ry_find_graded_text(row, hearing->require_think_end, arena);
    struct ry_row shown = *row;
    struct ry_question question;
    struct ry_error error;

    shown.response = choose_texts(&judge->template, &reply, &answer, arena);
    if (!ry_question_make(&judge->template, &shown, answer.size ? answer : shown.response, arena,
                          &question, &error))
        return ry_result_error(ry_arena_format(arena, "%s", error.message));
    if (!answer.size && !shown.response.size)
        return ry_result_no_answer(reply.problem ? reply.problem : "the response is empty");
    if (explanation)
        ry_explain(explanation, "judge asked", question.text);
    struct ry_ruling ruling =
        shown.response.size > LARGEST_RESPONSE ? RY_RULING_TOO_LONG : judge->ask(judge, &question);

    if (ruling.status == RY_UNDECIDED)
        ruling = confirmed(ruling, judge, shown, arena);
    const char *reason = ry_arena_format(arena, "%s", ruling.reason.message);

    if (ruling.status == RY_ERROR)
        return ry_result_outage(reason);
    return (struct ry_result){
        .status = ruling.status, .reward = ruling.score, .extracted = answer, .reason = reason};
}

const struct ry_scorer ry_judge_scorer = {
    .name = "judge",
    .summary = "the model at --judge-url grades the response",
    .lane = RY_LANE_JUDGE,
    .state_size = sizeof(struct hearing),
    .options = (const struct ry_option[]){RY_THINK_END_OPTION(struct hearing), {0}},
    .open = open_judge,
    .score = score_judge,
};

/* Or a run could go on for hours before its first row needed one. */
static bool may_find_judge(const struct ry_facilities *facilities, struct ry_error *error)
{
    return ry_facility_state(facilities, RY_LANE_JUDGE) ||
           (facilities && facilities->are_in_a_cluster) ||
           ry_fail(error, "the scorer judged needs a judge, which a command or a verifier is given "
                          "by --judge-url");
}

static bool open_judged(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                        struct ry_error *error)
{
    struct judged *judged = state;

    (void)scorer;
    judged->set = set;
    judged->rules = ry_scorer_set_open(set, ry_str_of(judged->rules_name), error);
    return judged->rules && may_find_judge(set->facilities, error);
}

enum wording { MATHEMATICS, LETTERS, WORDS };

/* Bare letters, such as "UK", read as a product but may be a word. */
static enum wording wording_of(const struct ry_reading *reading)
{
    const struct ry_node *tree = reading->tree;
    struct ry_str text = ry_str_trim(reading->text);

    if (!tree || (tree->kind != RY_NODE_CHOICE &&
                  (tree->traits & (RY_HAS_WORDS | RY_HAS_NUMBER)) == RY_HAS_WORDS))
        return text.size ? WORDS : MATHEMATICS;
    return tree->kind == RY_NODE_PRODUCT && ry_str_skip(text, 0, ry_is_letter) == text.size
               ? LETTERS
               : MATHEMATICS;
}

/* Rules can prove that two values differ, but not that two wordings do. */
static bool differs_as_text(const struct ry_row *row, struct ry_str answer, struct ry_arena *arena)
{
    if (row->gold_is_number || !answer.size || ry_gold_problem(row))
        return false;
    struct ry_reading reading = ry_read_math(answer, 0, arena);
    enum wording given = wording_of(&reading);

    for (size_t i = 0; given != MATHEMATICS && i < row->gold_count; i++) {
        reading = ry_read_math(row->golds[i], 0, arena);
        if (!reading.tree)
            ry_read_worked_solution(&reading, arena);
        enum wording expected = wording_of(&reading);

        if (expected == WORDS || (expected == LETTERS && given == WORDS))
            return true;
    }
    return false;
}

static double lowest_for(void *state, const struct ry_row *row)
{
    const struct judged *judged = state;

    return ry_scorer_lowest(judged->rules, row);
}

static struct ry_result score_judged(void *state, const struct ry_row *row, struct ry_arena *arena,
                                     struct ry_buffer *explanation)
{
    const struct judged *judged = state;
    struct ry_result result = ry_scorer_score(judged->rules, row, arena, explanation);

    if (result.status != RY_UNDECIDED &&
        (result.status != RY_INCORRECT || !differs_as_text(row, result.extracted, arena)))
        return result;
    struct hearing hearing = {.facilities = judged->set->facilities,
                              .answer = ry_str_trim(result.extracted),
                              .require_think_end = judged->require_think_end};
    struct ry_open_scorer judge = {.type = &ry_judge_scorer, .set = judged->set, .state = &hearing};
    struct ry_result ruled = ry_scorer_score(&judge, row, arena, explanation);
    double lowest = lowest_for(state, row);

    if (ruled.status == RY_ERROR)
        return ruled;
    if (isnan(lowest)) /* The rules have a reward function as a part. */
        lowest = result.reward;
    result.status = ruled.status;
    result.reward = lowest + ruled.reward * (1 - lowest);
    result.reason = ruled.reason;
    return result;
}

static const struct ry_option judged_options[] = {
    {"rules", "SCORER", RY_OPTION_TEXT, offsetof(struct judged, rules_name),
     .help = "the scorer that is tried before the judge", .fallback = "math"},
    RY_THINK_END_OPTION(struct judged),
    {0},
};

const struct ry_scorer ry_judged_scorer = {
    .name = "judged",
    .summary = "rules, and then the judge for only the rows that they cannot settle",
    .state_size = sizeof(struct judged),
    .options = judged_options,
    .open = open_judged,
    .score = score_judged,
    .lowest_for = lowest_for,
};
