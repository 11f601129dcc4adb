/* chess.h: chess, and crazyhouse, where captured pieces may be dropped. They share their code, and
 * these are the members of their struct ry_game that rules.h does not have. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_H
#define RY_MANAGER_SELFPLAY_CHESS_H

#include "rollout-manager/selfplay/games/game.h"

/* A position as a network's input. docs/games.md gives the same layout. */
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

/* Refuses what the other functions could not play on, but not all that no game can reach. */
bool ry_chess_read_fen(struct ry_str fen, bool is_crazyhouse, struct ry_position *position,
                       struct ry_error *error);

/* Moves as text, with the squares' real names. */
void ry_chess_write_uci(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE]);
void ry_chess_write_san(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE]);

/* Which of several networks a position goes to. */
unsigned ry_chess_phase(const struct ry_position *position, enum ry_phase_rule rule,
                        unsigned count);

#endif
