#include "rollout-manager/selfplay/games/chess/chess.h"
#include "rollout-manager/selfplay/games/chess/rules.h"

/* Until the side to move is read, the layout is White's. */
enum { WHITE = MOVER, BLACK = OPPONENT };

/* The clock's plane must fit 16 bits. */
enum { LARGEST_COUNTER = 99999, MOST_QUOTED = 20 };

#define QUOTED(text) RY_STR_ARG(ry_str_clip(text, MOST_QUOTED))

static bool is_not_space(char c)
{
    return !ry_is_space(c);
}

/* Empty after the last. */
static struct ry_str take_field(struct ry_str *rest)
{
    size_t start = ry_str_skip(*rest, 0, ry_is_space);
    size_t end = ry_str_skip(*rest, start, is_not_space);
    struct ry_str field = ry_str_slice(*rest, start, end);

    *rest = ry_str_from(*rest, end);
    return field;
}

/* Up to the separator, which is dropped, or to the end. */
static struct ry_str take_until(struct ry_str *rest, const char *separator)
{
    size_t end = ry_min(ry_str_find(*rest, 0, separator), rest->size);
    struct ry_str taken = ry_str_slice(*rest, 0, end);

    *rest = ry_str_from(*rest, end + 1);
    return taken;
}

static bool read_piece(char letter, unsigned *side, unsigned *piece)
{
    *side = ry_is_upper(letter) ? WHITE : BLACK;
    for (*piece = PAWN; *piece <= KING; ++*piece)
        if (ry_to_lower(letter) == ry_to_lower(PIECE_LETTERS[*piece]))
            return true;
    return false;
}

static bool read_rank(struct ry_str text, unsigned rank, struct ry_chess_board *board,
                      struct ry_error *error)
{
    struct ry_chess_layout *layout = &board->layout;
    unsigned file = 0, side, piece;
    size_t i = 0;

    for (; i < text.size && file < 8; i++) {
        if (text.data[i] >= '1' && text.data[i] <= '8') {
            file += (unsigned)(text.data[i] - '0');
            continue;
        }
        if (!read_piece(text.data[i], &side, &piece))
            return ry_fail(error, "rank %u of the FEN has no piece or count at \"%.*s\"", rank + 1,
                           QUOTED(ry_str_from(text, i)));
        uint64_t square = bit(8 * rank + file++);

        layout->sides[side] |= square;
        layout->pieces[piece] |= square;
        if (ry_str_at(text, i + 1) != '~')
            continue;
        if (piece == PAWN || piece == KING)
            return ry_fail(error, "rank %u of the FEN has a promoted pawn or king", rank + 1);
        layout->promoted |= board->is_crazyhouse ? square : 0;
        i++;
    }
    return (file == 8 && i == text.size) ||
           ry_fail(error, "rank %u of the FEN, \"%.*s\", does not have 8 squares", rank + 1,
                   QUOTED(text));
}

static bool read_pockets(struct ry_str text, struct ry_chess_layout *layout, struct ry_error *error)
{
    unsigned side, piece;

    for (size_t i = 0; i < text.size && !ry_str_is(text, "-"); i++) {
        if (!read_piece(text.data[i], &side, &piece) || piece == KING)
            return ry_fail(error, "the FEN's pockets have nothing to drop at \"%.*s\"",
                           QUOTED(ry_str_from(text, i)));
        /* It stops at a count that is refused later. */
        if (layout->pockets[side][piece] < RY_CHESS_MOST_PIECES)
            layout->pockets[side][piece]++;
    }
    return true;
}

/* Pockets stand in brackets, or as a ninth rank. */
static bool read_placement(struct ry_str text, struct ry_chess_board *board, struct ry_error *error)
{
    size_t ranks = ry_str_count(text, "/") + 1;
    size_t bracket = ry_str_find(text, 0, "[");
    struct ry_str pockets = {0};

    if (bracket != RY_NOT_FOUND) {
        if (!ry_str_ends_with(text, "]"))
            return ry_fail(error, "the FEN's pockets do not end with ]");
        pockets = ry_str_slice(text, bracket + 1, text.size - 1);
        text.size = bracket;
    } else if (ranks == 9 && board->is_crazyhouse) {
        pockets = ry_str_from(text, ry_str_find_last(text, "/") + 1);
        ranks--;
    }
    if (bracket != RY_NOT_FOUND && !board->is_crazyhouse)
        return ry_fail(error, "the FEN has pockets, which only crazyhouse has");
    if (ranks != 8)
        return ry_fail(error, "the FEN must have 8 ranks, not %zu", ranks);
    for (unsigned rank = 8; rank-- > 0;)
        if (!read_rank(take_until(&text, "/"), rank, board, error))
            return false;
    return read_pockets(pockets, &board->layout, error);
}

static bool check_pieces(const struct ry_chess_layout *layout, struct ry_error *error)
{
    for (unsigned side = WHITE; side <= BLACK; side++)
        if (count_squares(layout->pieces[KING] & layout->sides[side]) != 1)
            return ry_fail(error, "the FEN must give %s one king",
                           side == WHITE ? "White" : "Black");
    if (layout->pieces[PAWN] & BACK_RANKS)
        return ry_fail(error, "the FEN has a pawn on the first or last rank");
    return count_pieces(layout) <= RY_CHESS_MOST_PIECES ||
           ry_fail(error, "the FEN has more than %d pieces", RY_CHESS_MOST_PIECES);
}

static bool read_castling(struct ry_str text, struct ry_chess_layout *layout,
                          struct ry_error *error)
{
    for (size_t i = 0; i < text.size && !ry_str_is(text, "-"); i++) {
        if (!ry_is_one_of(text.data[i], "KQkq"))
            return ry_fail(error, "the FEN's castling rights must be - or of KQkq, not \"%.*s\"",
                           QUOTED(text));
        unsigned side = ry_is_upper(text.data[i]) ? WHITE : BLACK;
        unsigned home = side == WHITE ? 0 : MIRROR;
        unsigned rook = ry_to_lower(text.data[i]) == 'k' ? H1 : A1;
        uint64_t original = layout->sides[side] & ~layout->promoted;

        if (!(original & layout->pieces[KING] & bit(home + E1)) ||
            !(original & layout->pieces[ROOK] & bit(home + rook)))
            return ry_fail(error, "the FEN's castling right %c needs its king and rook at home",
                           text.data[i]);
        layout->castling[side] |= (uint8_t)bit(rook);
    }
    return true;
}

/* By now the layout is the mover's. */
static bool read_en_passant(struct ry_str text, bool is_black, struct ry_chess_layout *layout,
                            struct ry_error *error)
{
    char rank = is_black ? '3' : '6';

    if (ry_str_is(text, "-"))
        return true;
    if (text.size != 2 || !ry_is_one_of(text.data[0], "abcdefgh") || text.data[1] != rank)
        return ry_fail(error, "the FEN's en passant square must be - or on rank %c, not \"%.*s\"",
                       rank, QUOTED(text));
    unsigned square = 40 + (unsigned)(text.data[0] - 'a');

    if (!(layout->pieces[PAWN] & layout->sides[OPPONENT] & bit(square - 8)) ||
        occupied_squares(layout) & (bit(square) | bit(square + 8)))
        return ry_fail(error, "no pawn has just passed the FEN's en passant square, %.*s",
                       RY_STR_ARG(text));
    layout->en_passant = ry_chess_en_passant_takers(layout, square) ? square : 0;
    return true;
}

/* One that is left out is 0. */
static bool read_counter(struct ry_str text, const char *name, uint32_t *number,
                         struct ry_error *error)
{
    size_t i = 0;

    for (*number = 0; ry_is_digit(ry_str_at(text, i)) && *number <= LARGEST_COUNTER; i++)
        *number = *number * 10 + (uint32_t)(text.data[i] - '0');
    return (i == text.size && *number <= LARGEST_COUNTER) ||
           ry_fail(error, "the FEN's %s must be from 0 to %d, not \"%.*s\"", name, LARGEST_COUNTER,
                   QUOTED(text));
}

bool ry_chess_read_fen(struct ry_str fen, bool is_crazyhouse, struct ry_position *position,
                       struct ry_error *error)
{
    struct ry_chess_board board = {.is_crazyhouse = is_crazyhouse};
    struct ry_str placement = take_field(&fen);
    struct ry_str mover = take_field(&fen);
    struct ry_str castling = take_field(&fen);
    struct ry_str en_passant = take_field(&fen);
    bool is_black = ry_str_is(mover, "b");
    uint32_t clock, move_number;

    ry_chess_prepare_tables();
    if (!en_passant.size)
        return ry_fail(error, "a FEN needs the pieces, the side to move, the castling rights and "
                              "the en passant square");
    if (!is_black && !ry_str_is(mover, "w"))
        return ry_fail(error, "the FEN's side to move must be w or b, not \"%.*s\"", QUOTED(mover));
    if (!read_placement(placement, &board, error) || !check_pieces(&board.layout, error) ||
        !read_castling(castling, &board.layout, error))
        return false;
    if (is_black)
        board.layout = turned(&board.layout);
    struct ry_chess_layout waiting = turned(&board.layout);

    if (ry_chess_checkers(&waiting))
        return ry_fail(error, "in the FEN, the side that is not to move is in check");
    if (!read_en_passant(en_passant, is_black, &board.layout, error) ||
        !read_counter(take_field(&fen), "halfmove clock", &clock, error) ||
        !read_counter(take_field(&fen), "move number", &move_number, error))
        return false;
    if (take_field(&fen).size)
        return ry_fail(error, "the FEN has more than six fields");
    board.clock = is_crazyhouse ? 0 : clock;
    *position = (struct ry_position){
        .ply = 2 * (move_number ? move_number - 1 : 0) + is_black,
        .board.chess = board,
    };
    return true;
}
