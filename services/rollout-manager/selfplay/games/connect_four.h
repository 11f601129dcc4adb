/* connect_four.h: seven columns of six cells. A move is a column, from 0. */
#ifndef RY_MANAGER_SELFPLAY_CONNECT_FOUR_H
#define RY_MANAGER_SELFPLAY_CONNECT_FOUR_H

#include "rollout-manager/selfplay/games/game.h"

extern const struct ry_game ry_connect_four;

#endif
