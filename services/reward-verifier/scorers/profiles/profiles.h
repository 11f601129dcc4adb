/* profiles.h: other trainers' rules, with their faults. docs/scorers.md describes each.
 *
 * A profile's rewards never change: a new release of the original gets a new version here. */
#ifndef RY_VERIFIER_PROFILES_PROFILES_H
#define RY_VERIFIER_PROFILES_PROFILES_H

#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/core/scorer.h"

#define RY_VERL_VERSION "0.9.1"
#define RY_OLD_VERL_VERSION "0.8"
#define RY_SLIME_VERSION "0.3"

enum { RY_LARGEST_BOX = 1024 * 1024 };

extern const struct ry_scorer ry_verl_gsm8k_scorer;
extern const struct ry_scorer ry_verl_math_scorer;
extern const struct ry_scorer ry_verl_dapo_scorer;
extern const struct ry_scorer ry_old_verl_dapo_scorer;
extern const struct ry_scorer ry_verl_search_scorer;
extern const struct ry_scorer ry_slime_math_scorer;
extern const struct ry_scorer ry_slime_deepscaler_scorer;
extern const struct ry_scorer ry_slime_dapo_scorer;
extern const struct ry_scorer ry_slime_f1_scorer;
extern const struct ry_scorer ry_slime_gpqa_scorer;

/* As ry_gold_problem, and a missing gold is one too: the originals would grade against it. */
static inline const char *ry_profile_gold_problem(const struct ry_row *row)
{
    const char *problem = ry_gold_problem(row);

    return !problem && ry_golds_are_missing(row->golds, row->gold_count) ? RY_MISSING_GOLD
                                                                         : problem;
}

/* The same for a rule that takes no list. */
static inline const char *ry_one_gold_problem(const struct ry_row *row)
{
    return row->gold_is_list ? "the gold answer is a list; this scorer needs one text"
                             : ry_profile_gold_problem(row);
}

/* verl compares a gold that is a number or a list with a text, and so never pays. */
static inline struct ry_result ry_verl_result(const struct ry_row *row, bool matches,
                                              struct ry_str answer)
{
    bool is_text = !row->gold_is_list && !row->gold_is_number;
    struct ry_result result = ry_result_of_match(matches && is_text, answer);

    if (!is_text)
        result.reason = "verl matches only a gold that is one text, and this is a number or a list";
    return result;
}

#endif
