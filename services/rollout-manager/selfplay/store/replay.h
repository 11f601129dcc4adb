/* replay.h: a stored game played through its rules again. */
#ifndef RY_MANAGER_SELFPLAY_REPLAY_H
#define RY_MANAGER_SELFPLAY_REPLAY_H

#include "rollout-manager/selfplay/search/played.h"

/* Fills `positions` with the one before each ply, and the last. False if a move, or one in a
 * policy, is not legal, or if the game did not end as it says. */
bool ry_replay(const struct ry_game *rules, const struct ry_played *game,
               struct ry_position *positions, struct ry_error *error);

/* The game's result for whoever moves at `ply`. */
static inline int ry_result_at(const struct ry_played *game, size_t ply)
{
    return ply % 2 ? -game->result : game->result;
}

#endif
