/* planes.h: a position as a network's input. docs/games.md gives the same layout. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_PLANES_H
#define RY_MANAGER_SELFPLAY_CHESS_PLANES_H

#include "rollout-manager/selfplay/games/game.h"

enum {
    PLANE_PIECES = 0,
    PLANE_EN_PASSANT = 12,
    PLANE_CHECKERS,
    PLANE_CASTLING,
    PLANE_REPEATS = PLANE_CASTLING + 4,
    PLANE_BLACK,
    PLANE_ONES,

    PLANE_CLOCK,
    RY_CHESS_PLANES,

    PLANE_PROMOTED = PLANE_CLOCK,
    PLANE_POCKETS,
    RY_CRAZYHOUSE_PLANES = PLANE_POCKETS + 10
};

void ry_chess_encode(const struct ry_position *position, float *planes);
uint64_t ry_chess_key(const struct ry_position *position);

#endif
