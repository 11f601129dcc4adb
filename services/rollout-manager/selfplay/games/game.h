/* game.h: the rules of a game for two players who take turns. Every function is pure, and safe
 * from any thread. */
#ifndef RY_MANAGER_SELFPLAY_GAME_H
#define RY_MANAGER_SELFPLAY_GAME_H

#include "common/base/error.h"
#include "common/base/text.h"
#include "rollout-manager/selfplay/games/boards.h"

enum { RY_MOST_MOVES = 640, RY_MOST_PHASES = 8, RY_MOVE_TEXT_SIZE = 16 };

/* An index into the policy, from the mover's point of view. */
typedef uint16_t ry_move;

/* It may be copied. The positions before it must stay where they are while it is in use. */
struct ry_position {
    const struct ry_position *previous; /* NULL at the start. */
    uint32_t ply;                       /* The first player moves at even ones. */
    union ry_board board;               /* The game's own. */
};

/* These numbers are stored. */
enum ry_end_reason {
    RY_END_CHECKMATE = 0,
    RY_END_STALEMATE = 1,
    RY_END_REPETITION = 2,
    RY_END_FIFTY_MOVES = 3,
    RY_END_BARE_MATERIAL = 4,
    RY_END_FOUR_IN_A_ROW = 5,
    RY_END_FULL_BOARD = 6,
    RY_END_RESIGNATION = 7, /* These two are the players' doing, not the rules'. */
    RY_END_PLY_LIMIT = 8,
    RY_END_REASON_COUNT
};

struct ry_ending {
    int value; /* For the player who would move: -1, 0 or 1. */
    enum ry_end_reason reason;
};

enum ry_phase_rule { RY_PHASES_BY_MATERIAL, RY_PHASES_BY_MOVE_COUNT };

struct ry_game {
    const char *name;
    unsigned planes, height, width;
    unsigned policy_size;
    float noise_alpha; /* A Dirichlet concentration that suits its number of moves. */

    void (*start)(struct ry_position *position);

    /* NULL for a game without FEN. The position has no past. */
    bool (*read_fen)(struct ry_str fen, struct ry_position *position, struct ry_error *error);

    /* Fills `moves`, in a fixed order, and returns how many. With none, fills `ending`. */
    unsigned (*moves)(const struct ry_position *position, ry_move moves[RY_MOST_MOVES],
                      struct ry_ending *ending);

    /* `move` must be legal, and `to` another position, which then points to `from`. */
    void (*play)(const struct ry_position *from, ry_move move, struct ry_position *to);

    /* Writes every number of the network's input. They are whole, and fit 16 bits. */
    void (*encode)(const struct ry_position *position, float *planes);

    /* A hash of all that decides the planes and, unless the game is over, the legal moves. */
    uint64_t (*key)(const struct ry_position *position);

    /* From 0 to `count` - 1. */
    unsigned (*phase)(const struct ry_position *position, enum ry_phase_rule rule, unsigned count);

    /* UCI, or a column's number. Any move of the policy has one, legal or not. */
    void (*write_move)(const struct ry_position *position, ry_move move,
                       char text[RY_MOVE_TEXT_SIZE]);

    /* NULL for a game without PGN. */
    void (*write_san)(const struct ry_position *position, ry_move move,
                      char text[RY_MOVE_TEXT_SIZE]);
    const char *pgn_variant; /* NULL for standard chess. */
};

extern const struct ry_game ry_chess;
extern const struct ry_game ry_crazyhouse;
extern const struct ry_game ry_connect_four; /* Seven columns of six. A move is a column, from 0. */

/* NULL, with a message that lists the names, if there is no such game. */
const struct ry_game *ry_game_find(const char *name, struct ry_error *error);

/* The games in turn, then NULL. */
const struct ry_game *ry_game_at(size_t index);

/* The legal move that `text` names, as `write_move` or `write_san` would. */
bool ry_game_read_move(const struct ry_game *game, const struct ry_position *position,
                       struct ry_str text, ry_move *move, struct ry_error *error);

/* Such as "checkmate" or "fifty_moves". */
const char *ry_end_reason_name(enum ry_end_reason reason);

static inline size_t ry_game_input_size(const struct ry_game *game)
{
    return (size_t)game->planes * game->height * game->width;
}

#endif
