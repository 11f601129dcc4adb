/* chess.h: chess, and crazyhouse, where captured pieces may be dropped. They share their code. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_H
#define RY_MANAGER_SELFPLAY_CHESS_H

#include "rollout-manager/selfplay/games/game.h"

extern const struct ry_game ry_chess;
extern const struct ry_game ry_crazyhouse;

#endif
