/* repeats.h: how many of a match's pairs differ in their moves. */
#ifndef RY_MANAGER_SELFPLAY_RUN_REPEATS_H
#define RY_MANAGER_SELFPLAY_RUN_REPEATS_H

#include "common/base/error.h"
#include "rollout-manager/selfplay/search/played.h"

struct ry_repeats;

/* For free(). NULL on failure. */
struct ry_repeats *ry_repeats_new(size_t pairs, struct ry_error *error);

/* Each game once, in any order. `context` is the repeats. */
void ry_repeats_add(void *context, const struct ry_played *game);

/* No game may be added after this. */
uint64_t ry_repeats_count_distinct(struct ry_repeats *repeats);

#endif
