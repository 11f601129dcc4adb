/* What the status page draws: a manager's recent scoring, and a job's reward curve. */
#include "rollout-manager/api/history.h"
#include "rollout-manager/rollouts/store/reward_curve.h"
#include "tests/unit/unit.h"

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

static void test_history_keeps_the_last_quarter_of_an_hour(void **state)
{
    static struct ry_history history;
    struct ry_moment now = {0};

    (void)state;
    for (unsigned second = 0; second < 3600; second++) {
        now.at = second;
        now.load.results.rows[second < 1800 ? RY_ERROR : RY_CORRECT]++;
        ry_history_offer(&history, &now);
    }
    json_t *scoring = ry_history_json(&history, &now);
    const json_t *moments = json_object_get(scoring, "history");
    const json_t *recent = json_object_get(scoring, "recent_verdicts");

    assert_int_equal(json_array_size(moments), RY_HISTORY_MOMENTS + 1);
    for (size_t i = 0; i < RY_HISTORY_MOMENTS; i++) {
        assert_true(number_at(json_array_get(moments, i), 0) == 899 - 2 * (double)i);
        assert_true(number_at(json_array_get(moments, i), 1) == 2701 + 2 * (double)i);
    }
    assert_int_equal(json_integer_value(json_object_get(recent, "correct")), 899);
    assert_int_equal(json_integer_value(json_object_get(recent, "error")), 0);
    json_decref(scoring);
}

/* So that a curve which is made again from the index is the one that was shown before. */
static void test_a_curve_is_the_same_in_any_order(void **state)
{
    struct ry_reward_curve forward = {0}, backward = {0};

    (void)state;
    for (uint64_t prompt = 0; prompt < 1000; prompt++) {
        ry_reward_curve_add(&forward, prompt, (double)prompt, 1);
        ry_reward_curve_add(&backward, 999 - prompt, (double)(999 - prompt), 1);
    }
    json_t *first = ry_reward_curve_json(&forward), *second = ry_reward_curve_json(&backward);
    const json_t *means = json_object_get(first, "mean_rewards");

    assert_true(json_equal(first, second));
    assert_int_equal(json_integer_value(json_object_get(first, "prompts_per_point")), 16);
    assert_int_equal(json_array_size(means), 63);
    assert_true(number_at(means, 0) == 7.5 && number_at(means, 62) == 995.5);
    json_decref(first);
    json_decref(second);
}

static void test_a_stale_sample_leaves_a_gap(void **state)
{
    struct ry_reward_curve curve = {0};

    (void)state;
    ry_reward_curve_add(&curve, 1, 0.5, 1);
    ry_reward_curve_add(&curve, 200, 1, 1);
    ry_reward_curve_add(&curve, 1, 0.5, -1);
    json_t *json = ry_reward_curve_json(&curve);

    assert_true(json_is_null(json_array_get(json_object_get(json, "mean_rewards"), 0)));
    assert_true(number_at(json_object_get(json, "mean_rewards"), 50) == 1);
    json_decref(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_history_keeps_the_last_quarter_of_an_hour),
        cmocka_unit_test(test_a_curve_is_the_same_in_any_order),
        cmocka_unit_test(test_a_stale_sample_leaves_a_gap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
