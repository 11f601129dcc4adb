#include "rollout-manager/selfplay/games/chess/chess.h"
#include "rollout-manager/selfplay/games/chess/rules.h"

static char file_name(unsigned square)
{
    return (char)('a' + square % 8);
}

static char rank_name(const struct ry_position *position, unsigned square)
{
    return (char)(is_black_to_move(position) ? '8' - square / 8 : '1' + square / 8);
}

/* Each put_ function writes at `next`, and returns the end of what it wrote. */
static char *put_square(char *next, const struct ry_position *position, unsigned square)
{
    *next++ = file_name(square);
    *next++ = rank_name(position, square);
    return next;
}

void ry_chess_write_uci(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE])
{
    struct ry_chess_label label = ry_chess_tables.labels[move];
    char *next = text;

    if (label.from == label.to) {
        *next++ = PIECE_LETTERS[label.piece];
        *next++ = '@';
    } else {
        next = put_square(next, position, label.from);
    }
    next = put_square(next, position, label.to);
    if (label.from != label.to && label.piece != PAWN)
        *next++ = ry_to_lower(PIECE_LETTERS[label.piece]);
    *next = '\0';
}

/* As much of the origin as tells the move from those of like pieces to the same square. */
static char *put_origin(char *next, const struct ry_position *position, struct ry_chess_label label,
                        unsigned piece)
{
    const struct ry_chess_layout *layout = &position->board.chess.layout;
    const uint64_t *lines = ry_chess_tables.lines[label.from];
    ry_move moves[RY_MOST_MOVES];
    unsigned count = ry_chess_generate(layout, moves);
    uint64_t rivals = 0;

    for (unsigned i = 0; i < count; i++)
        if (ry_chess_tables.labels[moves[i]].to == label.to)
            rivals |= bit(ry_chess_tables.labels[moves[i]].from);
    rivals &= layout->pieces[piece] & ~bit(label.from);
    if (rivals && (rivals & lines[RANK] || !(rivals & lines[FILE_LINE])))
        *next++ = file_name(label.from);
    if (rivals & lines[FILE_LINE])
        *next++ = rank_name(position, label.from);
    return next;
}

static char *put_pawn_move(char *next, const struct ry_position *position,
                           struct ry_chess_label label)
{
    if (label.from % 8 != label.to % 8) {
        *next++ = file_name(label.from);
        *next++ = 'x';
    }
    next = put_square(next, position, label.to);
    if (label.piece != PAWN) {
        *next++ = '=';
        *next++ = PIECE_LETTERS[label.piece];
    }
    return next;
}

static char *put_move(char *next, const struct ry_position *position, struct ry_chess_label label)
{
    const struct ry_chess_layout *layout = &position->board.chess.layout;

    if (label.from == label.to) {
        if (label.piece != PAWN)
            *next++ = PIECE_LETTERS[label.piece];
        *next++ = '@';
        return put_square(next, position, label.to);
    }
    unsigned piece = piece_on(layout, label.from);

    if (piece == PAWN)
        return put_pawn_move(next, position, label);
    if (piece == KING && label.from == E1 && (label.to == G1 || label.to == C1))
        return stpcpy(next, label.to == G1 ? "O-O" : "O-O-O");
    *next++ = PIECE_LETTERS[piece];
    next = put_origin(next, position, label, piece);
    if (layout->sides[OPPONENT] & bit(label.to))
        *next++ = 'x';
    return put_square(next, position, label.to);
}

void ry_chess_write_san(const struct ry_position *position, ry_move move,
                        char text[RY_MOVE_TEXT_SIZE])
{
    char *next = put_move(text, position, ry_chess_tables.labels[move]);
    struct ry_position after;
    ry_move replies[RY_MOST_MOVES];

    ry_chess_play(position, move, &after);
    if (ry_chess_checkers(&after.board.chess.layout))
        *next++ = ry_chess_generate(&after.board.chess.layout, replies) ? '+' : '#';
    *next = '\0';
}
