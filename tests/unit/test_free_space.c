/* The rule for a low disk, over days of a virtual clock. */
#include "common/service/free_space.h"
#include "tests/unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define STEP_BYTES (3482 * MIB)

enum { STEP_SECONDS = 180, STEPS_A_DAY = 86400 / STEP_SECONDS };

static enum ry_space_level note(struct ry_free_space *space, uint64_t free, uint64_t total,
                                int step)
{
    ry_free_space_note(space, free, total, 1e6 + step * STEP_SECONDS);
    return ry_free_space_level(space, RY_RESERVE_BYTES);
}

static void test_a_steady_disk(void **state)
{
    static const struct {
        uint64_t free;
        uint64_t total;
        enum ry_space_level level;
    } rows[] = {
        {20 * GIB, 2000 * GIB, RY_SPACE_AMPLE},
        {4 * GIB, 2000 * GIB, RY_SPACE_LOW},
        {900 * MIB, GIB, RY_SPACE_AMPLE},
        {2 * MIB, 16 * MIB, RY_SPACE_AMPLE},
        {MIB, 16 * MIB, RY_SPACE_LOW},
        {0, 16 * MIB, RY_SPACE_FULL},
        {0, 0, RY_SPACE_AMPLE},
    };

    (void)state;
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        assert_int_equal(note(&(struct ry_free_space){0}, rows[i].free, rows[i].total, 0),
                         rows[i].level);
}

static void test_a_job_is_told_hours_ahead_and_the_warning_ends_after_it(void **state)
{
    struct ry_free_space space = {0};
    uint64_t free = 1800 * GIB;
    int step = 0;

    (void)state;
    while (note(&space, free, 2000 * GIB, step++) == RY_SPACE_AMPLE)
        free -= STEP_BYTES;
    assert_in_range(free / STEP_BYTES * STEP_SECONDS, 160 * 60, 180 * 60);
    assert_int_equal(note(&space, free, 2000 * GIB, step + STEPS_A_DAY), RY_SPACE_AMPLE);
}

static void test_a_job_that_prunes_its_steps_raises_no_alarm(void **state)
{
    struct ry_free_space space = {0};

    (void)state;
    for (int step = 0; step < 7 * STEPS_A_DAY; step++)
        assert_int_equal(
            note(&space, 40 * GIB - (uint64_t)(step % 4) * STEP_BYTES, 500 * GIB, step),
            RY_SPACE_AMPLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_steady_disk),
        cmocka_unit_test(test_a_job_is_told_hours_ahead_and_the_warning_ends_after_it),
        cmocka_unit_test(test_a_job_that_prunes_its_steps_raises_no_alarm),
    };

    return cmocka_run_group_tests_name("free space", tests, NULL, NULL);
}
