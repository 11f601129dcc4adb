#include "tests/unit/game_pool_rig.h"

#include <string.h>

/* Calls to allocate fail from this one on, unless it is 0. */
static atomic_uint first_to_fail, allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);

static bool has_memory(void)
{
    return !first_to_fail || ++allocations < first_to_fail;
}

__attribute__((used)) void *__wrap_malloc(size_t size)
{
    return has_memory() ? __real_malloc(size) : NULL;
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size)
{
    return has_memory() ? __real_calloc(count, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void expect_the_same_games_everywhere(struct rig *rig)
{
    static const struct {
        unsigned slots, threads, concurrency;
        unsigned cache_bytes;
        bool takes_cpu, is_jittery;
        double flush_seconds;
    } game_pools[] = {
        {1, 1, 1, 0, true, false, 0.002},       {1, 4, 2, 1 << 22, true, false, 0.002},
        {16, 1, 1, 1 << 22, true, false, 0},    {16, 4, 3, 0, true, true, 0.002},
        {16, 4, 2, 1 << 22, false, true, 1e-4}, {5, 2, 1, 1, false, true, 0.002},
    };
    uint64_t first = 0;

    for (size_t i = 0; i < RY_COUNT(game_pools); i++) {
        rig->plan.slots = game_pools[i].slots;
        rig->plan.threads = game_pools[i].threads;
        rig->plan.cache_bytes = game_pools[i].cache_bytes;
        rig->plan.flush_seconds = game_pools[i].flush_seconds;
        rig->stand_in.network.concurrency = game_pools[i].concurrency;
        rig->stand_in.network.takes_cpu = game_pools[i].takes_cpu;
        rig->stand_in.is_jittery = game_pools[i].is_jittery;
        rig->stand_in.most_running = 0;
        uint64_t digest = play_all(rig);

        first = i == 0 ? digest : first;
        assert_int_equal(digest, first);
        assert_int_equal(rig->counts.cache_hits > 0, game_pools[i].cache_bytes > 0);
        assert_in_range(rig->stand_in.most_running, 1, game_pools[i].concurrency);
    }
    rig->plan.rules.seed++;
    assert_int_not_equal(play_all(rig), first);
}

static void test_plays_the_same_games_in_any_game_pool(void **state)
{
    struct rig *rig = new_rig("connect4", 20);

    (void)state;
    rig->plan.rules.jitter = 0.2;
    rig->plan.rules.quick_share = 0.2;
    rig->plan.rules.quick_simulations = 10;
    rig->plan.rules.mean_opening_plies = 2;
    rig->plan.rules.resign_below = -0.5;
    rig->plan.rules.no_resign_share = 0.5;
    expect_the_same_games_everywhere(rig);
}

static void test_plays_the_same_match_in_any_game_pool(void **state)
{
    struct rig *rig = new_rig("connect4", 8);
    struct stand_in others[2];

    (void)state;
    rig->plan.rules.discards_tree = true;
    rig->plan.rival = (struct ry_player){2,
                                         {stand_in_init(&others[0], rig->plan.rules.game, 2),
                                          stand_in_init(&others[1], rig->plan.rules.game, 3)}};
    others[1].network.takes_cpu = false;
    expect_the_same_games_everywhere(rig);
}

static void test_plays_the_same_crazyhouse_in_any_game_pool(void **state)
{
    struct rig *rig = new_rig("crazyhouse", 3);

    (void)state;
    rig->plan.rules.most_plies = 16;
    rig->plan.rules.simulations = 32;
    expect_the_same_games_everywhere(rig);
}

static void test_fills_batches_and_repeats_no_position(void **state)
{
    struct rig *rig = new_rig("connect4", 4);

    (void)state;
    rig->plan.rules.simulations = 400;
    rig->plan.rules.most_plies = 6;
    rig->plan.flush_seconds = 100;
    play_all(rig);
    assert_int_equal(rig->counts.moves, 4 * 6);
    assert_int_equal(rig->counts.simulations, 4 * 6 * 400);
    assert_int_equal(rig->counts.positions, rig->stand_in.positions);
    assert_int_equal(rig->counts.batches, rig->stand_in.calls);
    assert_in_range(rig->counts.positions * 100 / (rig->counts.batches * 4 * 2), 95, 100);

    /* Without chance, the four games are one. */
    rig->plan.rules.noise = rig->plan.rules.temperature = 0;
    rig->plan.cache_bytes = 1 << 26;
    play_all(rig);
    uint64_t positions = rig->counts.positions;

    rig->game_count = 1;
    play_all(rig);
    assert_in_range(positions, rig->counts.positions, rig->counts.positions * 101 / 100);
}

static void take_long(struct stand_in *self, const float *planes, float *value, float *logits)
{
    (void)self;
    (void)planes;
    (void)value;
    (void)logits;
    ry_sleep(200e-6);
}

static void test_shares_a_slow_batch_among_idle_cores(void **state)
{
    struct rig *rig = new_rig("connect4", 8);

    (void)state;
    rig->plan.slots = 8;
    rig->plan.rules.batch_size = 64;
    rig->plan.rules.most_plies = 2;
    rig->plan.flush_seconds = 100;
    uint64_t digest = play_all(rig);

    rig->plan.threads = rig->stand_in.network.concurrency = 4;
    rig->stand_in.alter = take_long;
    assert_int_equal(play_all(rig), digest);
    assert_in_range(rig->stand_in.most_running, 3, 4);
}

static void check_phase(struct stand_in *self, const float *planes, float *value, float *logits)
{
    struct ry_position position = {.ply = ply_of(self->game, planes)};

    (void)value;
    (void)logits;
    self->faults += (self->game->phase(&position, RY_PHASES_BY_MATERIAL, 3) == 1) != self->salt;
}

static void test_gives_each_leaf_to_the_network_of_its_phase(void **state)
{
    struct rig *rig = new_rig("connect4", 12);
    struct stand_in outer;
    struct stand_in middle;

    (void)state;
    rig->plan.player =
        (struct ry_player){3,
                           {stand_in_init(&outer, rig->plan.rules.game, 0),
                            stand_in_init(&middle, rig->plan.rules.game, 1), &outer.network}};
    rig->plan.threads = 4;
    rig->plan.cache_bytes = 1 << 20;
    outer.alter = middle.alter = check_phase;
    outer.is_jittery = true;
    play_all(rig);
    assert_true(outer.positions > 1000 && middle.positions > 1000);
    assert_int_equal(outer.faults + middle.faults, 0);
    assert_int_equal(outer.most_running, 1);
}

struct fault {
    float value;
    unsigned first_label, labels;
    float logit;
    const char *message;
};

static void break_ply_three(struct stand_in *self, const float *planes, float *value, float *logits)
{
    const struct fault *fault = self->context;

    if (ply_of(self->game, planes) != 3)
        return;
    *value = fault->value;
    for (unsigned i = 0; i < fault->labels; i++)
        logits[fault->first_label + i] = fault->logit;
}

static void test_refuses_outputs_that_are_no_numbers(void **state)
{
    static struct fault faults[] = {
        {NAN, 0, 0, 0, "value_out is NaN"},
        {-INFINITY, 0, 0, 0, "value_out is -inf, and must be from -1 to 1"},
        {3.5F, 0, 0, 0, "value_out is 3.5, and must be from -1 to 1"},
        {0, 0, 1, NAN, "policy_out is NaN for the legal move 1 (label 0)"},
        {0, 6, 1, INFINITY, "policy_out is inf for the legal move 7 (label 6)"},
        {0, 0, 7, -INFINITY, "policy_out is -inf for every legal move"},
        {1.001F, 1, 6, -INFINITY, NULL},
        {0, 0, 3, 3e38F, NULL},
    };
    struct ry_error expected;

    (void)state;
    for (size_t i = 0; i < RY_COUNT(faults); i++) {
        struct rig *rig = new_rig("connect4", 1);

        rig->stand_in.alter = break_ply_three;
        rig->stand_in.context = &faults[i];
        rig->stand_in.network.takes_cpu = i % 2;
        if (!faults[i].message) {
            play_all(rig);
            continue;
        }
        assert_false(run_rig(rig));
        ry_fail(&expected, "network stand-in: %s, in game 0, for a position at ply 3",
                faults[i].message);
        assert_string_equal(rig->error.message, expected.message);
    }
}

static bool refuse(struct ry_network *network, const struct ry_batch_arrays *batch,
                   struct ry_error *error)
{
    (void)batch;
    return ry_fail(error, "%s is gone", network->name);
}

static void test_passes_on_a_failed_call(void **state)
{
    struct rig *rig = new_rig("connect4", 8);

    (void)state;
    rig->plan.threads = 3;
    rig->stand_in.network.evaluate = refuse;
    assert_false(run_rig(rig));
    assert_string_equal(rig->error.message, "stand-in is gone");
}

static void stop_at_call_ten(struct stand_in *self, const float *planes, float *value,
                             float *logits)
{
    (void)planes;
    (void)value;
    (void)logits;
    if (self->calls == 10)
        ry_game_pool_stop(((struct rig *)self->context)->game_pool);
}

static void test_stops_within_a_batch(void **state)
{
    (void)state;
    for (unsigned takes_cpu = 0; takes_cpu < 2; takes_cpu++) {
        struct rig *rig = new_rig("connect4", 8);

        rig->plan.threads = 3;
        rig->plan.rules.simulations = 1000000;
        rig->stand_in.network.takes_cpu = takes_cpu;
        rig->stand_in.alter = stop_at_call_ten;
        rig->stand_in.context = rig;
        assert_true(run_rig(rig));
        assert_int_equal(rig->stand_in.calls, 10);
        assert_int_equal(rig->finished, 0);
    }
}

static void test_waits_for_its_governor(void **state)
{
    struct rig *rig = new_rig("connect4", 8);
    uint64_t digest = play_all(rig);
    struct ry_governor governor;

    (void)state;
    ry_governor_init(&governor, true);
    ry_governor_limit(&governor, 0.5, false);
    governor.budget.credit = -0.15;
    rig->plan.governor = &governor;
    assert_int_equal(play_all(rig), digest);
    assert_true(ry_governor_throttled_seconds(&governor) > 0);
    assert_true(ry_governor_cpu_seconds(&governor) > 0);
}

static void test_reports_any_failed_allocation(void **state)
{
    struct rig *rig = new_rig("connect4", 2);
    unsigned failures = 0;

    (void)state;
    rig->plan.slots = 2;
    rig->plan.cache_bytes = 1 << 16;
    rig->plan.rules.most_plies = 3;
    for (bool is_done = false; !is_done; failures += !is_done) {
        allocations = 0;
        first_to_fail = failures + 1;
        is_done = run_rig(rig);
        first_to_fail = 0;
        assert_true(is_done || strstr(rig->error.message, "out of memory"));
    }
    assert_in_range(failures, 20, 100);
    assert_int_equal(rig->finished, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plays_the_same_games_in_any_game_pool),
        cmocka_unit_test(test_plays_the_same_match_in_any_game_pool),
        cmocka_unit_test(test_plays_the_same_crazyhouse_in_any_game_pool),
        cmocka_unit_test(test_fills_batches_and_repeats_no_position),
        cmocka_unit_test(test_shares_a_slow_batch_among_idle_cores),
        cmocka_unit_test(test_gives_each_leaf_to_the_network_of_its_phase),
        cmocka_unit_test(test_refuses_outputs_that_are_no_numbers),
        cmocka_unit_test(test_passes_on_a_failed_call),
        cmocka_unit_test(test_stops_within_a_batch),
        cmocka_unit_test(test_waits_for_its_governor),
        cmocka_unit_test(test_reports_any_failed_allocation),
    };

    return cmocka_run_group_tests_name("hall", tests, NULL, NULL);
}
