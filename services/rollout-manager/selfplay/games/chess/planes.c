#include "rollout-manager/selfplay/games/chess/chess.h"
#include "rollout-manager/selfplay/games/chess/rules.h"

/* An exact clock would give two orders of the same moves different keys. */
enum { CLOCK_STEP = 10 };

static void mark(float *planes, unsigned plane, uint64_t squares)
{
    for (; squares; squares &= squares - 1)
        planes[plane * SQUARES + first_square(squares)] = 1;
}

static void fill(float *planes, unsigned plane, unsigned value)
{
    float *cells = planes + plane * SQUARES;

    if (value)
        for (size_t square = 0; square < SQUARES; square++)
            cells[square] = (float)value;
}

void ry_chess_encode(const struct ry_position *position, float *planes)
{
    const struct ry_chess_board *board = &position->board.chess;
    const struct ry_chess_layout *layout = &board->layout;
    size_t count = board->is_crazyhouse ? RY_CRAZYHOUSE_PLANES : RY_CHESS_PLANES;

    memset(planes, 0, count * SQUARES * sizeof *planes);
    for (unsigned side = MOVER; side <= OPPONENT; side++) {
        for (unsigned piece = PAWN; piece <= KING; piece++)
            mark(planes, PLANE_PIECES + 6 * side + piece,
                 layout->sides[side] & layout->pieces[piece]);
        fill(planes, PLANE_CASTLING + 2 * side, (layout->castling[side] & KING_SIDE) != 0);
        fill(planes, PLANE_CASTLING + 2 * side + 1, (layout->castling[side] & QUEEN_SIDE) != 0);
    }
    mark(planes, PLANE_EN_PASSANT, layout->en_passant ? bit(layout->en_passant) : 0);
    mark(planes, PLANE_CHECKERS, ry_chess_checkers(layout));
    fill(planes, PLANE_REPEATS, board->repeats);
    fill(planes, PLANE_BLACK, is_black_to_move(position));
    fill(planes, PLANE_ONES, 1);
    if (!board->is_crazyhouse) {
        fill(planes, PLANE_CLOCK, board->clock / CLOCK_STEP);
        return;
    }
    mark(planes, PLANE_PROMOTED, layout->promoted);
    for (unsigned side = MOVER; side <= OPPONENT; side++)
        for (unsigned piece = PAWN; piece < KING; piece++)
            fill(planes, PLANE_POCKETS + 5 * side + piece, layout->pockets[side][piece]);
}

uint64_t ry_chess_key(const struct ry_position *position)
{
    const struct ry_chess_board *board = &position->board.chess;
    const struct ry_chess_layout *layout = &board->layout;
    const uint64_t *pieces = layout->pieces;
    uint64_t state = (uint64_t)(board->clock / CLOCK_STEP) << 40 | (uint64_t)board->repeats << 32 |
                     layout->en_passant << 24 | (unsigned)layout->castling[MOVER] << 16 |
                     (unsigned)layout->castling[OPPONENT] << 8 | is_black_to_move(position);
    uint64_t hash = ry_hash_mix(RY_HASH_SEED, state);

    /* Three bits tell what stands on a square. */
    hash = ry_hash_mix(hash, pieces[PAWN] | pieces[BISHOP] | pieces[QUEEN]);
    hash = ry_hash_mix(hash, pieces[KNIGHT] | pieces[BISHOP] | pieces[KING]);
    hash = ry_hash_mix(hash, pieces[ROOK] | pieces[QUEEN] | pieces[KING]);
    hash = ry_hash_mix(hash, layout->sides[MOVER]);
    if (!board->is_crazyhouse)
        return hash;
    uint64_t pockets = 0;

    for (unsigned side = MOVER; side <= OPPONENT; side++)
        for (unsigned piece = PAWN; piece < KING; piece++)
            pockets = pockets * RY_CHESS_MOST_PIECES + layout->pockets[side][piece];
    return ry_hash_mix(ry_hash_mix(hash, layout->promoted), pockets);
}
