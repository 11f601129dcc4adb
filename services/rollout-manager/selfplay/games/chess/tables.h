/* tables.h: squares, what pieces attack, and the policy's labels. */
#ifndef RY_MANAGER_SELFPLAY_CHESS_TABLES_H
#define RY_MANAGER_SELFPLAY_CHESS_TABLES_H

#include "rollout-manager/selfplay/games/game.h"

enum { MOVER, OPPONENT };
enum { PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING };
enum { A1, B1, C1, D1, E1, F1, G1, H1, SQUARES = 64 };
enum { RANK, FILE_LINE, DIAGONAL, ANTIDIAGONAL, LINES };
enum { KING_SIDE = 1 << H1, QUEEN_SIDE = 1 << A1 };

/* `square ^ MIRROR` is the square as the other player sees it. */
enum { MIRROR = 56 };

enum { RY_CHESS_LABELS = 1968, RY_CRAZYHOUSE_LABELS = 2272 };

#define PIECE_LETTERS "PNBRQK"
#define BACK_RANKS UINT64_C(0xFF000000000000FF)
#define FILE_A UINT64_C(0x0101010101010101)
#define FILE_H (FILE_A << 7)

/* A drop has `from` equal to `to`. */
struct ry_chess_label {
    uint8_t from, to;
    uint8_t piece; /* What is dropped or promoted to; PAWN for any other move. */
};

/* They are small, since a search leaves little of the processor's cache to them. */
struct ry_chess_tables {
    uint64_t lines[SQUARES][LINES]; /* Without the square itself. */
    uint64_t knight[SQUARES];
    uint64_t king[SQUARES];
    uint8_t rank_attacks[8][64]; /* By file, and by what stands on the six inner squares. */

    ry_move moves[SQUARES][SQUARES];
    ry_move promotions[8][8]; /* By files: the knight's. Bishop, rook and queen follow. */
    ry_move drops[KING];      /* Plus the square. */
    struct ry_chess_label labels[RY_CRAZYHOUSE_LABELS];
};

extern struct ry_chess_tables ry_chess_tables;

/* Whatever makes a first position calls it, so the tables are ready wherever there is one. */
void ry_chess_prepare_tables(void);

static inline uint64_t bit(unsigned square)
{
    return UINT64_C(1) << square;
}

static inline unsigned first_square(uint64_t squares)
{
    return (unsigned)__builtin_ctzll(squares);
}

static inline unsigned count_squares(uint64_t squares)
{
    return (unsigned)__builtin_popcountll(squares);
}

static inline bool has_several(uint64_t squares)
{
    return squares & (squares - 1);
}

static inline uint64_t mirrored(uint64_t squares)
{
    return __builtin_bswap64(squares);
}

/* A subtraction borrows as far as the first blocker above. Mirrored, it finds the one below. */
static inline uint64_t line_attacks(unsigned square, unsigned line, uint64_t occupied)
{
    uint64_t mask = ry_chess_tables.lines[square][line];
    uint64_t blockers = occupied & mask;

    return ((blockers - bit(square)) ^ mirrored(mirrored(blockers) - bit(square ^ MIRROR))) & mask;
}

static inline uint64_t bishop_attacks(unsigned square, uint64_t occupied)
{
    return line_attacks(square, DIAGONAL, occupied) | line_attacks(square, ANTIDIAGONAL, occupied);
}

static inline uint64_t rook_attacks(unsigned square, uint64_t occupied)
{
    unsigned rank_start = square & ~7U;
    uint64_t along = ry_chess_tables.rank_attacks[square % 8][occupied >> (rank_start + 1) & 63];

    return along << rank_start | line_attacks(square, FILE_LINE, occupied);
}

/* Of the mover's pawns. */
static inline uint64_t pawn_attacks(uint64_t pawns)
{
    return (pawns & ~FILE_A) << 7 | (pawns & ~FILE_H) << 9;
}

/* The line through both, without `from`; or none. */
static inline uint64_t line_through(unsigned from, unsigned to)
{
    for (unsigned line = 0; line < LINES; line++)
        if (ry_chess_tables.lines[from][line] & bit(to))
            return ry_chess_tables.lines[from][line];
    return 0;
}

static inline uint64_t squares_between(unsigned from, unsigned to)
{
    return line_through(from, to) & ((bit(from) - 1) ^ (bit(to) - 1)) & ~bit(to);
}

#endif
