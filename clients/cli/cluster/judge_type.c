#include "clients/cli/cli.h"
#include "reward-verifier/scorers/judge/judge_facility.h"

const struct ry_facility_type *const ry_judge_type = &ry_judge_facility;
