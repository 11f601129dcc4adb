#include "rollout-manager/selfplay/games/chess/rules.h"

#define LIGHT_SQUARES UINT64_C(0x55AA55AA55AA55AA)

enum { FIFTY_MOVES = 100 };

_Static_assert(sizeof(struct ry_chess_layout) == offsetof(struct ry_chess_layout, castling) + 6,
               "layouts are compared as bytes");

static bool is_pocketed(const struct ry_chess_layout *layout, unsigned piece)
{
    return layout->pockets[MOVER][piece] || layout->pockets[OPPONENT][piece];
}

static bool lacks_material(const struct ry_chess_board *board)
{
    const struct ry_chess_layout *layout = &board->layout;
    const uint64_t *pieces = layout->pieces;

    if (pieces[PAWN] | pieces[ROOK] | pieces[QUEEN])
        return false;
    if (board->is_crazyhouse)
        return count_pieces(layout) <= 3 && !layout->promoted && !is_pocketed(layout, PAWN) &&
               !is_pocketed(layout, ROOK) && !is_pocketed(layout, QUEEN);
    if (pieces[KNIGHT])
        return !has_several(pieces[KNIGHT] | pieces[BISHOP]);
    return !(pieces[BISHOP] & LIGHT_SQUARES) || !(pieces[BISHOP] & ~LIGHT_SQUARES);
}

unsigned ry_chess_moves(const struct ry_position *position, ry_move moves[RY_MOST_MOVES],
                        struct ry_ending *ending)
{
    const struct ry_chess_board *board = &position->board.chess;
    unsigned count = ry_chess_generate(&board->layout, moves);

    if (!count && ry_chess_checkers(&board->layout))
        *ending = (struct ry_ending){-1, RY_END_CHECKMATE};
    else if (lacks_material(board))
        *ending = (struct ry_ending){0, RY_END_BARE_MATERIAL};
    else if (!count)
        *ending = (struct ry_ending){0, RY_END_STALEMATE};
    else if (board->clock >= FIFTY_MOVES)
        *ending = (struct ry_ending){0, RY_END_FIFTY_MOVES};
    else if (board->repeats >= 2)
        *ending = (struct ry_ending){0, RY_END_REPETITION};
    else
        return count;
    return 0;
}

/* The test is needed: GCC 12 narrows this shift to 32 bits, and so would take h5 for h1. */
static void forbid_castling(struct ry_chess_layout *layout, unsigned side, unsigned own_square)
{
    if (own_square <= H1)
        layout->castling[side] &= (uint8_t)~bit(own_square);
}

/* The next four work on the turned board: whoever moves is by now its opponent, and plays down. */
static void toggle(struct ry_chess_layout *layout, unsigned piece, uint64_t squares)
{
    layout->sides[OPPONENT] ^= squares;
    layout->pieces[piece] ^= squares;
}

static void capture(struct ry_chess_board *board, unsigned square)
{
    struct ry_chess_layout *layout = &board->layout;
    unsigned piece = piece_on(layout, square);

    if (board->is_crazyhouse)
        layout->pockets[OPPONENT][layout->promoted & bit(square) ? PAWN : piece]++;
    layout->sides[MOVER] ^= bit(square);
    layout->pieces[piece] ^= bit(square);
    layout->promoted &= ~bit(square);
    forbid_castling(layout, MOVER, square);
    board->clock = 0;
}

static void finish_pawn_move(struct ry_chess_board *board, struct ry_chess_label move,
                             bool is_en_passant)
{
    struct ry_chess_layout *layout = &board->layout;

    board->clock = 0;
    if (is_en_passant) {
        capture(board, move.to + 8U);
    } else if (move.piece != PAWN) {
        layout->pieces[PAWN] ^= bit(move.to);
        layout->pieces[move.piece] ^= bit(move.to);
        layout->promoted |= board->is_crazyhouse ? bit(move.to) : 0;
    } else if (move.from == move.to + 16 && ry_chess_en_passant_takers(layout, move.to + 8U)) {
        layout->en_passant = move.to + 8U;
    }
}

static void move_piece(struct ry_chess_board *board, struct ry_chess_label move,
                       bool is_to_passed_square)
{
    struct ry_chess_layout *layout = &board->layout;
    unsigned piece = piece_on(layout, move.from);
    uint64_t path = bit(move.from) | bit(move.to);

    if (layout->sides[MOVER] & bit(move.to))
        capture(board, move.to);
    toggle(layout, piece, path);
    if (layout->promoted & path)
        layout->promoted ^= path;
    forbid_castling(layout, OPPONENT, move.from ^ MIRROR);
    if (piece == PAWN) {
        finish_pawn_move(board, move, is_to_passed_square);
    } else if (piece == KING) {
        layout->castling[OPPONENT] = 0;
        if (move.to == move.from + 2)
            toggle(layout, ROOK, mirrored(bit(H1) | bit(F1)));
        else if (move.from == move.to + 2)
            toggle(layout, ROOK, mirrored(bit(A1) | bit(D1)));
    }
}

/* In crazyhouse what is captured comes back, so the whole game may repeat. */
static uint8_t count_repeats(const struct ry_position *position)
{
    const struct ry_chess_board *board = &position->board.chess;
    const struct ry_position *earlier = position;

    for (uint32_t plies = board->is_crazyhouse ? position->ply : board->clock; plies >= 2;
         plies -= 2) {
        if (!earlier->previous || !(earlier = earlier->previous->previous))
            break;
        const struct ry_chess_board *past = &earlier->board.chess;

        if (past->layout.sides[MOVER] == board->layout.sides[MOVER] &&
            memcmp(&past->layout, &board->layout, sizeof board->layout) == 0)
            return (uint8_t)(past->repeats + 1);
    }
    return 0;
}

void ry_chess_play(const struct ry_position *from, ry_move move, struct ry_position *to)
{
    const struct ry_chess_board *before = &from->board.chess;
    struct ry_chess_board *board = &to->board.chess;
    struct ry_chess_label label = ry_chess_tables.labels[move];
    bool is_to_passed_square = before->layout.en_passant && label.to == before->layout.en_passant;

    to->previous = from;
    to->ply = from->ply + 1;
    board->layout = turned(&before->layout);
    board->is_crazyhouse = before->is_crazyhouse;
    board->clock = before->is_crazyhouse ? 0 : before->clock + 1;
    label.from ^= MIRROR;
    label.to ^= MIRROR;
    if (label.from == label.to) {
        board->layout.pockets[OPPONENT][label.piece]--;
        toggle(&board->layout, label.piece, bit(label.to));
    } else {
        move_piece(board, label, is_to_passed_square);
    }
    board->repeats = count_repeats(to);
}
