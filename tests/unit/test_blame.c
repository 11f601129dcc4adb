/* Whose fault a reward function's failure is, on scripted rows and controls. */
#include "reward-verifier/functions/blame.h"
#include "tests/unit/unit.h"

struct trial {
    struct ry_track_record function;
    struct ry_source_standing sources[2];
    enum ry_call_outcome controls; /* How every control ends, */
    enum ry_control passing;       /* except this one. */
    unsigned calls;
};

/* Returns how many of the rows are errors. */
static unsigned fail_rows(struct trial *trial, size_t index, unsigned count)
{
    struct ry_source_standing *source = &trial->sources[index];
    unsigned errors = 0;

    while (count--) {
        enum ry_call_outcome outcome = RY_CALL_NOT_MADE;

        ry_blame_note_row(&trial->function, source, false);
        for (enum ry_control control = ry_blame_first_control(&trial->function, source, true);
             control; control = ry_blame_next_control(control, outcome)) {
            outcome = control == trial->passing ? RY_CALL_RETURNED : trial->controls;
            trial->calls++;
        }
        ry_blame_note_controls(source, outcome);
        errors += ry_blame_is_broken(&trial->function, source);
    }
    return errors;
}

static void pass_row(struct trial *trial, size_t index)
{
    ry_blame_note_row(&trial->function, &trial->sources[index], true);
}

static void test_a_broken_function_gives_errors_from_the_first_row(void **state)
{
    struct trial trial = {.controls = RY_CALL_RAISED};

    (void)state;
    assert_int_equal(fail_rows(&trial, 0, 1000), 1000);
    assert_int_equal(fail_rows(&trial, 1, 1), 1);
    assert_in_range(trial.calls, 4, 600);
    assert_false(ry_blame_always_hangs(&trial.function, &trial.sources[0]));
    pass_row(&trial, 0);
    assert_int_equal(fail_rows(&trial, 0, 1), 0);
}

static void test_any_control_clears_a_function_until_the_streak_is_hopeless(void **state)
{
    (void)state;
    for (enum ry_control passing = RY_CONTROL_GOLD; passing <= RY_CONTROL_NEUTRAL; passing++) {
        struct trial trial = {.controls = RY_CALL_CRASHED, .passing = passing};

        assert_int_equal(fail_rows(&trial, 0, RY_HOPELESS_STREAK - 1), 0);
        assert_int_equal(trial.calls, passing - RY_CONTROL_REPLAY);
        assert_int_equal(fail_rows(&trial, 0, 5), 5);
    }
}

static void test_a_first_row_with_a_bad_gold_does_not_condemn_the_second(void **state)
{
    struct trial trial = {.controls = RY_CALL_RAISED};

    (void)state;
    assert_int_equal(fail_rows(&trial, 0, 1), 1);
    trial.passing = RY_CONTROL_GOLD;
    assert_int_equal(fail_rows(&trial, 0, 10), 0);
}

static void test_a_policy_cannot_make_errors_of_a_working_function(void **state)
{
    struct trial trial = {.controls = RY_CALL_RAISED, .passing = RY_CONTROL_REPLAY};

    (void)state;
    pass_row(&trial, 0);
    assert_int_equal(fail_rows(&trial, 0, 800), 0);
    assert_int_equal(trial.calls, 800 / RY_DOUBTFUL_STREAK);
    trial.passing = RY_CONTROL_DRESSED;
    assert_int_equal(fail_rows(&trial, 1, 800), 0);
}

static void test_a_function_that_stops_working_is_broken_until_it_recovers(void **state)
{
    struct trial trial = {.controls = RY_CALL_RAISED};

    (void)state;
    pass_row(&trial, 0);
    assert_int_equal(fail_rows(&trial, 0, RY_DOUBTFUL_STREAK - 1), 0);
    assert_int_equal(trial.calls, 0);
    assert_int_equal(fail_rows(&trial, 0, 20), 20);
    trial.passing = RY_CONTROL_REPLAY;
    assert_in_range(fail_rows(&trial, 0, 100), 0, RY_DOUBTFUL_STREAK - 1);
}

static void test_one_source_may_be_broken_alone(void **state)
{
    struct trial trial = {.controls = RY_CALL_RAISED};

    (void)state;
    for (unsigned row = 1; row < 100; row++) {
        pass_row(&trial, 0);
        assert_int_equal(fail_rows(&trial, 0, 1), 0);
        assert_int_equal(fail_rows(&trial, 1, 1), row >= RY_DOUBTFUL_STREAK);
    }
}

static void test_a_hanging_function_costs_two_controls(void **state)
{
    struct trial trial = {.controls = RY_CALL_HUNG};

    (void)state;
    assert_int_equal(fail_rows(&trial, 0, RY_DOUBTFUL_STREAK), RY_DOUBTFUL_STREAK);
    assert_int_equal(trial.calls, 2);
    assert_true(ry_blame_always_hangs(&trial.function, &trial.sources[0]));
    assert_false(ry_blame_always_hangs(&trial.function, &trial.sources[1]));
}

static void test_a_control_that_was_not_made_proves_nothing(void **state)
{
    struct trial trial = {.controls = RY_CALL_NOT_MADE};

    (void)state;
    assert_int_equal(fail_rows(&trial, 0, 3), 0);
    trial.controls = RY_CALL_RAISED;
    assert_int_equal(fail_rows(&trial, 0, 1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_broken_function_gives_errors_from_the_first_row),
        cmocka_unit_test(test_any_control_clears_a_function_until_the_streak_is_hopeless),
        cmocka_unit_test(test_a_first_row_with_a_bad_gold_does_not_condemn_the_second),
        cmocka_unit_test(test_a_policy_cannot_make_errors_of_a_working_function),
        cmocka_unit_test(test_a_function_that_stops_working_is_broken_until_it_recovers),
        cmocka_unit_test(test_one_source_may_be_broken_alone),
        cmocka_unit_test(test_a_hanging_function_costs_two_controls),
        cmocka_unit_test(test_a_control_that_was_not_made_proves_nothing),
    };

    return cmocka_run_group_tests_name("blame", tests, NULL, NULL);
}
