/* A match's Elo and its interval, against values worked out elsewhere. */
#include "rollout-manager/selfplay/run/elo.h"
#include "tests/unit/unit.h"

#include <math.h>

static double score_of(double elo)
{
    return 1 / (1 + pow(10, -elo / 400));
}

static struct ry_elo elo_of_distinct(const uint64_t pairs[RY_PAIR_OUTCOMES])
{
    return ry_elo_of_pairs(pairs, pairs[0] + pairs[1] + pairs[2] + pairs[3] + pairs[4]);
}

/* For 81 of 263 trials, Wilson's interval is from 0.2553 to 0.3662. */
static void test_pairs_that_are_swept_are_plain_trials(void **state)
{
    struct ry_elo elo = elo_of_distinct((uint64_t[]){182, 0, 0, 0, 81});

    (void)state;
    assert_true(fabs(score_of(elo.low) - 0.2553) < 5e-5);
    assert_true(fabs(score_of(elo.high) - 0.3662) < 5e-5);
}

/* The pairs' scores have the mean 0.75 and the variance 1/32. */
static void test_many_pairs_give_the_normal_interval(void **state)
{
    struct ry_elo elo = elo_of_distinct((uint64_t[]){0, 0, 2500, 5000, 2500});
    double reach = 1.96 * sqrt(1.0 / 32 / 10000);

    (void)state;
    assert_true(fabs(elo.elo - 190.849) < 1e-3);
    assert_true(fabs(score_of(elo.low) - (0.75 - reach)) < 2e-5);
    assert_true(fabs(score_of(elo.high) - (0.75 + reach)) < 2e-5);
}

static void test_every_small_match_has_a_finite_and_symmetric_interval(void **state)
{
    (void)state;
    for (uint64_t code = 1; code < 1024; code++) {
        uint64_t pairs[RY_PAIR_OUTCOMES], mirrored[RY_PAIR_OUTCOMES];

        for (unsigned i = 0; i < RY_PAIR_OUTCOMES; i++)
            pairs[i] = mirrored[RY_PAIR_OUTCOMES - 1 - i] = code >> 2 * i & 3;
        struct ry_elo elo = elo_of_distinct(pairs);

        assert_true(isfinite(elo.low) && elo.low < elo.elo && elo.elo < elo.high);
        assert_true(fabs(elo.high + elo_of_distinct(mirrored).low) < 1e-6);
    }
}

static void test_a_sweep_proves_strength_only_when_it_is_long(void **state)
{
    struct ry_elo elo = elo_of_distinct((uint64_t[]){0, 0, 0, 0, 50});

    (void)state;
    assert_true(elo.score == 1 && fabs(elo.elo - 400 * log10(399)) < 1e-6 && elo.low > 400);
    assert_true(elo_of_distinct((uint64_t[]){0, 0, 0, 0, 2}).low < 0);
}

static void test_repeats_do_not_narrow_the_interval(void **state)
{
    struct ry_elo once = elo_of_distinct((uint64_t[]){1, 2, 3, 4, 5});
    struct ry_elo often = ry_elo_of_pairs((uint64_t[]){10, 20, 30, 40, 50}, 15);
    struct ry_elo sweep = ry_elo_of_pairs((uint64_t[]){0, 0, 0, 0, 5000000}, 1);

    (void)state;
    assert_true(fabs(once.low - often.low) < 1e-6 && fabs(once.high - often.high) < 1e-6);
    assert_true(sweep.low < 0 && sweep.elo < sweep.high && isfinite(sweep.high));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pairs_that_are_swept_are_plain_trials),
        cmocka_unit_test(test_many_pairs_give_the_normal_interval),
        cmocka_unit_test(test_every_small_match_has_a_finite_and_symmetric_interval),
        cmocka_unit_test(test_a_sweep_proves_strength_only_when_it_is_long),
        cmocka_unit_test(test_repeats_do_not_narrow_the_interval),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
