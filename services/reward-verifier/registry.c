/* The scorers and facilities that are built in. core/ declares these, and knows no scorer. */
#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/scorers.h"
#include "reward-verifier/scorers/text/text_scorers.h"

const struct ry_scorer *const ry_scorers[] = {
    /* Our own. */
    &ry_math_scorer,
    &ry_math_lenient_scorer,
    &ry_exact_scorer,
    &ry_regex_scorer,
    &ry_format_scorer,
    &ry_weighted_scorer,
    &ry_judge_scorer,
    &ry_judged_scorer,
    &ry_code_scorer,
    &ry_routed_scorer,

    /* Other trainers' rules. */
    &ry_verl_scorer,
    &ry_old_verl_scorer,
    &ry_verl_gsm8k_scorer,
    &ry_verl_math_scorer,
    &ry_verl_dapo_scorer,
    &ry_old_verl_dapo_scorer,
    &ry_verl_search_scorer,
    &ry_verl_code_scorer,
    &ry_slime_math_scorer,
    &ry_slime_deepscaler_scorer,
    &ry_slime_dapo_scorer,
    &ry_slime_f1_scorer,
    &ry_slime_gpqa_scorer,

    /* Not listed. */
    &ry_run_code_scorer,
};
const size_t ry_scorer_count = RY_COUNT(ry_scorers);

const struct ry_facility_type *const ry_facility_types[] = {&ry_sandbox_facility,
                                                            &ry_functions_facility, NULL};
