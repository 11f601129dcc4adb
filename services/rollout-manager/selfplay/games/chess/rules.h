/* rules.h: what a move does, and how a game ends. These are members of struct ry_game. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_RULES_H
#define RY_MANAGER_SELFPLAY_CHESS_RULES_H

#include "rollout-manager/selfplay/games/chess/moves.h"

unsigned ry_chess_moves(const struct ry_position *position, ry_move moves[RY_MOST_MOVES],
                        struct ry_ending *ending);
void ry_chess_play(const struct ry_position *from, ry_move move, struct ry_position *to);

/* The layout as the opponent sees it, with no capture en passant. */
static inline struct ry_chess_layout turned(const struct ry_chess_layout *layout)
{
    struct ry_chess_layout other;

    for (unsigned side = MOVER; side <= OPPONENT; side++) {
        other.sides[side] = mirrored(layout->sides[!side]);
        other.castling[side] = layout->castling[!side];
        memcpy(other.pockets[side], layout->pockets[!side], sizeof other.pockets[side]);
    }
    for (unsigned piece = PAWN; piece <= KING; piece++)
        other.pieces[piece] = mirrored(layout->pieces[piece]);
    other.promoted = mirrored(layout->promoted);
    other.en_passant = 0;
    return other;
}

static inline bool is_black_to_move(const struct ry_position *position)
{
    return position->ply % 2;
}

/* On the board and in the pockets. */
static inline unsigned count_pieces(const struct ry_chess_layout *layout)
{
    unsigned count = count_squares(occupied_squares(layout));

    for (unsigned piece = PAWN; piece < KING; piece++)
        count += (unsigned)layout->pockets[MOVER][piece] + layout->pockets[OPPONENT][piece];
    return count;
}

#endif
