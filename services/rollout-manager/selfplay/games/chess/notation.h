/* notation.h: moves as text, with the squares' real names. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_NOTATION_H
#define RY_MANAGER_SELFPLAY_CHESS_NOTATION_H

#include "rollout-manager/selfplay/games/game.h"

void ry_chess_write_uci(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE]);
void ry_chess_write_san(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE]);

#endif
