/* judge_facility.h: a model that grades, shared by all threads. */
#ifndef RY_VERIFIER_JUDGE_JUDGE_FACILITY_H
#define RY_VERIFIER_JUDGE_JUDGE_FACILITY_H

#include "reward-verifier/core/facility.h"
#include "reward-verifier/scorers/judge/ruling.h"
#include "reward-verifier/scorers/judge/template.h"

/* The facility's state. Scorers call through it, so that they link no network library. */
struct ry_model_judge {
    struct ry_judge_template template;
    struct ry_ruling (*ask)(struct ry_model_judge *judge, const struct ry_question *question);
};

/* Naming it links libcurl. */
extern const struct ry_facility_type ry_judge_facility;

#endif
