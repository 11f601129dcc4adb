/* leaf.h: a position for which a game wants its network's answer. */
#ifndef RY_MANAGER_SELFPLAY_LEAF_H
#define RY_MANAGER_SELFPLAY_LEAF_H

#include "rollout-manager/selfplay/games/game.h"

#include <stdatomic.h>

struct ry_leaf {
    /* The question. It stays as it is until the answer has been used. */
    const struct ry_position *position;
    const ry_move *moves;
    unsigned move_count;
    uint64_t key; /* Of the position alone. */
    uint64_t game_number;
    unsigned player; /* 1 for the rival. */
    unsigned phase;

    /* The answer, with a prior for each move. The game may read it once `is_answered`. */
    float value;
    float *priors;
    atomic_bool is_answered;

    /* The game pool's. */
    unsigned slot;
    struct ry_leaf_batch *batch; /* These two hold until the planes are written. */
    float *planes;
    struct ry_leaf *next_in_bucket;
    struct ry_leaf *next_twin; /* Another leaf that waits for the same answer. */
};

/* Fills the answer from a network's outputs. False if they are not fit for use. */
bool ry_leaf_read_outputs(struct ry_leaf *leaf, float value, const float *logits);

/* Says why they were not. */
void ry_leaf_blame(const struct ry_leaf *leaf, const struct ry_game *game, const char *network,
                   float value, const float *logits, struct ry_error *error);

#endif
