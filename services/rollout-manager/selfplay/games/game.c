#include "rollout-manager/selfplay/games/game.h"

#include <stdio.h>

enum { MOST_QUOTED = 40 };

static const struct ry_game *const games[] = {&ry_chess, &ry_crazyhouse, &ry_connect_four};

static const struct {
    const char *name;
    const struct ry_game *game;
} aliases[] = {{"connect-four", &ry_connect_four}, {"connect_four", &ry_connect_four}};

const struct ry_game *ry_game_at(size_t index)
{
    return index < RY_COUNT(games) ? games[index] : NULL;
}

const struct ry_game *ry_game_find(const char *name, struct ry_error *error)
{
    struct ry_str wanted = ry_str_of(name);
    char names[256] = "";

    for (size_t i = 0; i < RY_COUNT(aliases); i++)
        if (ry_str_equal_nocase(wanted, ry_str_of(aliases[i].name)))
            return aliases[i].game;
    for (size_t i = 0; i < RY_COUNT(games); i++) {
        size_t used = strlen(names);

        if (ry_str_equal_nocase(wanted, ry_str_of(games[i]->name)))
            return games[i];
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", games[i]->name);
    }
    ry_fail(error, "there is no game \"%.*s\"; the games are %s",
            RY_STR_ARG(ry_str_clip(wanted, MOST_QUOTED)), names);
    return NULL;
}

const char *ry_end_reason_name(enum ry_end_reason reason)
{
    static const char *const names[RY_END_REASON_COUNT] = {
        [RY_END_CHECKMATE] = "checkmate",
        [RY_END_STALEMATE] = "stalemate",
        [RY_END_REPETITION] = "repetition",
        [RY_END_FIFTY_MOVES] = "fifty_moves",
        [RY_END_BARE_MATERIAL] = "insufficient_material",
        [RY_END_FOUR_IN_A_ROW] = "four_in_a_row",
        [RY_END_FULL_BOARD] = "full_board",
        [RY_END_RESIGNATION] = "resignation",
        [RY_END_PLY_LIMIT] = "ply_limit",
    };

    return names[reason];
}

/* Without what files differ in: check marks, annotations, and the P of a dropped pawn. */
static struct ry_str bare_san(struct ry_str san)
{
    while (san.size && ry_is_one_of(san.data[san.size - 1], "+#!?"))
        san.size--;
    return ry_str_from(san, ry_str_has_at(san, 0, "P@"));
}

bool ry_game_read_move(const struct ry_game *game, const struct ry_position *position,
                       struct ry_str text, ry_move *move, struct ry_error *error)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    char written[RY_MOVE_TEXT_SIZE];
    unsigned count = game->moves(position, moves, &ending);
    struct ry_str quoted = ry_str_clip(text, MOST_QUOTED);

    if (!count)
        return ry_fail(error, "\"%.*s\" comes after the end of the game (%s)", RY_STR_ARG(quoted),
                       ry_end_reason_name(ending.reason));
    for (unsigned i = 0; i < count; i++) {
        game->write_move(position, *move = moves[i], written);
        if (ry_str_is(text, written))
            return true;
    }
    for (unsigned i = 0; game->write_san && i < count; i++) {
        game->write_san(position, *move = moves[i], written);
        if (ry_str_equal(bare_san(text), bare_san(ry_str_of(written))))
            return true;
    }
    return ry_fail(error, "\"%.*s\" is not a legal move", RY_STR_ARG(quoted));
}
