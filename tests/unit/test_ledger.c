/* Reservations and services' grants on one ledger, over a long random history with restarts. */
#include "common/base/buffer.h"
#include "common/rpc/message_json.h"
#include "common/service/gpus.h"
#include "placement/store.h"
#include "tests/unit/unit.h"

enum { NODES = 3, GPUS = 6, SERVICES = 3, RUNS = 6 };

static Ry__GpuClaims *cluster_of(struct ry_arena *arena)
{
    Ry__GpuClaims *claims = ry_message_new(&ry__gpu_claims__descriptor, arena);

    for (size_t i = 0; i < NODES; i++) {
        Ry__Node *node =
            ry_message_add(&ry__node__descriptor, &claims->nodes, &claims->n_nodes, arena);

        node->name = ry_message_text(ry_arena_format(arena, "%zu", i));
        for (size_t k = 0; k < GPUS; k++)
            ry_node_add_gpu(node, ry_arena_format(arena, "%zu", k), "", 0, arena);
    }
    for (size_t i = 0; i < SERVICES; i++) {
        Ry__GpuClaim *claim =
            ry_message_add(&ry__gpu_claim__descriptor, &claims->claims, &claims->n_claims, arena);

        claim->node = claims->nodes[i % 2]->name;
        claim->visible = claims->nodes[i % 2]->gpus;
        claim->n_visible = GPUS;
    }
    return claims;
}

static void change_a_quota(struct ry_ledger *ledger, Ry__GpuClaims *claims, uint64_t *seed,
                           struct ry_arena *lasting)
{
    Ry__GpuGrants grants;

    claims->claims[random_below(seed, SERVICES)]->gpus = (double)random_below(seed, 5) / 2;
    assert_int_equal(ry_ledger_grant(ledger, claims, &grants, lasting, &(struct ry_error){0}),
                     RY_OK);
    for (size_t i = 0; i < SERVICES; i++) {
        claims->claims[i]->held = grants.grants[i]->devices;
        claims->claims[i]->n_held = grants.grants[i]->n_devices;
    }
}

/* What it puts has been through the stored form, as after a restart. */
static enum ry_code reserve(struct ry_ledger *ledger, const char *name, uint64_t *seed, double now,
                            struct ry_arena *arena)
{
    Ry__ReservationRequest request = RY__RESERVATION_REQUEST__INIT;
    Ry__PlanRequest wanted = RY__PLAN_REQUEST__INIT;
    struct ry_buffer file = {0};
    struct ry_error error;
    Ry__Reservation draft;

    wanted.has_nodes = wanted.has_gpus_per_node = wanted.has_batch_size = wanted.has_repeat_times =
        true;
    wanted.nodes = 1 + (int64_t)random_below(seed, 2);
    wanted.gpus_per_node = 2 + (int64_t)random_below(seed, 2);
    wanted.batch_size = 12;
    request.name = ry_message_text(name);
    request.lease = ry_message_text("40s");
    request.plan = &wanted;
    enum ry_code code = ry_ledger_draft(ledger, &request, now, &draft, arena, &error);

    if (code)
        return code;
    ry_buffer_format(&file, "{\"version\": 1, \"reservation\": ");
    ry_message_write_json(&file, &draft.base);
    ry_buffer_append_char(&file, '}');
    const Ry__Reservation *stored = ry_store_parse(ry_buffer_text(&file), arena, &error);

    assert_non_null(stored);
    ry_ledger_put(ledger, ry_message_copy(&stored->base));
    ry_buffer_free(&file);
    return RY_OK;
}

static void check_nothing_is_given_twice(const struct ry_ledger *ledger, struct ry_arena *arena)
{
    double used[NODES][GPUS] = {0};
    bool listens[NODES][64] = {0};
    Ry__Inventory inventory;

    ry_ledger_inventory(ledger, &inventory, arena);
    for (size_t i = 0; i < inventory.n_grants + inventory.n_reserved; i++) {
        const Ry__Holding *holding = i < inventory.n_grants
                                         ? inventory.grants[i]
                                         : inventory.reserved[i - inventory.n_grants];

        assert_true((used[*holding->node - '0'][*holding->gpu - '0'] += holding->share) <= 1);
    }
    for (size_t i = 0; i < ledger->count; i++) {
        const Ry__Plan *plan = ledger->reservations[i]->plan;

        assert_int_equal(plan->n_nodes, ledger->reservations[i]->request->nodes);
        for (size_t k = 0; k < plan->n_workers; k++) {
            const Ry__Worker *worker = plan->workers[k];
            bool *on_node = listens[*plan->nodes[worker->node]->name - '0'];
            uint32_t ports[] = {worker->master_port, worker->server ? worker->server->port : 0};

            for (size_t p = 0; p < (worker->server ? 2U : k == 0); p++) {
                assert_in_range(ports[p], 29500, 29563);
                assert_false(on_node[ports[p] - 29500]);
                on_node[ports[p] - 29500] = true;
            }
        }
    }
}

static void test_no_gpu_or_port_is_given_twice(void **state)
{
    static struct ry_ledger ledger;
    struct ry_arena lasting = {0};
    struct ry_arena arena = {0};
    Ry__GpuClaims *claims = cluster_of(&lasting);
    size_t outcomes[RY_UNAUTHENTICATED + 1] = {0};
    size_t expiries = 0;
    uint64_t seed = 0;

    (void)state;
    change_a_quota(&ledger, claims, &seed, &lasting);
    for (int now = 0; now < 10000; now++) {
        const char *name = ry_arena_format(&arena, "run%zu", random_below(&seed, RUNS));
        size_t event = random_below(&seed, 8);

        for (const Ry__Reservation *expired; (expired = ry_ledger_first_expired(&ledger, now));
             expiries++)
            ry_ledger_remove(&ledger, expired->name);
        if (event == 0)
            ry_ledger_remove(&ledger, name);
        else if (event <= 2)
            change_a_quota(&ledger, claims, &seed, &lasting);
        else
            outcomes[reserve(&ledger, name, &seed, now, &arena)]++;
        check_nothing_is_given_twice(&ledger, &arena);
        ry_arena_reset(&arena);
    }
    assert_true(outcomes[RY_OK] > 500 && outcomes[RY_ALREADY_EXISTS] > 500 &&
                outcomes[RY_FAILED_PRECONDITION] > 100 && expiries > 100);
    ry_ledger_free(&ledger);
    ry_arena_free(&arena);
    ry_arena_free(&lasting);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_gpu_or_port_is_given_twice)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
