/* moves.h: which moves a layout allows. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_MOVES_H
#define RY_MANAGER_SELFPLAY_CHESS_MOVES_H

#include "rollout-manager/selfplay/games/chess/tables.h"

/* With s sliders and o other pieces on the board, the mover has at most 22s + 7o + 320 moves,
 * counted by piece, and at most 735 - 10s - o, counted by target. With this many pieces in the
 * game, one of the two is within RY_MOST_MOVES. */
enum { RY_CHESS_MOST_PIECES = 32 };

/* The legal moves, whether or not the game is drawn. */
unsigned ry_chess_generate(const struct ry_chess_layout *layout, ry_move moves[RY_MOST_MOVES]);

/* The opponent's pieces that attack the mover's king. */
uint64_t ry_chess_checkers(const struct ry_chess_layout *layout);

/* The mover's pawns that can legally take the pawn which has just passed `square`. */
uint64_t ry_chess_en_passant_takers(const struct ry_chess_layout *layout, unsigned square);

static inline uint64_t occupied_squares(const struct ry_chess_layout *layout)
{
    return layout->sides[MOVER] | layout->sides[OPPONENT];
}

/* The square must not be empty. */
static inline unsigned piece_on(const struct ry_chess_layout *layout, unsigned square)
{
    unsigned found = PAWN;

    for (unsigned piece = KNIGHT; piece <= KING; piece++)
        found += piece * (unsigned)(layout->pieces[piece] >> square & 1);
    return found;
}

#endif
