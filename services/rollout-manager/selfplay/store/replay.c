#include "rollout-manager/selfplay/store/replay.h"

/* Crosses `move` off the list, so that it counts only once. */
static bool take_move(ry_move *moves, unsigned *count, ry_move move)
{
    for (unsigned i = 0; i < *count; i++) {
        if (moves[i] != move)
            continue;
        moves[i] = moves[--*count];
        moves[*count] = move;
        return true;
    }
    return false;
}

static bool is_legal(const struct ry_game *rules, const struct ry_position *position,
                     const struct ry_ply *ply)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    unsigned count = rules->moves(position, moves, &ending);
    unsigned left = count;

    for (unsigned i = 0; i < ply->policy_size; i++)
        if (!take_move(moves, &left, ply->policy[i].move))
            return false;
    return take_move(moves, &count, ply->move);
}

static bool ends_as_stated(const struct ry_game *rules, const struct ry_played *game,
                           const struct ry_position *last)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;

    if (rules->moves(last, moves, &ending) == 0)
        return ending.reason == game->reason && ending.value == ry_result_at(game, game->ply_count);
    return game->reason == (game->result ? RY_END_RESIGNATION : RY_END_PLY_LIMIT);
}

bool ry_replay(const struct ry_game *rules, const struct ry_played *game,
               struct ry_position *positions, struct ry_error *error)
{
    rules->start(&positions[0]);
    for (size_t i = 0; i < game->ply_count; i++) {
        if (!is_legal(rules, &positions[i], &game->plies[i]))
            return ry_fail(error, "ply %zu has a move that is not legal in %s", i, rules->name);
        rules->play(&positions[i], game->plies[i].move, &positions[i + 1]);
    }
    return ends_as_stated(rules, game, &positions[game->ply_count]) ||
           ry_fail(error, "its result is not that of its last position");
}
