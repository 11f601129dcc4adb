/* slime.h: what slime's profiles share, such as its prefix boxed_. */
#ifndef RY_VERIFIER_PROFILES_SLIME_H
#define RY_VERIFIER_PROFILES_SLIME_H

#include "reward-verifier/scorers/profiles/profiles.h"

extern const struct ry_option_help ry_slime_options[];

/* A scorer's `open`. The state is closed with free(). */
void *ry_slime_open(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                    struct ry_error *error);

/* What follows the last </think>; NULL data if there is none. slime knows no other mark. */
struct ry_str ry_slime_after_thinking(struct ry_str text);

/* What is inside the last \boxed; NULL data unless that has braces that close. */
struct ry_str ry_slime_last_box(struct ry_str text);

/* The part of the response that is graded. */
struct ry_str ry_slime_response(const void *state, const struct ry_row *row);

#endif
