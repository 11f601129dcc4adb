#include "reward-verifier/verifier.h"

#include "reward-verifier/scorer_set.h"
#include "reward-verifier/strip_prompt.h"

#include <stdlib.h>

struct ry_verifier {
    struct ry_scorer_set *set;
    const struct ry_open_scorer *usual;
    bool strips_prompt;
    bool gives_errors_lowest;
};

static bool read_general_options(struct ry_verifier *verifier, const struct ry_options *options,
                                 struct ry_error *error)
{
    const char *on_error = ry_option_text(options, "on_error");

    verifier->gives_errors_lowest = on_error && strcmp(on_error, "lowest") == 0;
    if (on_error && !verifier->gives_errors_lowest && strcmp(on_error, "none") != 0)
        return ry_fail(error, "the option on_error must be none or lowest, not \"%s\"", on_error);
    return ry_option_flag(options, "strip_prompt", &verifier->strips_prompt, error);
}

struct ry_verifier *ry_verifier_new(const struct ry_verifier_config *config, struct ry_error *error)
{
    struct ry_verifier *verifier = ry_allocate(sizeof *verifier, error);
    struct ry_str name = ry_str_of(config->scorer ? config->scorer : ry_scorers[0]->name);

    if (verifier &&
        (verifier->set = ry_scorer_set_new(config->options, config->facilities, error)) &&
        (verifier->usual = ry_scorer_set_open(verifier->set, name, error)) &&
        read_general_options(verifier, &config->options, error))
        return verifier;
    ry_verifier_free(verifier);
    return NULL;
}

static double lowest_reward(struct ry_verifier *verifier, const struct ry_row *row)
{
    struct ry_error unknown;
    const struct ry_open_scorer *own = ry_scorer_set_open(verifier->set, row->scorer, &unknown);

    return ry_scorer_lowest(own ? own : verifier->usual, row);
}

struct ry_result ry_verifier_refuse(struct ry_verifier *verifier, const struct ry_row *row,
                                    const char *reason)
{
    struct ry_result result = ry_result_error(reason);

    if (verifier->gives_errors_lowest)
        result.reward = lowest_reward(verifier, row);
    return result;
}

struct ry_result ry_verifier_score(struct ry_verifier *verifier, const struct ry_row *row,
                                   struct ry_arena *arena, struct ry_buffer *explanation)
{
    struct ry_error error;
    const struct ry_open_scorer *scorer = verifier->usual;
    struct ry_row graded = *row;

    if ((row->scorer.size && !(scorer = ry_scorer_set_open(verifier->set, row->scorer, &error))) ||
        (verifier->strips_prompt && !ry_strip_prompt(&graded, arena, &error)))
        return ry_verifier_refuse(verifier, row, ry_arena_format(arena, "%s", error.message));
    struct ry_result result = ry_scorer_score(scorer, &graded, arena, explanation);

    /* A verdict that was reached without the memory it needed is no verdict. */
    if (arena->failed || result.status == RY_ERROR)
        return ry_verifier_refuse(verifier, row, arena->failed ? "out of memory" : result.reason);
    if (result.extracted.data)
        result.extracted = ry_str_clip(result.extracted, RY_LONGEST_REPORTED_ANSWER);
    return result;
}

enum ry_lane ry_verifier_try(struct ry_verifier *verifier, const struct ry_row *row,
                             unsigned deferred_lanes, struct ry_arena *arena,
                             struct ry_result *result)
{
    struct ry_scorer_set *set = verifier->set;

    set->deferred_lanes = deferred_lanes;
    set->wanted_lane = RY_LANE_QUICK;
    *result = ry_verifier_score(verifier, row, arena, NULL);
    set->deferred_lanes = 0;
    return set->wanted_lane;
}

struct ry_result ry_verifier_abandon(struct ry_verifier *verifier, const struct ry_row *row)
{
    return (struct ry_result){.status = RY_UNDECIDED,
                              .reward = lowest_reward(verifier, row),
                              .reason = "every verifier that tried this row crashed or hung"};
}

void ry_verifier_free(struct ry_verifier *verifier)
{
    if (verifier)
        ry_scorer_set_free(verifier->set);
    free(verifier);
}
