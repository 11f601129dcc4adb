/* sequences.h: from the tree in an episode's record to the sequences that a trainer gets.
 *
 * The tree is a list with {"base", "shared", "ids", "sampled"} for each turn. A turn's tokens are
 * the first `shared` of the earlier turn `base` (-1 for none), then `ids`, and then the next
 * `sampled` of the sample's own. One that shares all of its base's continues that. Each turn that
 * none continues ends a sequence, and a turn is trained in the first sequence that continues it. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_SEQUENCES_H
#define RY_MANAGER_ROLLOUTS_STORE_SEQUENCES_H

#include "rollout-manager/inference/sample.h"

/* Appends an item to the open list of a tree. `ids` is the inside of a JSON list. */
void ry_sequences_add_turn(struct ry_buffer *tree, int64_t base, size_t shared, struct ry_str ids,
                           size_t sampled);

/* Appends a JSON list. False when out of memory, or if the tree does not fit the sample. */
bool ry_sequences_write(struct ry_buffer *out, const struct ry_sample *sample);

#endif
