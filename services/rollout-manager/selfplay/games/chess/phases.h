/* phases.h: which of several networks a position goes to. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_PHASES_H
#define RY_MANAGER_SELFPLAY_CHESS_PHASES_H

#include "rollout-manager/selfplay/games/game.h"

unsigned ry_chess_phase(const struct ry_position *position, enum ry_phase_rule rule,
                        unsigned count);

#endif
