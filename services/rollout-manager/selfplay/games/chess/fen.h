/* fen.h: a position from its FEN. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_FEN_H
#define RY_MANAGER_SELFPLAY_CHESS_FEN_H

#include "rollout-manager/selfplay/games/game.h"

/* Refuses what the other functions could not play on, but not all that no game can reach. */
bool ry_chess_read_fen(struct ry_str fen, bool is_crazyhouse, struct ry_position *position,
                       struct ry_error *error);

#endif
