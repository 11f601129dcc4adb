/* pgn.h: a game in PGN's export format. */
#ifndef RY_MANAGER_SELFPLAY_PGN_H
#define RY_MANAGER_SELFPLAY_PGN_H

#include "rollout-manager/selfplay/store/game_store.h"

/* Appends. The plan's game must have SAN, and `positions` are from ry_replay. */
void ry_pgn_write(struct ry_buffer *out, const struct ry_package_plan *plan,
                  const struct ry_played *game, const struct ry_position *positions);

#endif
