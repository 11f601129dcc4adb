#include "common/os/cap_mark.h"
#include "scheduler/docker/scaling.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>

enum { ROOM = 32, CALM = 60, MOST = 8, MIB = 1024 * 1024 };

static const double TICK = 0.5;
static const double ROWS_A_SECOND = 20;

/* An engine, and verifiers that take two seconds to join or to drain. */
struct world {
    struct ry_scaler scaler;
    struct ry_scaled_verifier verifiers[2 * MOST];
    double ready_at[2 * MOST];
    size_t count;
    double now;
    double backlog;
    bool has_no_manager;
    bool never_joins;
    bool never_exits;
    unsigned made, drained, killed;
};

static void restart_scaler(struct world *world)
{
    world->scaler = (struct ry_scaler){world->scaler.settings, .drain_timeout = 30};
}

static void add(struct world *world, bool is_replica)
{
    struct ry_scaled_verifier *verifier = &world->verifiers[world->count];

    assert_true(world->count < RY_COUNT(world->verifiers));
    *verifier = (struct ry_scaled_verifier){.phase = is_replica ? RY_PHASE_JOINING : RY_PHASE_UP,
                                            .number = ++world->made,
                                            .is_replica = is_replica};
    snprintf(verifier->id, sizeof verifier->id, "%u", verifier->number);
    world->ready_at[world->count++] = world->now + 2;
}

static int set_up(void **state)
{
    static struct world world;

    world = (struct world){.scaler.settings = {1, MOST, ROOM, CALM}, .now = 1000};
    restart_scaler(&world);
    add(&world, false);
    *state = &world;
    return 0;
}

static size_t count_in(const struct world *world, enum ry_verifier_phase phase)
{
    size_t count = 0;

    for (size_t i = 0; i < world->count; i++)
        count += world->verifiers[i].phase == phase;
    return count;
}

static void retire(struct world *world, struct ry_scaling_step step)
{
    size_t i = 0;

    while (strcmp(world->verifiers[i].id, step.id) != 0)
        i++;
    assert_true(world->verifiers[i].is_replica);
    if (step.move == RY_SCALE_DRAIN) {
        /* A second SIGTERM would end it at once. */
        assert_int_equal(world->verifiers[i].phase, RY_PHASE_UP);
        assert_true(count_in(world, RY_PHASE_UP) > world->scaler.settings.least);
        ry_scaler_drained(&world->scaler, step.id, world->now);
        world->verifiers[i].phase = RY_PHASE_DRAINING;
        world->ready_at[i] = world->now + 2;
        world->drained++;
        return;
    }
    world->killed += world->verifiers[i].phase != RY_PHASE_STOPPED;
    world->verifiers[i] = world->verifiers[--world->count];
    world->ready_at[i] = world->ready_at[world->count];
}

static void tick(struct world *world)
{
    world->now += TICK;
    for (size_t i = 0; i < world->count; i++) {
        enum ry_verifier_phase *phase = &world->verifiers[i].phase;

        if (world->now >= world->ready_at[i] && *phase == RY_PHASE_JOINING && !world->never_joins)
            *phase = RY_PHASE_UP;
        if (world->now >= world->ready_at[i] && *phase == RY_PHASE_DRAINING && !world->never_exits)
            *phase = RY_PHASE_STOPPED;
    }
    struct ry_scaling_view view = {world->verifiers, world->count, world->backlog,
                                   !world->has_no_manager};
    struct ry_scaling_step step = ry_scaler_decide(&world->scaler, view, world->now);

    if (step.move == RY_SCALE_ADD) {
        for (size_t i = 0; i < step.count; i++)
            add(world, true);
        ry_scaler_added(&world->scaler, true, world->now);
        assert_true(count_in(world, RY_PHASE_UP) + step.count <= world->scaler.settings.most);
    } else if (step.move != RY_SCALE_WAIT) {
        retire(world, step);
    }
}

static void hold(struct world *world, double backlog, double seconds)
{
    world->backlog = backlog;
    for (long i = lround(seconds / TICK); i > 0; i--)
        tick(world);
}

static void test_it_grows_promptly_and_shrinks_after_a_calm(void **state)
{
    struct world *world = *state;

    hold(world, 1e6, 3);
    assert_int_equal(world->count, 2);
    hold(world, 1e6, 12);
    assert_int_equal(count_in(world, RY_PHASE_UP), MOST);
    hold(world, 0, CALM - 1);
    assert_int_equal(world->drained, 0);
    hold(world, 0, 2 * CALM);
    assert_int_equal(world->count, 1);
    assert_int_equal(world->drained, MOST - 1);
    assert_int_equal(world->killed, 0);
}

static void test_it_adds_only_what_a_lasting_backlog_needs(void **state)
{
    struct world *world = *state;

    for (int burst = 0; burst < 100; burst++) {
        hold(world, 1e6, 1.5);
        hold(world, 0, 0.5);
    }
    assert_int_equal(world->made, 1);
    hold(world, 2.5 * ROOM, 3600);
    assert_int_equal(world->made, 3);
    assert_int_equal(world->drained, 0);
}

/* Three verifiers leave no backlog, and two cannot keep up. */
static void test_a_steady_load_does_not_make_it_flap(void **state)
{
    struct world *world = *state;

    for (int i = 0; i < 4 * 3600 / TICK; i++) {
        double surplus = ROWS_A_SECOND * (2.5 - (double)count_in(world, RY_PHASE_UP));

        hold(world, fmax(0, world->backlog + surplus * TICK), TICK);
    }
    assert_in_range(world->drained, 1, 4 * 3600 / (16 * CALM) + 10);
}

static void test_it_backs_off_while_new_ones_never_come_up(void **state)
{
    struct world *world = *state;

    world->never_joins = true;
    hold(world, 1e6, 3600);
    assert_in_range(world->made, 5, 12);
    assert_in_range(world->count, 1, 2);
    assert_true(world->scaler.failures > 0);
    world->never_joins = false;
    hold(world, 1e6, 630);
    assert_int_equal(count_in(world, RY_PHASE_UP), MOST);
    assert_int_equal(world->scaler.failures, 0);
}

static void test_a_stuck_drain_is_ended_even_by_a_new_scaler(void **state)
{
    struct world *world = *state;

    world->never_exits = true;
    hold(world, 2 * ROOM, 10);
    hold(world, 0, CALM + 5);
    restart_scaler(world);
    hold(world, 0, 39);
    assert_int_equal(count_in(world, RY_PHASE_DRAINING), 1);
    hold(world, 0, 2);
    assert_int_equal(world->count, 1);
}

static void test_it_leaves_alone_what_an_operator_stopped_or_started(void **state)
{
    struct world *world = *state;

    world->scaler.settings.least = 3;
    world->has_no_manager = true;
    hold(world, 1e6, 600);
    world->has_no_manager = false;
    world->verifiers[0].phase = RY_PHASE_STOPPED;
    hold(world, 1e6, 600);
    assert_int_equal(world->made, 1);
    while (world->count < MOST + 3)
        add(world, false);
    hold(world, 0, 600);
    assert_int_equal(world->count, MOST + 3);
}

static void test_time_that_it_did_not_see_is_no_calm(void **state)
{
    struct world *world = *state;

    hold(world, 2 * ROOM, 10);
    world->now += 3600;
    hold(world, 0, CALM - 1);
    assert_int_equal(world->drained, 0);
}

static void test_it_ends_at_the_minimum_after_any_history(void **state)
{
    for (uint64_t run = 0; run < 50; run++) {
        uint64_t seed = run << 32;

        set_up(state);
        struct world *world = *state;

        world->scaler.settings.least = 1 + (unsigned)random_below(&seed, 3);
        for (int event = 0; event < 100; event++) {
            struct ry_scaled_verifier *one = &world->verifiers[random_below(&seed, world->count)];

            if (random_below(&seed, 8) == 0)
                restart_scaler(world);
            if (random_below(&seed, 8) == 0 && one->is_replica)
                one->phase = RY_PHASE_STOPPED;
            world->never_joins = random_below(&seed, 6) == 0;
            hold(world, (double)(random_below(&seed, 2) * random_below(&seed, 400)),
                 (double)random_below(&seed, 90));
        }
        world->never_joins = false;
        hold(world, 0, 3600);
        assert_int_equal(world->count, world->scaler.settings.least);
        assert_int_equal(count_in(world, RY_PHASE_UP), world->count);
    }
}

static void test_caps_follow_quotas_and_spare_an_operators_limits(void **state)
{
    struct ry_container_limits none = {0};
    struct ry_container_limits capped = {0, RY_CAP_PERIOD, ry_cpu_quota_to_set(none, 2),
                                         ry_memory_to_set(none, 500 * MIB)};
    struct ry_container_limits lifted = {0, RY_CAP_PERIOD, -1, ry_memory_cap(RY_LIFTED_MEMORY)};
    struct ry_container_limits limited[] = {{.nano_cpus = 1000000000, .memory = 512 * MIB},
                                            {.cpu_quota = 50000, .memory = 500000000}};

    (void)state;
    assert_int_equal(capped.cpu_quota, 2 * RY_CAP_PERIOD);
    assert_in_range(capped.memory, 500 * MIB, 516 * MIB);
    assert_int_equal(ry_cpu_quota_to_set(none, 0.001), 1000);
    assert_false(ry_cpu_quota_to_set(capped, 2) || ry_memory_to_set(capped, 500 * MIB));
    assert_int_equal(ry_cpu_quota_to_set(capped, RY_AUTOMATIC), -1);
    assert_int_equal(ry_memory_to_set(capped, RY_AUTOMATIC), -1);
    assert_false(ry_cpu_quota_to_set(none, RY_AUTOMATIC) || ry_memory_to_set(none, RY_AUTOMATIC));
    assert_false(ry_cpu_quota_to_set(lifted, RY_AUTOMATIC) ||
                 ry_memory_to_set(lifted, RY_AUTOMATIC));
    assert_int_equal(ry_memory_to_set(lifted, 500 * MIB), capped.memory);
    for (size_t i = 0; i < RY_COUNT(limited); i++) {
        assert_false(ry_cpu_quota_to_set(limited[i], 0.25) || ry_memory_to_set(limited[i], MIB));
        assert_false(ry_cpu_quota_to_set(limited[i], RY_AUTOMATIC) ||
                     ry_memory_to_set(limited[i], RY_AUTOMATIC));
    }
    assert_true(ry_memory_cap_is_safe(none, capped.memory, 300 * MIB));
    assert_false(ry_memory_cap_is_safe(none, capped.memory, 450 * MIB));
    assert_false(ry_memory_cap_is_safe(lifted, capped.memory, -1));
    assert_true(ry_memory_cap_is_safe(capped, 2 * capped.memory, -1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_it_grows_promptly_and_shrinks_after_a_calm, set_up),
        cmocka_unit_test_setup(test_it_adds_only_what_a_lasting_backlog_needs, set_up),
        cmocka_unit_test_setup(test_a_steady_load_does_not_make_it_flap, set_up),
        cmocka_unit_test_setup(test_it_backs_off_while_new_ones_never_come_up, set_up),
        cmocka_unit_test_setup(test_a_stuck_drain_is_ended_even_by_a_new_scaler, set_up),
        cmocka_unit_test_setup(test_it_leaves_alone_what_an_operator_stopped_or_started, set_up),
        cmocka_unit_test_setup(test_time_that_it_did_not_see_is_no_calm, set_up),
        cmocka_unit_test(test_it_ends_at_the_minimum_after_any_history),
        cmocka_unit_test(test_caps_follow_quotas_and_spare_an_operators_limits),
    };

    return cmocka_run_group_tests_name("scaling", tests, NULL, NULL);
}
