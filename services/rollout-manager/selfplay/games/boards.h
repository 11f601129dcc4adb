/* boards.h: what each game keeps in a position. Only the games read it. */
#ifndef RY_MANAGER_SELFPLAY_BOARDS_H
#define RY_MANAGER_SELFPLAY_BOARDS_H

#include <stdbool.h>
#include <stdint.h>

/* A cell is bit 8 * row + column, from the bottom. The eighth column stays empty, so that no line
 * wraps around. */
struct ry_connect_four_board {
    uint64_t mover;
    uint64_t opponent;
};

/* All that must be equal for a chess position to repeat. It has no padding. The board is mirrored
 * after each move, so the mover always plays up it. A square is bit 8 * rank + file. */
struct ry_chess_layout {
    uint64_t sides[2];  /* The mover's, then the opponent's. */
    uint64_t pieces[6]; /* Of both sides, from pawns to kings. */
    uint64_t promoted;  /* Only in crazyhouse. */
    uint8_t pockets[2][5];
    uint8_t castling[2]; /* A bit for the file of each rook that still may. */
    uint32_t en_passant; /* Where a pawn can legally capture so, or 0. */
};

struct ry_chess_board {
    struct ry_chess_layout layout;
    uint32_t clock;  /* Plies since a capture or a pawn's move. It stays 0 in crazyhouse. */
    uint8_t repeats; /* How often the layout came before, with the same mover. */
    bool is_crazyhouse;
};

union ry_board {
    struct ry_chess_board chess;
    struct ry_connect_four_board connect_four;
};

#endif
