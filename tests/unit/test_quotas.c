/* The scheduler's decisions and the governor's, on a simulated clock. */
#include "common/os/governor.h"
#include "scheduler/fairness.h"
#include "scheduler/registry.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 0.005)

static const struct ry_log quiet = {"test", RY_LEVEL_COUNT, false};

struct beat {
    unsigned number; /* Its id is "s" and this. */
    enum ry_kind kind;
    unsigned node;
    double node_cpus;
    double asked_cpus; /* 0 for automatic. */
    double used_cpus;
    uint64_t backlog;
    double own_limit;
    const char *address; /* NULL for none. */
};

static int new_registry(void **state)
{
    struct ry_registry *registry = *state = calloc(1, sizeof *registry);

    if (registry)
        registry->log = &quiet;
    return !registry;
}

static int free_registry(void **state)
{
    ry_registry_free(*state);
    free(*state);
    return 0;
}

/* NULL if it is refused. */
static const struct ry_entry *send_beat(struct ry_registry *registry, struct beat beat, double now)
{
    Ry__Report report = RY__REPORT__INIT;
    Ry__Node node = RY__NODE__INIT;
    Ry__Usage usage = RY__USAGE__INIT;
    Ry__Ask ask = ry_resource_request_message(ry_resource_request_nothing());
    const struct ry_entry *entry = NULL;
    struct ry_error error;
    char names[2][16];

    snprintf(report.id = names[0], sizeof names[0], "s%u", beat.number);
    snprintf(node.name = names[1], sizeof names[1], "n%u", beat.node);
    node.cpus = beat.node_cpus;
    node.memory_bytes = 1 << 30;
    usage.cpus = beat.used_cpus;
    usage.backlog = beat.backlog;
    ask.cpus = beat.asked_cpus > 0 ? beat.asked_cpus : RY_AUTOMATIC;
    report.kind = (char *)ry_kind_name(beat.kind);
    report.version = (char *)"1";
    report.own_cpu_limit = beat.own_limit;
    report.address = (char *)(beat.address ? beat.address : "");
    report.node = &node;
    report.usage = &usage;
    report.ask = &ask;
    ry_registry_report(registry, &report, now, &entry, &error);
    return entry;
}

static void test_shares_are_max_min_fair(void **state)
{
    uint64_t seed = 0;

    (void)state;
    for (int round = 0; round < 3000; round++) {
        struct ry_claim claims[8];
        size_t count = 1 + random_below(&seed, RY_COUNT(claims));
        double capacity = (double)random_below(&seed, 100) / 8;
        double given = 0;
        double usable = 0;

        for (size_t i = 0; i < count; i++)
            claims[i] = (struct ry_claim){1 + (double)random_below(&seed, 8),
                                          (double)random_below(&seed, 30) / 7,
                                          (double)random_below(&seed, 30) / 3, -1};
        ry_share_fairly(capacity, claims, count);
        for (const struct ry_claim *a = claims; a < claims + count; a++) {
            given += a->share;
            usable += a->limit;
            assert_true(a->share >= 0 && a->share <= a->limit);
            for (const struct ry_claim *b = claims; b < claims + count; b++)
                if (a->share < fmin(a->demand, a->limit) - 1e-9)
                    assert_true(b->share / b->weight <= a->share / a->weight + 1e-9 &&
                                b->share <= b->demand + 1e-9);
        }
        assert_true(fabs(given - fmin(capacity, usable)) < 1e-9);
    }
}

static void test_a_busy_manager_is_given_the_node_and_gives_it_back(void **state)
{
    struct beat manager = {1, RY_MANAGER, .node_cpus = 16, .used_cpus = 9, .backlog = 100};
    struct beat verifier = {2, RY_VERIFIER, .node_cpus = 16};
    const struct ry_entry *first = send_beat(*state, manager, 0);
    const struct ry_entry *second = send_beat(*state, verifier, 0);

    assert_true(first->share[RY_CPUS] > 15);
    assert_near(second->cpu_limit, 7); /* It may borrow all that the manager is not using. */
    manager.used_cpus = 0.1;
    manager.backlog = 0;
    verifier.used_cpus = 7;
    verifier.backlog = 100;
    for (int beat = 1; beat <= 30; beat++) {
        send_beat(*state, manager, beat / 2.0);
        send_beat(*state, verifier, beat / 2.0);
        ry_registry_tick(*state, beat / 2.0);
    }
    assert_true(second->share[RY_CPUS] > 14);
}

static void test_jitter_moves_no_share(void **state)
{
    struct ry_registry *registry = *state;
    uint64_t settled = 0;
    uint64_t seed = 0;

    for (int beat = 0; beat < 200; beat++) {
        for (unsigned i = 0; i < 3; i++)
            send_beat(registry,
                      (struct beat){i, RY_VERIFIER, .node_cpus = 8,
                                    .used_cpus = 1 + (double)random_below(&seed, 10) / 100},
                      beat / 2.0);
        ry_registry_tick(registry, beat / 2.0);
        settled = beat == 4 ? registry->version : settled;
    }
    assert_int_equal(registry->version, settled);
}

static void test_a_cgroup_limit_caps_only_its_own_service(void **state)
{
    const struct ry_entry *boxed =
        send_beat(*state, (struct beat){1, RY_VERIFIER, .node_cpus = 8, .own_limit = 1}, 0);
    const struct ry_entry *loose =
        send_beat(*state, (struct beat){2, RY_VERIFIER, .node_cpus = 8}, 0);

    assert_near(boxed->cpu_limit, 1);
    assert_near(loose->share[RY_CPUS], 7);
    assert_null(send_beat(
        *state, (struct beat){3, RY_VERIFIER, .node_cpus = 8, .asked_cpus = 2, .own_limit = 1}, 0));
}

static void test_the_silent_are_lost_and_then_forgotten(void **state)
{
    struct ry_registry *registry = *state;
    struct beat whole_node = {1, RY_VERIFIER, .node_cpus = 2, .asked_cpus = 2};
    struct beat successor = {2, RY_MANAGER, .node_cpus = 2, .asked_cpus = 1};
    const struct ry_entry *entry = send_beat(registry, whole_node, 0);

    ry_registry_tick(registry, 2.9);
    assert_null(send_beat(registry, successor, 2.9));
    ry_registry_tick(registry, 3.1);
    assert_true(entry->is_lost && entry->share[RY_CPUS] == 0);
    assert_non_null(send_beat(registry, successor, 3.1));
    assert_int_equal(registry->count, 2);
    send_beat(registry, successor, 61);
    ry_registry_tick(registry, 61);
    assert_int_equal(registry->count, 1);
}

static void test_a_quick_restart_stands_in_for_one_lost_service(void **state)
{
    struct ry_registry *registry = *state;

    send_beat(registry, (struct beat){1, RY_VERIFIER, .node_cpus = 2}, 0);
    send_beat(registry, (struct beat){2, RY_VERIFIER, .node_cpus = 2}, 0);
    send_beat(registry, (struct beat){3, RY_VERIFIER, .node_cpus = 2}, 1);
    ry_registry_tick(registry, 3.5);
    assert_int_equal(registry->count, 2);
    send_beat(registry, (struct beat){4, RY_VERIFIER, .node_cpus = 2}, 3.6);
    ry_registry_tick(registry, 3.7);
    assert_int_equal(registry->count, 2);
    assert_false(registry->entries[0]->is_lost || registry->entries[1]->is_lost);
}

static void check_nodes(struct ry_registry *registry)
{
    for (struct ry_node_entries node = {0}; ry_registry_next_node(registry, &node);) {
        double cpus = 0;
        double memory = 0;

        for (size_t i = 0; i < node.count; i++) {
            const struct ry_entry *entry = node.entries[i];

            cpus += entry->share[RY_CPUS];
            memory += entry->share[RY_MEMORY];
            assert_true(entry->is_lost || entry->cpu_limit > 0);
            if (!entry->is_lost && ry_is_explicit(entry->ask.of[RY_CPUS]))
                assert_true(entry->cpu_limit == entry->ask.of[RY_CPUS] &&
                            entry->share[RY_CPUS] == entry->cpu_limit);
        }
        assert_true(cpus <= ry_node_capacity(node, RY_CPUS) + 1e-9);
        assert_true(memory <= ry_node_capacity(node, RY_MEMORY));
    }
}

static void test_a_manager_may_move_to_another_address(void **state)
{
    struct ry_registry *registry = *state;
    struct beat manager = {.kind = RY_MANAGER, .node_cpus = 4, .address = "tcp://old:7020"};

    send_beat(registry, manager, 0);
    uint64_t version = registry->version;

    manager.address = "tcp://new:7020";
    assert_string_equal(send_beat(registry, manager, 0.5)->report->address, manager.address);
    assert_true(registry->version > version);
}

static void test_no_history_oversubscribes_a_node(void **state)
{
    struct ry_registry *registry = *state;
    static struct ry_overrides snapshot;
    uint64_t seed = 0;

    for (int step = 0; step < 20000; step++) {
        unsigned number = (unsigned)random_below(&seed, 30);
        struct beat beat = {number,
                            number % RY_KIND_COUNT,
                            number % 3,
                            .node_cpus = 1 + number % 3,
                            .asked_cpus = number % 5 ? 0 : number / 20.0,
                            .used_cpus = (double)random_below(&seed, 200) / 100,
                            .backlog = random_below(&seed, 2)};
        struct ry_resource_request ask = {
            {(double)random_below(&seed, 12) / 10, RY_UNSTATED, RY_UNSTATED}};
        struct ry_error error;
        char id[16];

        send_beat(registry, beat, step / 20.0);
        snprintf(id, sizeof id, "s%u", number);
        if (step % 50 == 0) {
            snapshot = registry->overrides;
            if (ry_registry_override(registry, step % 150 ? id : ry_kind_name(beat.kind),
                                     ask.of[RY_CPUS] > 0 ? ask : ry_resource_request_nothing(),
                                     &error))
                ry_registry_restore(registry, &snapshot);
        }
        if (step % 5 == 0)
            ry_registry_tick(registry, step / 20.0);
        check_nodes(registry);
    }
}

static void test_a_budget_holds_work_to_its_limit(void **state)
{
    static const double limits[] = {0.05, 0.5, 0.9};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(limits); i++) {
        struct ry_cpu_budget budget = {.limit = limits[i], .burst = 0.05, .longest_debt = 2};
        double now = 100; /* A long idle spell must not be saved up. */
        double cpu = 0;

        while (now < 120) {
            now += ry_cpu_budget_settle(&budget, now, cpu) + 0.004;
            cpu += 0.004;
        }
        assert_near(cpu / 20, limits[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shares_are_max_min_fair),
        cmocka_unit_test_setup_teardown(test_a_busy_manager_is_given_the_node_and_gives_it_back,
                                        new_registry, free_registry),
        cmocka_unit_test_setup_teardown(test_jitter_moves_no_share, new_registry, free_registry),
        cmocka_unit_test_setup_teardown(test_a_cgroup_limit_caps_only_its_own_service, new_registry,
                                        free_registry),
        cmocka_unit_test_setup_teardown(test_the_silent_are_lost_and_then_forgotten, new_registry,
                                        free_registry),
        cmocka_unit_test_setup_teardown(test_a_manager_may_move_to_another_address, new_registry,
                                        free_registry),
        cmocka_unit_test_setup_teardown(test_no_history_oversubscribes_a_node, new_registry,
                                        free_registry),
        cmocka_unit_test_setup_teardown(test_a_quick_restart_stands_in_for_one_lost_service,
                                        new_registry, free_registry),
        cmocka_unit_test(test_a_budget_holds_work_to_its_limit),
    };

    return cmocka_run_group_tests_name("quotas", tests, NULL, NULL);
}
