#include "rollout-manager/selfplay/games/chess/moves.h"

#define THIRD_RANK (UINT64_C(0xFF) << 16)

/* What the moves of every piece but the king must respect. */
struct limits {
    const struct ry_chess_layout *layout;
    unsigned king;
    uint64_t occupied;
    uint64_t targets; /* In check, only those that end it. */
    uint64_t pinned;
};

static unsigned king_square(const struct ry_chess_layout *layout)
{
    return first_square(layout->pieces[KING] & layout->sides[MOVER]);
}

/* The opponent's bishops and queens on the square's diagonals, whatever stands between. */
static uint64_t diagonal_snipers(const struct ry_chess_layout *layout, unsigned square)
{
    const uint64_t *lines = ry_chess_tables.lines[square];

    return (lines[DIAGONAL] | lines[ANTIDIAGONAL]) & layout->sides[OPPONENT] &
           (layout->pieces[BISHOP] | layout->pieces[QUEEN]);
}

static uint64_t straight_snipers(const struct ry_chess_layout *layout, unsigned square)
{
    const uint64_t *lines = ry_chess_tables.lines[square];

    return (lines[RANK] | lines[FILE_LINE]) & layout->sides[OPPONENT] &
           (layout->pieces[ROOK] | layout->pieces[QUEEN]);
}

static inline uint64_t attackers(const struct ry_chess_layout *layout, unsigned square,
                                 uint64_t occupied)
{
    uint64_t diagonal = diagonal_snipers(layout, square);
    uint64_t straight = straight_snipers(layout, square);
    uint64_t found = (pawn_attacks(bit(square)) & layout->pieces[PAWN]) |
                     (ry_chess_tables.knight[square] & layout->pieces[KNIGHT]) |
                     (ry_chess_tables.king[square] & layout->pieces[KING]);

    if (diagonal)
        found |= diagonal & bishop_attacks(square, occupied);
    if (straight)
        found |= straight & rook_attacks(square, occupied);
    return found & layout->sides[OPPONENT];
}

uint64_t ry_chess_checkers(const struct ry_chess_layout *layout)
{
    return attackers(layout, king_square(layout), occupied_squares(layout));
}

/* Two pawns leave a rank at once, which no pin describes. So each capture is tried. */
uint64_t ry_chess_en_passant_takers(const struct ry_chess_layout *layout, unsigned square)
{
    uint64_t taken = bit(square - 8);
    uint64_t pawns = pawn_attacks(taken >> 8) & layout->pieces[PAWN] & layout->sides[MOVER];
    uint64_t takers = 0;

    for (; pawns; pawns &= pawns - 1) {
        uint64_t pawn = bit(first_square(pawns));
        uint64_t occupied = occupied_squares(layout) ^ pawn ^ taken ^ bit(square);

        if (!(attackers(layout, king_square(layout), occupied) & ~taken))
            takers |= pawn;
    }
    return takers;
}

static uint64_t pinned_pieces(const struct ry_chess_layout *layout, unsigned king)
{
    uint64_t snipers = diagonal_snipers(layout, king) | straight_snipers(layout, king);
    uint64_t pinned = 0;

    for (; snipers; snipers &= snipers - 1) {
        uint64_t shield = squares_between(king, first_square(snipers)) & occupied_squares(layout);

        if (!has_several(shield))
            pinned |= shield;
    }
    return pinned & layout->sides[MOVER];
}

/* Each add_ function writes at `next`, and returns the end of what it wrote. */
static inline ry_move *add_piece(ry_move *next, const struct limits *limits, unsigned from,
                                 uint64_t reached)
{
    reached &= limits->targets;
    if (limits->pinned & bit(from))
        reached &= line_through(limits->king, from);
    for (; reached; reached &= reached - 1)
        *next++ = ry_chess_tables.moves[from][first_square(reached)];
    return next;
}

static ry_move *add_pieces(ry_move *next, const struct limits *limits)
{
    const uint64_t *pieces = limits->layout->pieces;
    uint64_t own = limits->layout->sides[MOVER];

    for (uint64_t left = own & pieces[KNIGHT]; left; left &= left - 1) {
        unsigned from = first_square(left);

        next = add_piece(next, limits, from, ry_chess_tables.knight[from]);
    }
    for (uint64_t left = own & (pieces[BISHOP] | pieces[QUEEN]); left; left &= left - 1) {
        unsigned from = first_square(left);

        next = add_piece(next, limits, from, bishop_attacks(from, limits->occupied));
    }
    for (uint64_t left = own & (pieces[ROOK] | pieces[QUEEN]); left; left &= left - 1) {
        unsigned from = first_square(left);

        next = add_piece(next, limits, from, rook_attacks(from, limits->occupied));
    }
    return next;
}

/* The moves of pawns that go `step` squares on, to `reached`. */
static inline ry_move *add_steps(ry_move *next, uint64_t reached, unsigned step)
{
    for (uint64_t left = reached & ~BACK_RANKS; left; left &= left - 1)
        *next++ = ry_chess_tables.moves[first_square(left) - step][first_square(left)];
    for (uint64_t left = reached & BACK_RANKS; left; left &= left - 1) {
        unsigned to = first_square(left);
        ry_move to_knight = ry_chess_tables.promotions[(to - step) % 8][to % 8];

        for (unsigned piece = KNIGHT; piece <= QUEEN; piece++)
            *next++ = (ry_move)(to_knight + piece - KNIGHT);
    }
    return next;
}

static ry_move *add_pawns(ry_move *next, const struct limits *limits)
{
    const struct ry_chess_layout *layout = limits->layout;
    const uint64_t *pins = ry_chess_tables.lines[limits->king];
    uint64_t pawns = layout->pieces[PAWN] & layout->sides[MOVER];
    uint64_t loose = ~limits->pinned;
    uint64_t prey = layout->sides[OPPONENT] & limits->targets;
    uint64_t pushed = (pawns & (loose | pins[FILE_LINE])) << 8 & ~limits->occupied;

    next = add_steps(next, pushed & limits->targets, 8);
    next = add_steps(next, (pushed & THIRD_RANK) << 8 & ~limits->occupied & limits->targets, 16);
    next = add_steps(next, (pawns & ~FILE_A & (loose | pins[ANTIDIAGONAL])) << 7 & prey, 7);
    next = add_steps(next, (pawns & ~FILE_H & (loose | pins[DIAGONAL])) << 9 & prey, 9);
    if (!layout->en_passant)
        return next;
    pawns = ry_chess_en_passant_takers(layout, layout->en_passant);
    for (; pawns; pawns &= pawns - 1)
        *next++ = ry_chess_tables.moves[first_square(pawns)][layout->en_passant];
    return next;
}

static ry_move *add_drops(ry_move *next, const struct limits *limits)
{
    uint64_t empty = limits->targets & ~limits->occupied;

    for (unsigned piece = PAWN; piece < KING; piece++) {
        if (!limits->layout->pockets[MOVER][piece])
            continue;
        ry_move first = ry_chess_tables.drops[piece];

        for (uint64_t left = piece == PAWN ? empty & ~BACK_RANKS : empty; left; left &= left - 1)
            *next++ = (ry_move)(first + first_square(left));
    }
    return next;
}

static ry_move *add_king(ry_move *next, const struct ry_chess_layout *layout, unsigned king)
{
    uint64_t others = occupied_squares(layout) ^ bit(king);

    for (uint64_t left = ry_chess_tables.king[king] & ~layout->sides[MOVER]; left; left &= left - 1)
        if (!attackers(layout, first_square(left), others))
            *next++ = ry_chess_tables.moves[king][first_square(left)];
    return next;
}

static ry_move *add_castling(ry_move *next, const struct ry_chess_layout *layout)
{
    uint64_t occupied = occupied_squares(layout);

    if (layout->castling[MOVER] & KING_SIDE && !(occupied & (bit(F1) | bit(G1))) &&
        !attackers(layout, F1, occupied) && !attackers(layout, G1, occupied))
        *next++ = ry_chess_tables.moves[E1][G1];
    if (layout->castling[MOVER] & QUEEN_SIDE && !(occupied & (bit(B1) | bit(C1) | bit(D1))) &&
        !attackers(layout, D1, occupied) && !attackers(layout, C1, occupied))
        *next++ = ry_chess_tables.moves[E1][C1];
    return next;
}

unsigned ry_chess_generate(const struct ry_chess_layout *layout, ry_move moves[RY_MOST_MOVES])
{
    unsigned king = king_square(layout);
    uint64_t checkers = attackers(layout, king, occupied_squares(layout));
    ry_move *next = add_king(moves, layout, king);

    if (has_several(checkers))
        return (unsigned)(next - moves);
    struct limits limits = {
        .layout = layout,
        .king = king,
        .occupied = occupied_squares(layout),
        .targets = checkers ? checkers | squares_between(king, first_square(checkers))
                            : ~layout->sides[MOVER],
        .pinned = pinned_pieces(layout, king),
    };

    if (!checkers)
        next = add_castling(next, layout);
    next = add_pawns(next, &limits);
    next = add_pieces(next, &limits);
    return (unsigned)(add_drops(next, &limits) - moves);
}
