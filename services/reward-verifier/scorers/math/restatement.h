/* restatement.h: whether an answer only repeats a formula of its question. */
#ifndef RY_VERIFIER_MATH_RESTATEMENT_H
#define RY_VERIFIER_MATH_RESTATEMENT_H

#include "reward-verifier/scorers/math/tree/node.h"

/* Only so much of a prompt's end is read. */
enum { RY_LONGEST_SEARCHED_PROMPT = 64 * 1024 };

/* For an answer that equals the gold: whether the prompt has a formula of that value too, and the
 * answer is written more like that formula than like the gold. `prompt` is a row's, as JSON. */
bool ry_restates_prompt(struct ry_str prompt, const struct ry_node *gold,
                        const struct ry_node *answer, struct ry_arena *arena);

#endif
