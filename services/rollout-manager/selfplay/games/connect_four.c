#include "rollout-manager/selfplay/games/game.h"

enum { COLUMNS = 7, ROWS = 6, CELLS = COLUMNS * ROWS, ROW_BITS = 8 };
enum { MOVER, OPPONENT, LANDINGS, MOVER_WINS, OPPONENT_WINS, SECOND_PLAYER, PLANES };

/* Few games fill the board, so the phases divide this many plies. */
enum { PHASED_PLIES = 36 };

static const uint64_t bottom_row = 0x7F;
static const uint64_t first_column = 0x010101010101;
static const uint64_t all_cells = 0x7F7F7F7F7F7F;

static uint64_t fours_along(uint64_t stones, unsigned step)
{
    uint64_t pairs = stones & stones >> step;

    return pairs & pairs >> 2 * step;
}

static bool has_four(uint64_t stones)
{
    return fours_along(stones, 1) | fours_along(stones, ROW_BITS - 1) |
           fours_along(stones, ROW_BITS) | fours_along(stones, ROW_BITS + 1);
}

static uint64_t completions_along(uint64_t stones, unsigned step)
{
    uint64_t two_before = stones << step & stones << 2 * step;
    uint64_t two_after = stones >> step & stones >> 2 * step;

    return (two_before & (stones << 3 * step | stones >> step)) |
           (two_after & (stones >> 3 * step | stones << step));
}

/* Where one more stone would make four, whether or not the cell is free. */
static uint64_t completions(uint64_t stones)
{
    return completions_along(stones, 1) | completions_along(stones, ROW_BITS - 1) |
           completions_along(stones, ROW_BITS) | completions_along(stones, ROW_BITS + 1);
}

/* The cell above each column's stones. That of a full column is off the board. */
static uint64_t landings(const struct ry_connect_four_board *board)
{
    uint64_t taken = board->mover | board->opponent;

    return (taken << ROW_BITS | bottom_row) ^ taken;
}

static void start(struct ry_position *position)
{
    *position = (struct ry_position){0};
}

static unsigned list_moves(const struct ry_position *position, ry_move moves[RY_MOST_MOVES],
                           struct ry_ending *ending)
{
    const struct ry_connect_four_board *board = &position->board.connect_four;
    uint64_t open = ~(board->mover | board->opponent) >> ROW_BITS * (ROWS - 1) & bottom_row;
    unsigned count = 0;

    if (has_four(board->opponent)) {
        *ending = (struct ry_ending){-1, RY_END_FOUR_IN_A_ROW};
        return 0;
    }
    if (!open)
        *ending = (struct ry_ending){0, RY_END_FULL_BOARD};
    for (; open; open &= open - 1)
        moves[count++] = (ry_move)__builtin_ctzll(open);
    return count;
}

static void play(const struct ry_position *from, ry_move move, struct ry_position *to)
{
    const struct ry_connect_four_board *board = &from->board.connect_four;

    to->previous = from;
    to->ply = from->ply + 1;
    to->board.connect_four = (struct ry_connect_four_board){
        .mover = board->opponent,
        .opponent = board->mover | (landings(board) & first_column << move),
    };
}

static void mark(float *plane, uint64_t cells)
{
    for (; cells; cells &= cells - 1) {
        int bit = __builtin_ctzll(cells);

        plane[bit - bit / ROW_BITS] = 1;
    }
}

static void encode(const struct ry_position *position, float *planes)
{
    const struct ry_connect_four_board *board = &position->board.connect_four;
    uint64_t empty = all_cells & ~(board->mover | board->opponent);
    float is_second = (float)(position->ply % 2);

    memset(planes, 0, sizeof *planes * CELLS * SECOND_PLAYER);
    mark(planes + CELLS * MOVER, board->mover);
    mark(planes + CELLS * OPPONENT, board->opponent);
    mark(planes + CELLS * LANDINGS, landings(board) & empty);
    mark(planes + CELLS * MOVER_WINS, completions(board->mover) & empty);
    mark(planes + CELLS * OPPONENT_WINS, completions(board->opponent) & empty);
    for (unsigned cell = 0; cell < CELLS; cell++)
        planes[CELLS * SECOND_PLAYER + cell] = is_second;
}

static uint64_t key(const struct ry_position *position)
{
    const struct ry_connect_four_board *board = &position->board.connect_four;

    return ry_hash_mix(ry_hash_mix(RY_HASH_SEED, board->mover), board->opponent);
}

/* Stones are both the material and the move count. */
static unsigned phase(const struct ry_position *position, enum ry_phase_rule rule, unsigned count)
{
    (void)rule;
    return (unsigned)ry_min(count - 1, position->ply * count / PHASED_PLIES);
}

static void write_move(const struct ry_position *position, ry_move move,
                       char text[RY_MOVE_TEXT_SIZE])
{
    (void)position;
    text[0] = (char)('1' + move);
    text[1] = '\0';
}

const struct ry_game ry_connect_four = {
    .name = "connect4",
    .planes = PLANES,
    .height = ROWS,
    .width = COLUMNS,
    .policy_size = COLUMNS,
    .noise_alpha = 1.0F,
    .start = start,
    .moves = list_moves,
    .play = play,
    .encode = encode,
    .key = key,
    .phase = phase,
    .write_move = write_move,
};
