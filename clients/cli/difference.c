#include "clients/cli/difference.h"

#include "clients/cli/earlier_reward.h"

static const struct {
    const char *name;
    const char *meaning;
} kinds[RY_NO_DIFFERENCE] = {
    [RY_GAINED_NO_ANSWER] = {"gained_no_answer", "now correct; the old scorer found no answer"},
    [RY_GAINED_OTHER_ANSWER] = {"gained_other_answer", "now correct; they took different answers"},
    [RY_GAINED_SAME_ANSWER] = {"gained_same_answer", "now correct; one answer, judged differently"},
    [RY_GAINED_UNDECIDED] = {"gained_undecided", "now correct; the old scorer could not decide"},
    [RY_GAINED] = {"gained", "now correct"},
    [RY_LOST_NO_ANSWER] = {"lost_no_answer", "no longer correct; the new scorer finds no answer"},
    [RY_LOST_OTHER_ANSWER] = {"lost_other_answer",
                              "no longer correct; they took different answers"},
    [RY_LOST_SAME_ANSWER] = {"lost_same_answer",
                             "no longer correct; one answer, judged differently"},
    [RY_LOST_UNDECIDED] = {"lost_undecided", "no longer correct; the new scorer cannot decide"},
    [RY_LOST] = {"lost", "no longer correct"},
    [RY_PARTIAL_CREDIT] = {"partial_credit", "one side or both give partial credit"},
    [RY_OTHER_VALUE] = {"other_value", "the same verdict, with another reward"},
    [RY_ERROR_OLD] = {"error_old", "the old side has no reward"},
    [RY_ERROR_NEW] = {"error_new", "the new side has no reward"},
    [RY_ERROR_BOTH] = {"error_both", "neither side has a reward"},
};

struct direction {
    enum ry_difference no_answer, other_answer, same_answer, undecided, unexplained;
};

static const struct direction gains = {RY_GAINED_NO_ANSWER, RY_GAINED_OTHER_ANSWER,
                                       RY_GAINED_SAME_ANSWER, RY_GAINED_UNDECIDED, RY_GAINED};
static const struct direction losses = {RY_LOST_NO_ANSWER, RY_LOST_OTHER_ANSWER,
                                        RY_LOST_SAME_ANSWER, RY_LOST_UNDECIDED, RY_LOST};

static bool are_one_answer(struct ry_str accepted, struct ry_str refused, struct ry_verifier *math,
                           struct ry_arena *arena)
{
    if (ry_str_equal(ry_str_trim(accepted), ry_str_trim(refused)))
        return true;
    struct ry_row row = {
        .response = ry_str_of(ry_arena_format(arena, "\\boxed{%.*s}", RY_STR_ARG(refused))),
        .golds = &accepted,
        .gold_count = 1,
    };

    return ry_verifier_score(math, &row, arena, NULL).status == RY_CORRECT;
}

static enum ry_difference find_cause(const struct direction *direction,
                                     const struct ry_result *accepting,
                                     const struct ry_result *refusing, struct ry_verifier *math,
                                     struct ry_arena *arena)
{
    if (refusing->status == RY_NO_ANSWER)
        return direction->no_answer;
    if (refusing->status == RY_UNDECIDED)
        return direction->undecided;
    if (!accepting->extracted.data || !refusing->extracted.data)
        return direction->unexplained;
    return are_one_answer(accepting->extracted, refusing->extracted, math, arena)
               ? direction->same_answer
               : direction->other_answer;
}

enum ry_difference ry_difference_of(const struct ry_result_pair *pair, struct ry_verifier *math,
                                    struct ry_arena *arena)
{
    enum ry_status old = pair->old.status;
    enum ry_status new = pair->new.status;

    if (old == RY_ERROR)
        return new == RY_ERROR ? RY_ERROR_BOTH : RY_ERROR_OLD;
    if (new == RY_ERROR)
        return RY_ERROR_NEW;
    if (ry_rewards_agree(pair->old.reward, pair->new.reward))
        return RY_NO_DIFFERENCE;
    if (old == RY_PARTIAL || new == RY_PARTIAL)
        return RY_PARTIAL_CREDIT;
    if ((old == RY_CORRECT) == (new == RY_CORRECT))
        return RY_OTHER_VALUE;
    return new == RY_CORRECT ? find_cause(&gains, &pair->new, &pair->old, math, arena)
                             : find_cause(&losses, &pair->old, &pair->new, math, arena);
}

const char *ry_difference_name(enum ry_difference kind)
{
    return kinds[kind].name;
}

const char *ry_difference_meaning(enum ry_difference kind)
{
    return kinds[kind].meaning;
}
