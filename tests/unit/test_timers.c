/* The scheduler, placement and a service's membership together: who holds which GPU after a fault,
 * and who is told what when. */
#include "common/rpc/message.h"
#include "common/service/gpus.h"
#include "common/service/membership.h"
#include "placement/ledger.h"
#include "scheduler/timers.h"
#include "scheduler/views.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

/* One node with two CPUs and two GPUs. */
struct rig {
    struct ry_arena arena;
    struct ry_registry registry;
    struct ry_overrides snapshot;
    struct ry_timers timers;
    struct ry_ledger ledger;
    struct ry_error error;
    double now;
};

struct beat {
    const char *id;
    enum ry_kind kind;
    double gpus;
    const char *held; /* NULL for none. */
};

static const struct beat placement = {"p", RY_PLACEMENT, 0, NULL};

static int set_up(void **state)
{
    static const struct ry_log quiet = {"test", RY_LEVEL_COUNT, false};
    struct rig *rig = *state = calloc(1, sizeof *rig);

    if (!rig)
        return 1;
    rig->registry.log = &quiet;
    ry_timers_init(&rig->timers, 1, true, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    ry_registry_free(&rig->registry);
    ry_ledger_free(&rig->ledger);
    ry_arena_free(&rig->arena);
    free(rig);
    return 0;
}

static enum ry_code try_beat(struct rig *rig, struct beat beat)
{
    Ry__Report report = RY__REPORT__INIT;
    Ry__Node node = RY__NODE__INIT;
    Ry__Usage usage = RY__USAGE__INIT;
    Ry__GpuShare share = RY__GPU_SHARE__INIT;
    Ry__GpuShare *held = &share;
    Ry__Ask ask = ry_resource_request_message(ry_resource_request_nothing());
    const struct ry_entry *entry = NULL;

    node.name = ry_message_text("n");
    node.cpus = 2;
    node.memory_bytes = 1 << 30;
    ry_node_add_gpu(&node, "0", "", 0, &rig->arena);
    ry_node_add_gpu(&node, "1", "", 0, &rig->arena);
    share.id = ry_message_text(beat.held);
    share.share = 1;
    ask.gpus = beat.gpus;
    report.id = report.address = ry_message_text(beat.id);
    report.kind = ry_message_text(ry_kind_name(beat.kind));
    report.version = ry_message_text("1");
    report.node = &node;
    report.usage = &usage;
    report.ask = &ask;
    report.held = &held;
    report.n_held = beat.held != NULL;
    return ry_registry_report(&rig->registry, &report, rig->now, &entry, &rig->error);
}

static const struct ry_entry *send_beat(struct rig *rig, struct beat beat)
{
    assert_int_equal(try_beat(rig, beat), RY_OK);
    return ry_member_index_find(&rig->registry, beat.id);
}

static Ry__GpuClaims *take_claims(struct rig *rig)
{
    const char *address = NULL;

    send_beat(rig, placement);
    Ry__GpuClaims *claims = ry_timers_take_claims(&rig->timers, &rig->registry, rig->now, &address,
                                                  &rig->arena, &rig->error);

    assert_non_null(claims);
    claims->sent_at = rig->now += 0.001;
    return claims;
}

static enum ry_code send_claims(struct rig *rig, const Ry__GpuClaims *claims, Ry__GpuGrants *grants)
{
    return ry_ledger_grant(&rig->ledger, claims, grants, &rig->arena, &rig->error);
}

static void consult_placement(struct rig *rig)
{
    const Ry__GpuClaims *claims = take_claims(rig);
    Ry__GpuGrants grants;

    assert_int_equal(send_claims(rig, claims, &grants), RY_OK);
    ry_registry_grant(&rig->registry, claims, &grants);
}

static const char *device_of(const struct ry_entry *entry)
{
    return entry->grant && entry->grant->n_devices ? entry->grant->devices[0]->id : "none";
}

/* Tries to reserve both GPUs. */
static enum ry_code try_to_reserve(struct rig *rig)
{
    Ry__ReservationRequest request = RY__RESERVATION_REQUEST__INIT;
    Ry__PlanRequest plan = RY__PLAN_REQUEST__INIT;
    Ry__Reservation draft;

    plan.has_gpus_per_node = plan.has_batch_size = plan.has_repeat_times = true;
    plan.gpus_per_node = plan.batch_size = plan.repeat_times = 2;
    request.name = ry_message_text("run");
    request.plan = &plan;
    return ry_ledger_draft(&rig->ledger, &request, rig->now, &draft, &rig->arena, &rig->error);
}

static void lose_everyone(struct rig *rig)
{
    rig->now += 4;
    ry_registry_tick(&rig->registry, rig->now);
}

static void test_a_restarted_scheduler_leaves_each_gpu_with_one_holder(void **state)
{
    const struct ry_entry *first = send_beat(*state, (struct beat){"b", RY_VERIFIER, 1, "1"});
    const struct ry_entry *second = send_beat(*state, (struct beat){"a", RY_VERIFIER, 1, "1"});

    assert_string_equal(device_of(first), "1");
    assert_string_equal(device_of(second), "none");
    consult_placement(*state);
    assert_string_equal(device_of(first), "1");
    assert_string_equal(device_of(second), "0");
}

static void test_a_restarted_scheduler_refuses_no_holder_before_it_has_heard_from_all(void **state)
{
    struct rig *rig = *state;
    struct beat too_large = {"a", RY_VERIFIER, 3, "0"};
    struct ry_membership membership = {.is_admitted = true};

    assert_int_equal(
        ry_membership_take(&membership, NULL, try_beat(rig, too_large), 1, &rig->error),
        RY_BEAT_UNANSWERED);
    assert_string_equal(rig->registry.last_refusal.id, "");
    ry_timers_tick(&rig->timers, &rig->registry, 1);
    ry_timers_tick(&rig->timers, &rig->registry, 2);
    assert_int_equal(
        ry_membership_take(&membership, NULL, try_beat(rig, too_large), 2, &rig->error),
        RY_BEAT_REFUSED);
}

static void test_one_that_was_lost_does_not_take_its_gpu_from_the_new_holder(void **state)
{
    send_beat(*state, (struct beat){"a", RY_VERIFIER, 1, "0"});
    consult_placement(*state);
    lose_everyone(*state);
    const struct ry_entry *heir = send_beat(*state, (struct beat){"b", RY_MANAGER, 1, NULL});

    consult_placement(*state);
    assert_string_equal(device_of(heir), "0");
    const struct ry_entry *back = send_beat(*state, (struct beat){"a", RY_VERIFIER, 1, "0"});

    assert_string_equal(device_of(back), "none");
    consult_placement(*state);
    assert_string_equal(device_of(heir), "0");
    assert_string_equal(device_of(back), "1");
}

static void test_one_that_was_lost_gets_its_gpu_back_once_placement_agrees(void **state)
{
    send_beat(*state, (struct beat){"a", RY_VERIFIER, 1, "1"});
    consult_placement(*state);
    lose_everyone(*state);
    const struct ry_entry *back = send_beat(*state, (struct beat){"a", RY_VERIFIER, 1, "1"});

    assert_string_equal(device_of(back), "none"); /* A reservation may have it. */
    consult_placement(*state);
    assert_string_equal(device_of(back), "1");
}

static void test_a_refused_quota_costs_no_gpu(void **state)
{
    struct rig *rig = *state;
    const struct ry_entry *entry = send_beat(rig, (struct beat){"a", RY_VERIFIER, 1, "1"});
    struct ry_resource_request too_much = {
        {[RY_CPUS] = 3, [RY_GPUS] = 0, [RY_MEMORY] = RY_UNSTATED}};

    assert_int_equal(ry_registry_override(&rig->registry, "a", too_much, &rig->error),
                     RY_FAILED_PRECONDITION);
    ry_registry_restore(&rig->registry, &rig->snapshot);
    assert_string_equal(device_of(entry), "1");
}

static void test_placement_refuses_overtaken_claims_but_follows_a_clock_set_back(void **state)
{
    struct rig *rig = *state;
    Ry__GpuGrants grants;

    assert_int_equal(try_to_reserve(rig), RY_UNAVAILABLE);
    rig->now = 1000;
    Ry__GpuClaims *early = take_claims(rig);

    rig->now++;
    send_beat(rig, (struct beat){"a", RY_VERIFIER, 1, NULL});
    consult_placement(rig);
    assert_int_equal(send_claims(rig, early, &grants), RY_UNAVAILABLE);
    assert_int_equal(try_to_reserve(rig), RY_FAILED_PRECONDITION);
    early->sent_at = 100;
    assert_int_equal(send_claims(rig, early, &grants), RY_OK);
    assert_int_equal(try_to_reserve(rig), RY_OK);
}

static void test_placement_answers_the_same_claims_once(void **state)
{
    struct rig *rig = *state;
    Ry__GpuGrants grants;

    rig->now = 1000;
    const Ry__GpuClaims *claims = take_claims(rig);

    assert_int_equal(send_claims(rig, claims, &grants), RY_OK);
    assert_int_equal(send_claims(rig, claims, &grants), RY_UNAVAILABLE);
}

static void test_a_gpu_is_not_reserved_until_its_holder_is_known_to_have_left_it(void **state)
{
    struct rig *rig = *state;
    Ry__GpuGrants unheard;

    send_beat(rig, (struct beat){"a", RY_VERIFIER, 1, "1"});
    Ry__GpuClaims *claims = take_claims(rig);

    claims->claims[0]->gpus = 0;
    assert_int_equal(send_claims(rig, claims, &unheard), RY_OK);
    assert_int_equal(unheard.grants[0]->n_devices, 0);
    assert_int_equal(try_to_reserve(rig), RY_FAILED_PRECONDITION);
    claims->claims[0]->n_held = 0;
    claims->sent_at++;
    assert_int_equal(send_claims(rig, claims, &unheard), RY_OK);
    assert_int_equal(try_to_reserve(rig), RY_OK);
}

static void test_a_scheduler_that_stood_still_loses_nobody_and_gathers_anew(void **state)
{
    struct rig *rig = *state;
    const struct ry_entry *entry = send_beat(rig, (struct beat){"a", RY_VERIFIER, 0, NULL});

    ry_timers_tick(&rig->timers, &rig->registry, 10);
    assert_false(entry->is_lost);
    assert_false(ry_timers_owes_claims(&rig->timers, &rig->registry, 11));
    assert_true(ry_timers_owes_claims(&rig->timers, &rig->registry, 12));
    for (int second = 11; second <= 14; second++)
        ry_timers_tick(&rig->timers, &rig->registry, second);
    assert_true(entry->is_lost);
}

static void test_a_large_cluster_is_told_only_what_may_concern_all(void **state)
{
    struct rig *rig = *state;
    struct ry_membership membership = {.epoch = 1};

    for (int count = 1; count <= 100; count++, rig->now += 0.01) {
        send_beat(rig,
                  (struct beat){ry_arena_format(&rig->arena, "v%d", count), RY_VERIFIER, 0, NULL});
        assert_int_equal(ry_timers_take_notice(&rig->timers, &rig->registry, rig->now) != NULL,
                         count <= RY_FEW_SERVICES);
    }
    membership.version = rig->registry.version;
    assert_false(ry_membership_is_behind(&membership, &rig->timers.notice));
    send_beat(rig, (struct beat){"m1", RY_MANAGER, 0, NULL});
    assert_non_null(ry_timers_take_notice(&rig->timers, &rig->registry, rig->now));
    assert_true(ry_membership_is_behind(&membership, &rig->timers.notice));
    send_beat(rig, (struct beat){"m2", RY_MANAGER, 0, NULL});
    assert_null(ry_timers_take_notice(&rig->timers, &rig->registry, rig->now + 0.1));
    assert_non_null(ry_timers_take_notice(&rig->timers, &rig->registry, rig->now + 0.3));
}

static double pause_after_beat(struct rig *rig, struct ry_membership *membership, struct beat beat)
{
    Ry__Assignment assignment;

    ry_view_assignment(&rig->registry, send_beat(rig, beat), &assignment, &rig->arena);
    ry_membership_take(membership, &assignment, RY_OK, rig->now, &rig->error);
    return ry_membership_pause(membership);
}

static void test_verifiers_of_a_large_cluster_beat_slowly_while_all_is_well(void **state)
{
    struct rig *rig = *state;
    struct ry_membership membership = {0};

    for (int count = 1; count <= RY_FEW_SERVICES + 1; count++) {
        struct beat beat = {ry_arena_format(&rig->arena, "v%d", count), RY_VERIFIER, 0, NULL};

        assert_true(pause_after_beat(rig, &membership, beat) ==
                    (count > RY_FEW_SERVICES ? 1 : 0.5));
    }
    ry_membership_take(&membership, NULL, RY_DEADLINE_EXCEEDED, rig->now, &rig->error);
    assert_true(ry_membership_pause(&membership) == 0.5);
    assert_true(pause_after_beat(rig, &membership, (struct beat){"m", RY_MANAGER, 0, NULL}) == 0.5);
    assert_true(pause_after_beat(rig, &membership, (struct beat){"g", RY_VERIFIER, 1, NULL}) ==
                0.5);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(test_a_restarted_scheduler_leaves_each_gpu_with_one_holder),
        RIGGED(test_a_restarted_scheduler_refuses_no_holder_before_it_has_heard_from_all),
        RIGGED(test_one_that_was_lost_does_not_take_its_gpu_from_the_new_holder),
        RIGGED(test_one_that_was_lost_gets_its_gpu_back_once_placement_agrees),
        RIGGED(test_a_refused_quota_costs_no_gpu),
        RIGGED(test_placement_refuses_overtaken_claims_but_follows_a_clock_set_back),
        RIGGED(test_placement_answers_the_same_claims_once),
        RIGGED(test_a_gpu_is_not_reserved_until_its_holder_is_known_to_have_left_it),
        RIGGED(test_a_scheduler_that_stood_still_loses_nobody_and_gathers_anew),
        RIGGED(test_a_large_cluster_is_told_only_what_may_concern_all),
        RIGGED(test_verifiers_of_a_large_cluster_beat_slowly_while_all_is_well),
    };

    return cmocka_run_group_tests_name("cadence", tests, NULL, NULL);
}
