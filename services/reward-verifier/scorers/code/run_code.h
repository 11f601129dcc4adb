/* run_code.h: the scorer behind POST /run_code; see common/scoring/trainer_urls/code_run.h. */
#ifndef RY_VERIFIER_CODE_RUN_CODE_H
#define RY_VERIFIER_CODE_RUN_CODE_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_run_code_scorer;

#endif
