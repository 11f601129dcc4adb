/* text_scorers.h: scorers that read a response as plain text. docs/scorers.md describes each. */
#ifndef RY_VERIFIER_TEXT_TEXT_SCORERS_H
#define RY_VERIFIER_TEXT_TEXT_SCORERS_H

#include "reward-verifier/core/scorer.h"

extern const struct ry_scorer ry_exact_scorer;
extern const struct ry_scorer ry_regex_scorer;
extern const struct ry_scorer ry_format_scorer;

/* For `exact` and `regex`: why the golds cannot be compared with; static. NULL if they can. */
const char *ry_exact_gold_problem(const struct ry_row *row);

/* White space at either end is ignored. */
struct ry_result ry_exact_result(const struct ry_row *row, struct ry_str answer, bool ignores_case,
                                 struct ry_arena *arena);

#endif
