/* slime.h: what slime's profiles share, such as its prefix boxed_. */
#ifndef RY_VERIFIER_PROFILES_SLIME_H
#define RY_VERIFIER_PROFILES_SLIME_H

#include "reward-verifier/scorers/profiles/profiles.h"

/* For a state that is one bool. */
extern const struct ry_option ry_slime_options[];

/* What follows the last </think>; NULL data if there is none. slime knows no other mark. */
struct ry_str ry_slime_after_thinking(struct ry_str text);

/* What is inside the last \boxed; NULL data unless that has braces that close. */
struct ry_str ry_slime_last_box(struct ry_str text);

/* The part of the response that is graded. */
struct ry_str ry_slime_response(const void *state, const struct ry_row *row);

#endif
