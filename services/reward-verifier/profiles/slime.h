/* slime.h: what slime's profiles share, which is its prefix boxed_. */
#ifndef RY_PROFILES_SLIME_H
#define RY_PROFILES_SLIME_H

#include "reward-verifier/profiles/profiles.h"

extern const struct ry_option_help ry_slime_options[];

/* A scorer's `open`. The state is closed with free(). */
void *ry_slime_open(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                    struct ry_error *error);

/* The part of the response that is graded. */
struct ry_str ry_slime_response(const void *state, const struct ry_row *row);

#endif
