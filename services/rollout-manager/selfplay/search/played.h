/* played.h: a finished game. Whoever passes one on keeps its memory. */
#ifndef RY_MANAGER_SELFPLAY_PLAYED_H
#define RY_MANAGER_SELFPLAY_PLAYED_H

#include "rollout-manager/selfplay/games/game.h"

enum { RY_MOST_PLIES = 10000 };

struct ry_move_share {
    ry_move move;
    float share;
};

struct ry_ply {
    ry_move move;
    float best_q; /* For the mover. */

    /* The policy target, which sums to 1. An opening or quick move has none, and is no sample. */
    unsigned policy_size;
    const struct ry_move_share *policy;
};

struct ry_played {
    uint64_t number;
    size_t ply_count;
    const struct ry_ply *plies;
    int result; /* For the first player: -1, 0 or 1. */
    enum ry_end_reason reason;

    /* In a game without resignation: whether a player would have resigned, and if so, whether the
     * first to do so went on to draw or win. */
    bool would_resign;
    bool would_resign_wrongly;
};

#endif
