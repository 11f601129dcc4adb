#include "rollout-manager/selfplay/games/chess/chess.h"

#include "rollout-manager/selfplay/games/chess/rules.h"

#define START RY_STR("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -")

static bool read_chess_fen(struct ry_str fen, struct ry_position *position, struct ry_error *error)
{
    return ry_chess_read_fen(fen, false, position, error);
}

static bool read_crazyhouse_fen(struct ry_str fen, struct ry_position *position,
                                struct ry_error *error)
{
    return ry_chess_read_fen(fen, true, position, error);
}

static void start_chess(struct ry_position *position)
{
    read_chess_fen(START, position, &(struct ry_error){""});
}

static void start_crazyhouse(struct ry_position *position)
{
    read_crazyhouse_fen(START, position, &(struct ry_error){""});
}

const struct ry_game ry_chess = {
    .name = "chess",
    .planes = RY_CHESS_PLANES,
    .height = 8,
    .width = 8,
    .policy_size = RY_CHESS_LABELS,
    .noise_alpha = 0.3F,
    .start = start_chess,
    .read_fen = read_chess_fen,
    .moves = ry_chess_moves,
    .play = ry_chess_play,
    .encode = ry_chess_encode,
    .key = ry_chess_key,
    .phase = ry_chess_phase,
    .write_move = ry_chess_write_uci,
    .write_san = ry_chess_write_san,
};

const struct ry_game ry_crazyhouse = {
    .name = "crazyhouse",
    .planes = RY_CRAZYHOUSE_PLANES,
    .height = 8,
    .width = 8,
    .policy_size = RY_CRAZYHOUSE_LABELS,
    .noise_alpha = 0.2F,
    .start = start_crazyhouse,
    .read_fen = read_crazyhouse_fen,
    .moves = ry_chess_moves,
    .play = ry_chess_play,
    .encode = ry_chess_encode,
    .key = ry_chess_key,
    .phase = ry_chess_phase,
    .write_move = ry_chess_write_uci,
    .write_san = ry_chess_write_san,
    .pgn_variant = "Crazyhouse",
};
