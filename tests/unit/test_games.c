#include "rollout-manager/selfplay/games/chess/moves.h"
#include "rollout-manager/selfplay/games/game.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

struct perft {
    const char *fen; /* NULL for the start. */
    unsigned depth;
    uint64_t paths;
};

static const struct ry_game *game_named(const char *name)
{
    struct ry_error error;
    const struct ry_game *game = ry_game_find(name, &error);

    assert_non_null(game);
    return game;
}

/* Published counts play on through draws. */
static uint64_t count_chess_paths(const struct ry_game *game, const struct ry_position *position,
                                  unsigned depth)
{
    ry_move moves[RY_MOST_MOVES];
    unsigned count = ry_chess_generate(&position->board.chess.layout, moves);
    struct ry_position next;
    uint64_t paths = 0;

    if (depth == 1)
        return count;
    for (unsigned i = 0; i < count; i++) {
        game->play(position, moves[i], &next);
        paths += count_chess_paths(game, &next, depth - 1);
    }
    return paths;
}

static void check_perfts(const char *name, const struct perft *cases, size_t count)
{
    const struct ry_game *game = game_named(name);

    for (const struct perft *each = cases; each < cases + count; each++) {
        struct ry_position position;
        struct ry_error error;

        game->start(&position);
        if (each->fen && !game->read_fen(ry_str_of(each->fen), &position, &error))
            fail_msg("%s: %s", each->fen, error.message);
        assert_int_equal(count_chess_paths(game, &position, each->depth), each->paths);
    }
}

static void test_chess_perft(void **state)
{
    static const struct perft cases[] = {
        {NULL, 1, 20},
        {NULL, 2, 400},
        {NULL, 3, 8902},
        {NULL, 4, 197281},
        {NULL, 5, 4865609},

        /* The Chess Programming Wiki's: Kiwipete, then positions 3 to 6, with 4 in both colours. */
        {"r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -", 4, 4085603},
        {"8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", 6, 11030083},
        {"r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 5, 15833292},
        {"r2q1rk1/pP1p2pp/Q4n2/bbp1p3/Np6/1B3NBn/pPPP1PPP/R3K2R b KQ - 0 1", 4, 422333},
        {"rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 4, 2103487},
        {"r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", 4, 3894594},

        /* Martin Sedlak's: en passant, castling and promotion, into and out of check. */
        {"3k4/3p4/8/K1P4r/8/8/8/8 b - - 0 1", 6, 1134888},
        {"8/8/4k3/8/2p5/8/B2P2K1/8 w - - 0 1", 6, 1015133},
        {"8/8/1k6/2b5/2pP4/8/5K2/8 b - d3 0 1", 6, 1440467},
        {"5k2/8/8/8/8/8/8/4K2R w K - 0 1", 6, 661072},
        {"3k4/8/8/8/8/8/8/R3K3 w Q - 0 1", 6, 803711},
        {"r3k2r/1b4bq/8/8/8/8/7B/R3K2R w KQkq - 0 1", 4, 1274206},
        {"r3k2r/8/3Q4/8/8/5q2/8/R3K2R b KQkq - 0 1", 4, 1720476},
        {"2K2r2/4P3/8/8/8/8/8/3k4 w - - 0 1", 6, 3821001},
        {"8/8/1P2K3/8/2n5/1q6/8/5k2 b - - 0 1", 5, 1004658},
        {"4k3/1P6/8/8/8/8/K7/8 w - - 0 1", 6, 217342},
        {"8/P1k5/K7/8/8/8/8/8 w - - 0 1", 6, 92683},
        {"K1k5/8/P7/8/8/8/8/8 w - - 0 1", 6, 2217},
        {"8/k1P5/8/1K6/8/8/8/8 w - - 0 1", 7, 567584},
        {"8/8/2k5/5q2/5n2/8/5K2/8 b - - 0 1", 4, 23527},

        /* The most moves known. */
        {"R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1", 1, 218},
    };

    (void)state;
    check_perfts("chess", cases, RY_COUNT(cases));
}

static void test_crazyhouse_perft(void **state)
{
    static const struct perft cases[] = {
        {NULL, 4, 197281},
        {NULL, 5, 4888832},

        /* python-chess's. */
        {"2k5/8/8/8/8/8/8/4K3[QRBNPqrbnp] w - -", 2, 75353},
        {"2k5/8/8/8/8/8/8/4K3[Qn] w - -", 4, 932554},
        {"r1bqk2r/pppp1ppp/2n1p3/4P3/1b1Pn3/2NB1N2/PPP2PPP/R1BQK2R[] b KQkq -", 4, 2083382},
        {"4k3/1Q~6/8/8/4b3/8/Kpp5/8/ b - -", 4, 132758},
        {"2rn1b1r/1pp2n1p/B1PBk1pP/5p1P/P5p1/2P2RP1/RP1QNP2/1NBK4[QPp] w - -", 4, 10118606},
    };

    (void)state;
    check_perfts("crazyhouse", cases, RY_COUNT(cases));
}

struct keys {
    uint64_t *items;
    size_t count;
};

static void collect_keys(const struct ry_game *game, const struct ry_position *position,
                         unsigned depth, struct keys *keys)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    struct ry_position next;

    if (!depth) {
        keys->items[keys->count++] = game->key(position);
        return;
    }
    for (unsigned left = game->moves(position, moves, &ending); left > 0; left--) {
        game->play(position, moves[left - 1], &next);
        collect_keys(game, &next, depth - 1, keys);
    }
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

static void check_positions(const char *name, unsigned depth, size_t paths, size_t positions)
{
    static uint64_t items[1 << 20];
    const struct ry_game *game = game_named(name);
    struct keys keys = {items, 0};
    struct ry_position start;
    size_t distinct = 1;

    game->start(&start);
    collect_keys(game, &start, depth, &keys);
    assert_int_equal(keys.count, paths);
    qsort(items, keys.count, sizeof *items, compare_keys);
    for (size_t i = 1; i < keys.count; i++)
        distinct += items[i] != items[i - 1];
    assert_int_equal(distinct, positions);
}

/* The counts of positions are OEIS A212693 and A083276. */
static void test_each_position_has_one_key(void **state)
{
    (void)state;
    check_positions("connect4", 4, 2401, 1120);
    check_positions("connect4", 7, 823536, 54859);
    check_positions("chess", 3, 8902, 5362);
    check_positions("chess", 4, 197281, 72078);
}

static void count_wins(const struct ry_game *game, const struct ry_position *position,
                       unsigned depth, uint64_t *wins)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    struct ry_position next;
    unsigned count = game->moves(position, moves, &ending);

    wins[position->ply] += !count && ending.value == -1;
    for (unsigned i = 0; depth && i < count; i++) {
        game->play(position, moves[i], &next);
        count_wins(game, &next, depth - 1, wins);
    }
}

static void test_the_shortest_games_of_connect_four(void **state)
{
    const struct ry_game *game = game_named("connect4");
    struct ry_position start;
    uint64_t wins[8] = {0};

    (void)state;
    game->start(&start);
    count_wins(game, &start, 7, wins);
    assert_int_equal(wins[6], 0);
    assert_int_equal(wins[7], 13032);
}

static void test_games_are_found_by_name(void **state)
{
    struct ry_error error;

    (void)state;
    assert_string_equal(game_named("Connect-Four")->name, "connect4");
    assert_string_equal(game_named("CRAZYHOUSE")->name, "crazyhouse");
    assert_null(ry_game_find("go", &error));
    assert_string_equal(error.message,
                        "there is no game \"go\"; the games are chess, crazyhouse, connect4");
    for (enum ry_end_reason reason = 0; reason < RY_END_REASON_COUNT; reason++)
        assert_non_null(ry_end_reason_name(reason));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_chess_perft),
        cmocka_unit_test(test_crazyhouse_perft),
        cmocka_unit_test(test_each_position_has_one_key),
        cmocka_unit_test(test_the_shortest_games_of_connect_four),
        cmocka_unit_test(test_games_are_found_by_name),
    };

    return cmocka_run_group_tests_name("games", tests, NULL, NULL);
}
