/* The order of a job's prompts, over seeded sizes and weights. */
#include "rollout-manager/rollouts/order.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { MOST_PROMPTS = 300, SOURCES = 3 };

static uint64_t below(uint64_t *state, uint64_t limit)
{
    *state = ry_hash_mix(*state, limit);
    return *state / 256 % limit;
}

static void test_every_epoch_is_a_permutation(void **state)
{
    (void)state;
    for (size_t size = 1; size <= MOST_PROMPTS; size++) {
        struct ry_rollout_settings settings = {.epochs = 3, .shuffles = true, .seed = size};
        struct ry_prompt_source source = {.weight = 1, .prompts = size};
        struct ry_prompt_order order = {&settings, &source, 1};
        uint64_t uses[MOST_PROMPTS] = {0};

        for (struct ry_prompt_draw draw; ry_order_draw(order, &draw);) {
            assert_true(draw.rank < size);
            assert_int_equal(uses[draw.rank]++, draw.epoch);
        }
        assert_int_equal(source.draws, 3 * size);
        assert_int_equal(ry_order_capacity(order), 3 * size);
    }
}

static void test_without_steps_appended_prompts_get_every_epoch(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 500; seed++) {
        struct ry_rollout_settings settings = {.epochs = 1 + seed % 3, .shuffles = seed % 2};
        struct ry_prompt_source source = {.weight = 1};
        uint64_t uses[MOST_PROMPTS] = {0}, random = seed;
        struct ry_prompt_draw draw;

        for (size_t event = 0; event < 2 * MOST_PROMPTS; event++)
            if (event < MOST_PROMPTS / 2 && below(&random, 3) == 0)
                ry_source_add_prompt(&source);
            else if (ry_order_draw((struct ry_prompt_order){&settings, &source, 1}, &draw))
                assert_int_equal(uses[draw.rank]++, draw.epoch);
        assert_int_equal(source.draws, source.prompts * settings.epochs);
    }
}

/* Each of the 120 orders of five is expected 200 times. The bound is five deviations above the mean
 * of chi-squared. */
static void test_every_order_is_as_likely(void **state)
{
    unsigned counts[5 * 5 * 5 * 5 * 5] = {0};
    double chi_squared = 0;
    size_t orders = 0;

    (void)state;
    for (size_t seed = 0; seed < 24000; seed++) {
        struct ry_rollout_settings settings = {.epochs = 1, .shuffles = true, .seed = seed};
        struct ry_prompt_source source = {.weight = 1, .prompts = 5};
        size_t digits = 0;

        for (struct ry_prompt_draw draw;
             ry_order_draw((struct ry_prompt_order){&settings, &source, 1}, &draw);)
            digits = 5 * digits + draw.rank;
        counts[digits]++;
    }
    for (size_t i = 0; i < RY_COUNT(counts); i++) {
        orders += counts[i] > 0;
        chi_squared += counts[i] ? pow(counts[i] - 200.0, 2) / 200 : 0;
    }
    assert_int_equal(orders, 120);
    assert_true(chi_squared < 119 + 5 * sqrt(2 * 119));
}

/* A job that is taken up by a later release must go on in the same order. */
static void test_the_shuffle_does_not_change(void **state)
{
    const uint64_t expected[] = {861819, 4138400, 1747621, 1911591};
    struct ry_rollout_settings settings = {.epochs = 1, .shuffles = true, .seed = 7};
    struct ry_prompt_source source = {.weight = 1, .prompts = 10000000};
    struct ry_prompt_draw draw;

    (void)state;
    for (size_t i = 0; i < RY_COUNT(expected); i++) {
        assert_true(ry_order_draw((struct ry_prompt_order){&settings, &source, 1}, &draw));
        assert_int_equal(draw.rank, expected[i]);
    }
}

static void test_a_mix_keeps_its_shares_and_skipping_is_drawing(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 500; seed++) {
        uint64_t random = seed;
        struct ry_rollout_settings settings = {
            .groups = 1, .epochs = 1 + below(&random, 3), .shuffles = true};
        struct ry_prompt_source start[SOURCES], drawn[SOURCES], skipped[SOURCES];
        struct ry_prompt_order order = {&settings, drawn, SOURCES};
        struct ry_prompt_draw draw, after_skip;
        double total = 0;
        uint64_t count = 0;

        for (size_t i = 0; i < SOURCES; i++) {
            start[i] = (struct ry_prompt_source){.weight = (double)(!i + below(&random, 9)) / 10,
                                                 .prompts = 1 + below(&random, 20)};
            total += start[i].weight;
        }
        memcpy(drawn, start, sizeof start);
        for (; ry_order_draw(order, &draw); count++) {
            memcpy(skipped, start, sizeof start);
            ry_order_skip((struct ry_prompt_order){&settings, skipped, SOURCES}, count);
            assert_true(
                ry_order_draw((struct ry_prompt_order){&settings, skipped, SOURCES}, &after_skip));
            assert_memory_equal(&after_skip, &draw, sizeof draw);
            for (size_t i = 0; i < SOURCES; i++)
                assert_true((double)drawn[i].draws + 1.001 >
                            (double)(count + 1) * drawn[i].weight / total);
        }
        assert_int_equal(count, ry_order_capacity(order));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_epoch_is_a_permutation),
        cmocka_unit_test(test_without_steps_appended_prompts_get_every_epoch),
        cmocka_unit_test(test_every_order_is_as_likely),
        cmocka_unit_test(test_the_shuffle_does_not_change),
        cmocka_unit_test(test_a_mix_keeps_its_shares_and_skipping_is_drawing),
    };

    return cmocka_run_group_tests_name("order", tests, NULL, NULL);
}
