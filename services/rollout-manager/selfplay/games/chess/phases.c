#include "rollout-manager/selfplay/games/chess/chess.h"
#include "rollout-manager/selfplay/games/chess/rules.h"

/* Lichess's thresholds. Officers are the queens, rooks, bishops and knights on the board. */
enum {
    ALL_OFFICERS = 14,
    MIDDLEGAME_OFFICERS = 10,
    ENDGAME_OFFICERS = 6,
    SPARSE_BACK_RANK = 3,
    MOST_OPENING_MIXEDNESS = 150
};

/* CrazyAra's length of a game, in hundredths of a move. */
enum { MEAN_GAME_LENGTH = 4285 };

/* Lichess's score for a 2×2 window: by its white pieces, its black pieces and its lower rank. */
static const uint8_t window_scores[5][5][7] = {
    [0][1] = {2, 3, 4, 5, 6, 7, 8},    [0][2] = {7, 6, 5, 4, 3, 0, 0},
    [0][3] = {9, 8, 7, 6, 5, 4, 0},    [0][4] = {9, 8, 7, 6, 5, 4, 0},
    [1][0] = {8, 7, 6, 5, 4, 3, 2},    [1][1] = {7, 6, 5, 6, 7, 8, 9},
    [1][2] = {9, 8, 7, 6, 5, 4, 3},    [1][3] = {10, 9, 8, 7, 6, 5, 4},
    [2][0] = {0, 0, 3, 4, 5, 6, 7},    [2][1] = {5, 6, 7, 8, 9, 10, 11},
    [2][2] = {7, 7, 7, 7, 7, 7, 7},    [3][0] = {0, 4, 5, 6, 7, 8, 9},
    [3][1] = {6, 7, 8, 9, 10, 11, 12}, [4][0] = {0, 4, 5, 6, 7, 8, 9},
};

static unsigned count_in_window(uint64_t squares, unsigned corner)
{
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};

    return counts[(squares >> corner & 3) | (squares >> (corner + 6) & 12)];
}

static unsigned mixedness(uint64_t white, uint64_t black)
{
    unsigned sum = 0;

    for (unsigned rank = 0; rank < 7; rank++)
        for (unsigned corner = 8 * rank; corner < 8 * rank + 7; corner++)
            sum +=
                window_scores[count_in_window(white, corner)][count_in_window(black, corner)][rank];
    return sum;
}

static bool is_developed(const struct ry_position *position)
{
    const uint64_t *sides = position->board.chess.layout.sides;
    uint64_t white = is_black_to_move(position) ? mirrored(sides[OPPONENT]) : sides[MOVER];
    uint64_t black = is_black_to_move(position) ? mirrored(sides[MOVER]) : sides[OPPONENT];

    return count_squares(white & 0xFF) <= SPARSE_BACK_RANK ||
           count_squares(black >> 56) <= SPARSE_BACK_RANK ||
           mixedness(white, black) > MOST_OPENING_MIXEDNESS;
}

/* With two phases the opening joins the middlegame. With more than three, the middlegame is divided
 * by its officers. */
static unsigned phase_by_material(const struct ry_position *position, unsigned count)
{
    const uint64_t *pieces = position->board.chess.layout.pieces;
    unsigned officers =
        count_squares(pieces[KNIGHT] | pieces[BISHOP] | pieces[ROOK] | pieces[QUEEN]);

    if (officers <= ENDGAME_OFFICERS)
        return count - 1;
    if (count == 2 || (officers > MIDDLEGAME_OFFICERS && !is_developed(position)))
        return 0;
    unsigned gone = officers < ALL_OFFICERS ? ALL_OFFICERS - officers : 0;

    return 1 + gone * (count - 2) / (ALL_OFFICERS - ENDGAME_OFFICERS);
}

unsigned ry_chess_phase(const struct ry_position *position, enum ry_phase_rule rule, unsigned count)
{
    if (count == 1)
        return 0;
    if (rule == RY_PHASES_BY_MATERIAL)
        return phase_by_material(position, count);
    unsigned moves_in_phase = (MEAN_GAME_LENGTH / count + 50) / 100;

    return (unsigned)ry_min(count - 1, position->ply / 2 / moves_in_phase);
}
