/* question.h: a template, filled in for one row. */
#ifndef RY_VERIFIER_JUDGE_QUESTION_H
#define RY_VERIFIER_JUDGE_QUESTION_H

#include "reward-verifier/scorers/judge/ruling.h"
#include "reward-verifier/scorers/judge/template.h"

/* `answer` is for {{answer}}. The question borrows from `arena`. Fails where the row lacks what the
 * template needs. */
bool ry_question_make(const struct ry_judge_template *template, const struct ry_row *row,
                      struct ry_str answer, struct ry_arena *arena, struct ry_question *question,
                      struct ry_error *error);

#endif
