#include "rollout-manager/selfplay/search/eval_cache.h"
#include "rollout-manager/selfplay/search/rng.h"
#include "tests/unit/game_pool_rig.h"

#include <string.h>

static void know_nothing(struct stand_in *self, const float *planes, float *value, float *logits)
{
    (void)planes;
    *value = 0;
    memset(logits, 0, self->game->policy_size * sizeof *logits);
}

static int outcome(const struct ry_game *game, const struct ry_position *position, unsigned plies);

/* For the mover, by brute force: 1 or -1 if the game is decided within `plies`. */
static int outcome_of_move(const struct ry_game *game, const struct ry_position *position,
                           ry_move move, unsigned plies)
{
    struct ry_position next;

    game->play(position, move, &next);
    return -outcome(game, &next, plies - 1);
}

static int outcome(const struct ry_game *game, const struct ry_position *position, unsigned plies)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    unsigned count = game->moves(position, moves, &ending);
    int best = -1;

    if (count == 0 || plies == 0)
        return count == 0 ? ending.value : 0;
    for (unsigned i = 0; i < count; i++) {
        int value = outcome_of_move(game, position, moves[i], plies);

        best = value > best ? value : best;
    }
    return best;
}

static void test_wins_in_one_and_blocks_threats(void **state)
{
    struct rig *rig = new_rig("connect4", 40);
    const struct ry_game *game = rig->plan.rules.game;
    struct ry_position positions[MOST_KEPT_PLIES + 1];
    unsigned wins = 0;
    unsigned blocks = 0;

    (void)state;
    rig->stand_in.alter = know_nothing;
    rig->plan.rules.simulations = 100;
    rig->plan.rules.batch_size = 8;
    rig->plan.rules.temperature_plies = 4;
    play_all(rig);
    game->start(positions);
    for (const struct kept_game *kept = rig->games; kept < rig->games + 40; kept++) {
        for (size_t i = 0; i < kept->played.ply_count; i++) {
            ry_move move = kept->plies[i].move;
            int best = outcome(game, &positions[i], 2);

            assert_int_equal(outcome_of_move(game, &positions[i], move, 2), best);
            assert_true(best == 0 || kept->plies[i].best_q == (float)best);
            wins += best == 1;
            /* While columns are left, a target of one move means that all others lose. */
            blocks += best == 0 && i < 6 * 6 && kept->plies[i].policy_size == 1;
            game->play(&positions[i], move, &positions[i + 1]);
        }
        if (kept->played.reason == RY_END_FOUR_IN_A_ROW)
            assert_int_equal(kept->played.result, kept->played.ply_count % 2 ? 1 : -1);
    }
    assert_true(wins > 30 && blocks > 30);
}

/* A proof that is wrong, or that leads nowhere, would show as a game that its winner does not win.
 */
static void test_wins_what_it_has_proven(void **state)
{
    struct rig *rig = new_rig("connect4", 16);
    unsigned deep_proofs = 0;

    (void)state;
    rig->plan.rules.simulations = 300;
    play_all(rig);
    for (const struct kept_game *kept = rig->games; kept < rig->games + 16; kept++) {
        for (size_t i = 0; i < kept->played.ply_count; i++) {
            if (kept->plies[i].best_q == 1) {
                assert_int_equal(kept->played.result, i % 2 ? -1 : 1);
                deep_proofs += i + 3 <= kept->played.ply_count;
            }
        }
    }
    assert_true(deep_proofs >= 8);
}

static void favour_first_player(struct stand_in *self, const float *planes, float *value,
                                float *logits)
{
    (void)logits;
    *value = ply_of(self->game, planes) % 2 ? -0.95F : 0.95F;
}

static void test_resigns_but_for_a_share_of_games(void **state)
{
    struct rig *rig = new_rig("connect4", MOST_GAMES);
    unsigned played_out = 0;
    unsigned wrong = 0;

    (void)state;
    rig->stand_in.alter = favour_first_player;
    rig->plan.rules.simulations = 16;
    rig->plan.rules.resign_below = -0.9;
    rig->plan.rules.no_resign_share = 0.25;
    play_all(rig);
    for (unsigned i = 0; i < MOST_GAMES; i++) {
        const struct ry_played *game = &rig->games[i].played;
        bool has_resigned = game->reason == RY_END_RESIGNATION;

        assert_int_equal(game->would_resign, !has_resigned);
        assert_int_equal(game->would_resign_wrongly, game->result != 1);
        assert_int_equal(game->ply_count == 3, has_resigned);
        played_out += !has_resigned;
        wrong += game->would_resign_wrongly;
    }
    assert_in_range(played_out, 8, 26);
    assert_in_range(wrong, 1, played_out - 1);
}

static size_t opening_length(const struct kept_game *kept)
{
    size_t length = 0;

    while (length < kept->played.ply_count && kept->plies[length].policy_size == 0)
        length++;
    return length;
}

static void test_pairs_share_their_openings(void **state)
{
    struct rig *rig = new_rig("connect4", 32);
    struct stand_in rival;
    size_t plies = 0;

    (void)state;
    rig->plan.rival = (struct ry_player){1, {stand_in_init(&rival, rig->plan.rules.game, 2)}};
    rig->plan.rules.simulations = 8;
    rig->plan.rules.mean_opening_plies = 20;
    rig->plan.rules.most_opening_plies = 24;
    play_all(rig);
    for (const struct kept_game *pair = rig->games; pair < rig->games + 32; pair += 2) {
        size_t length = opening_length(pair);

        assert_int_equal(opening_length(pair + 1), length);
        assert_in_range(length, 0, 24);
        assert_true(pair[0].samples > 0 && pair[1].samples > 0);
        for (size_t i = 0; i < length; i++)
            assert_int_equal(pair[0].plies[i].move, pair[1].plies[i].move);
        plies += length;
    }
    assert_in_range(plies / 16, 6, 18);
}

static void favour_own_column(struct stand_in *self, const float *planes, float *value,
                              float *logits)
{
    know_nothing(self, planes, value, logits);
    logits[self->salt] = 20;
}

static void test_players_swap_sides_and_keep_their_own_answers(void **state)
{
    struct rig *rig = new_rig("connect4", 4);
    struct stand_in rival;

    (void)state;
    rig->plan.rival = (struct ry_player){1, {stand_in_init(&rival, rig->plan.rules.game, 5)}};
    rig->stand_in.alter = rival.alter = favour_own_column;
    rig->plan.cache_bytes = 1 << 20;
    rig->plan.rules.noise = 0;
    rig->plan.rules.simulations = 4;
    rig->plan.rules.most_plies = 4;
    play_all(rig);
    for (unsigned i = 0; i < 4; i++) {
        assert_int_equal(rig->games[i].played.reason, RY_END_PLY_LIMIT);
        assert_int_equal(rig->games[i].played.result, 0);
        for (unsigned ply = 0; ply < 4; ply++)
            assert_int_equal(rig->games[i].plies[ply].move, (i + ply) % 2 ? 5 : 1);
    }
}

static void test_quick_moves_are_no_samples(void **state)
{
    struct rig *rig = new_rig("connect4", 40);
    uint64_t samples = 0;

    (void)state;
    rig->plan.rules.most_plies = 4;
    rig->plan.rules.quick_share = 0.75;
    rig->plan.rules.quick_simulations = 5;
    play_all(rig);
    for (unsigned i = 0; i < 40; i++)
        samples += rig->games[i].samples;
    assert_in_range(samples, 25, 55);
    assert_int_equal(rig->counts.simulations, samples * 48 + (160 - samples) * 5);
}

static void test_each_rule_of_the_root_has_its_effect(void **state)
{
    struct rig *rig = new_rig("connect4", 2);
    struct ry_play_rules *rules = &rig->plan.rules;
    double *const numbers[] = {&rules->noise, &rules->temperature, &rules->jitter};

    (void)state;
    rules->noise = rules->temperature = 0;
    uint64_t plain = play_all(rig);

    assert_int_equal(rig->games[0].digest, rig->games[1].digest);
    assert_true(rig->games[0].smallest_share < 0.1);
    for (size_t i = 0; i < RY_COUNT(numbers); i++) {
        *numbers[i] = 0.8;
        play_all(rig);
        assert_int_not_equal(rig->games[0].digest, rig->games[1].digest);
        *numbers[i] = 0;
    }
    rules->temperature = 5;
    rules->temperature_plies = 0;
    assert_int_equal(play_all(rig), plain);
    rules->policy_clip = 0.1;
    play_all(rig);
    assert_true(rig->games[0].smallest_share >= 0.1);
    rules->policy_clip = 0;
    rules->q_weight = 1;
    assert_int_not_equal(play_all(rig), plain);
    rules->q_weight = 0;
    rules->discards_tree = true;
    assert_int_not_equal(play_all(rig), plain);
}

static void test_dirichlet_shares_have_the_right_spread(void **state)
{
    enum { DRAWS = 4000, SHARES = 5 };
    static const double alphas[] = {0.001, 0.3, 1, 10};
    struct ry_rng rng = ry_rng_seed(1, 2, RY_RNG_FOR_GAME);
    double shares[SHARES];

    (void)state;
    for (size_t i = 0; i < RY_COUNT(alphas); i++) {
        double variance = 0;

        for (unsigned draw = 0; draw < DRAWS; draw++) {
            ry_rng_dirichlet(&rng, alphas[i], shares, SHARES);
            variance += pow(shares[0] - 1.0 / SHARES, 2) / DRAWS;
        }
        double expected = (SHARES - 1.0) / (SHARES * SHARES * (SHARES * alphas[i] + 1));

        assert_true(fabs(variance / expected - 1) < 0.1);
    }
}

static void test_cache_gives_the_right_answer_or_none(void **state)
{
    struct ry_eval_cache answers;
    struct ry_error error;
    float priors[RY_MOST_MOVES];
    uint64_t seed = 1;
    unsigned hits = 0;

    (void)state;
    assert_true(ry_eval_cache_init(&answers, 1 << 16, &error));
    for (unsigned round = 0; round < 20000; round++) {
        unsigned position = (unsigned)random_below(&seed, 100);
        unsigned network = round % 2;
        float value = (float)(position * 2 + network);
        struct ry_leaf leaf = {
            .key = ry_hash_mix(1, position), .move_count = 1 + position * 6, .priors = priors};
        bool is_cleared = round % 1000 == 0;

        if (is_cleared)
            ry_eval_cache_clear(&answers);
        if (ry_eval_cache_find(&answers, network, &leaf)) {
            assert_false(is_cleared);
            assert_true(leaf.value == value && priors[0] == value &&
                        priors[leaf.move_count - 1] == value);
            hits++;
            continue;
        }
        leaf.value = value;
        for (unsigned i = 0; i < leaf.move_count; i++)
            priors[i] = value;
        ry_eval_cache_keep(&answers, network, &leaf);
    }
    assert_in_range(hits, 2000, 6000);
    ry_eval_cache_free(&answers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wins_in_one_and_blocks_threats),
        cmocka_unit_test(test_wins_what_it_has_proven),
        cmocka_unit_test(test_resigns_but_for_a_share_of_games),
        cmocka_unit_test(test_pairs_share_their_openings),
        cmocka_unit_test(test_players_swap_sides_and_keep_their_own_answers),
        cmocka_unit_test(test_quick_moves_are_no_samples),
        cmocka_unit_test(test_each_rule_of_the_root_has_its_effect),
        cmocka_unit_test(test_dirichlet_shares_have_the_right_spread),
        cmocka_unit_test(test_cache_gives_the_right_answer_or_none),
    };

    return cmocka_run_group_tests_name("search", tests, NULL, NULL);
}
