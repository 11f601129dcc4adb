/* Plans for random clusters: what must always hold, and agreement with brute force. */
#include "common/rpc/message_json.h"
#include "placement/planning/groups.h"
#include "placement/planning/planner.h"
#include "tests/support/plan_checks.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>

enum { CLUSTERS = 10000, FEW_NODES = 4, FEW_GPUS = 10, ARRANGED = 8 };

#define PICK(seed, array) (array)[random_below(seed, RY_COUNT(array))]

static const char *const links[] = {"SYS", "NODE", "PHB", "PXB", "PIX", "NV1", "NV2", "NV12"};
static const char *const cuts[] = {"nodes", "gpus", "even"};
static const int batches[] = {1, 6, 7, 12, 24, 96, 105, 720, 5040};

static enum ry_code plan_from(struct ry_buffer *text, Ry__Plan *plan, struct ry_arena *arena,
                              struct ry_error *error)
{
    json_t *json = ry_json_parse(ry_buffer_text(text), error);
    const Ry__PlanRequest *request =
        json ? ry_message_from_json(&ry__plan_request__descriptor, json, arena, error) : NULL;

    json_decref(json);
    return request ? ry_plan(request, NULL, plan, arena, error) : RY_INVALID_ARGUMENT;
}

static void write_random_node(uint64_t *seed, struct ry_buffer *out)
{
    size_t count = random_below(seed, 10);
    size_t types = random_below(seed, 6);
    size_t first_id = random_below(seed, 3) * 4;
    char prefix[32] = "";
    uint64_t wiring = random_below(seed, 3) ? 0 : *seed;

    if (random_below(seed, 4) == 0)
        snprintf(prefix, sizeof prefix, "GPU-%zu-", (size_t)*seed);
    ry_buffer_format(out, "{%s\"gpus\": [",
                     random_below(seed, 4) ? "" : "\"address\": \"shared\", ");
    for (size_t i = 0; i < count; i++)
        ry_buffer_format(out, "%s{\"id\": \"%s%zu\", \"name\": \"type %zu\"}", i ? ", " : "",
                         prefix, (first_id + i * 7) % 11,
                         types > 1 ? 0
                         : types   ? 1
                                   : random_below(seed, 2));
    ry_buffer_format(out, "]%s", wiring ? ", \"links\": \"" : "");
    for (size_t i = 0; wiring && i < count * count; i++) {
        uint64_t pair = wiring + ry_min(i / count, i % count) * 100 + ry_max(i / count, i % count);

        ry_buffer_format(out, "%s%s", i / count == i % count ? "X" : PICK(&pair, links),
                         (i + 1) % count ? " " : "\\n");
    }
    ry_buffer_format(out, "%s}", wiring ? "\"" : "");
}

static void write_random_request(uint64_t *seed, struct ry_buffer *out)
{
    static const char *const modes[] = {"both", "both", "both", "train", "colocate", "generate"};
    static const double worker_gpus[] = {1, 1, 1, 1, 1, 2, 3, 0.5, 0.3, 0.7};
    static const int tps[] = {1, 1, 1, 2, 2, 2, 3, 4, 4, 8, 16};
    size_t nodes = 1 + random_below(seed, 6);

    ry_buffer_format(out, "{\"mode\": \"%s\", \"split\": \"%s\"", PICK(seed, modes),
                     PICK(seed, cuts));
    ry_buffer_format(out, ", \"tp\": %d, \"gpus_per_worker\": %g", PICK(seed, tps),
                     PICK(seed, worker_gpus));
    ry_buffer_format(out, ", \"batch_size\": %d, \"repeat_times\": %zu", PICK(seed, batches),
                     (size_t)2 << random_below(seed, 4));
    if (random_below(seed, 5) == 0)
        ry_buffer_format(out, ", \"engines\": %zu", 1 + random_below(seed, 6));
    if (random_below(seed, 5) == 0)
        ry_buffer_format(out, ", \"judge_gpus\": 2, \"judge_tp\": %zu", 1 + random_below(seed, 2));
    if (random_below(seed, 2)) {
        ry_buffer_format(out, ", \"nodes\": %zu, \"gpus_per_node\": %zu}", nodes,
                         1 + random_below(seed, 12));
        return;
    }
    if (random_below(seed, 6) == 0)
        ry_buffer_format(out, ", \"gpus_per_node\": %zu", 2 + random_below(seed, 4));
    ry_buffer_format(out, ", \"trainer_gpu\": %s, \"inventory\": [",
                     random_below(seed, 4) ? "null" : "\"TYPE\"");
    for (size_t i = 0; i < nodes; i++) {
        ry_buffer_format(out, "%s", i ? ", " : "");
        write_random_node(seed, out);
    }
    ry_buffer_format(out, "]}");
}

static void test_every_plan_holds_together(void **state)
{
    struct ry_arena arena = {0};
    struct ry_buffer request = {0};
    uint64_t seed = 0;
    size_t refusals = 0;

    (void)state;
    for (size_t plans = 0; plans < CLUSTERS;) {
        struct ry_error error = {""};
        Ry__Plan plan;

        write_random_request(&seed, &request);
        enum ry_code code = plan_from(&request, &plan, &arena, &error);
        const char *fault = code ? NULL : plan_fault(&plan, &arena);

        if (!code && !fault && plans % 10 == 0)
            fault = emit_fault(&plan, &arena);

        if (fault || (code && (code != RY_FAILED_PRECONDITION || !*error.message)))
            fail_msg("%s: %.*s", fault ? fault : error.message,
                     RY_STR_ARG(ry_buffer_text(&request)));
        plans += !code;
        refusals += code != RY_OK;
        assert_true(refusals < CLUSTERS);
        ry_buffer_clear(&request);
        ry_arena_reset(&arena);
    }
    assert_true(refusals > CLUSTERS / 10);
    ry_buffer_free(&request);
    ry_arena_free(&arena);
}

struct small {
    size_t sizes[FEW_NODES];
    size_t nodes;
    size_t gpus;
    size_t largest;
    size_t smallest;
    enum ry_cut cut;
    enum ry_goal goal;
    size_t tp;
    size_t batch;
    double ratio; /* Or the generation rate, against a training rate of 1. */
};

struct verdict {
    size_t trainers; /* 0 for no plan. */
    size_t engines;
    double miss;
};

/* Whether the trainers, who are the bits of `set`, lie as the cut allows. Sets `taken`. */
static bool is_allowed(const struct small *small, unsigned set, size_t taken[FEW_NODES])
{
    bool is_prefix = (set & (set + 1)) == 0;
    bool is_whole = true;
    size_t most = 0;

    for (size_t node = 0; node < small->nodes; set >>= small->sizes[node++]) {
        unsigned here = set & ((1U << small->sizes[node]) - 1);

        if (here & (here + 1))
            return false;
        taken[node] = (size_t)__builtin_popcount(here);
        is_whole &= taken[node] % small->sizes[node] == 0;
        most = ry_max(most, taken[node]);
    }
    for (size_t node = 0; small->cut == RY_IN_EVERY_NODE && node < small->nodes; node++)
        if (taken[node] != ry_min(most, small->sizes[node]))
            return false;
    return small->cut == RY_IN_EVERY_NODE ||
           (is_prefix && (is_whole || small->cut == RY_AT_ANY_GPU || small->nodes == 1));
}

/* 0 if a node that is cut, or under Trinity-RFT's rule any node, would have a GPU left over. */
static size_t engines_beside(const struct small *small, const size_t taken[FEW_NODES])
{
    bool is_strict = small->cut == RY_BETWEEN_NODES && small->largest == small->smallest;
    size_t piece = ry_min(small->tp, small->largest);
    size_t pieces = 0;
    size_t free_gpus = 0;

    while (small->tp % piece)
        piece--;
    for (size_t node = 0; node < small->nodes; node++) {
        size_t left = small->sizes[node] - taken[node];
        size_t here = piece < small->tp ? left >= piece : left / piece;
        bool must_fill =
            taken[node] && (small->cut != RY_IN_EVERY_NODE || small->sizes[node] == small->largest);

        if (must_fill && here * piece != left)
            return 0;
        pieces += here;
        free_gpus += left;
    }
    size_t engines = pieces * piece / small->tp;

    return is_strict && engines * small->tp != free_gpus ? 0 : engines;
}

static struct verdict brute_force(const struct small *small)
{
    struct verdict best = {.miss = INFINITY};

    for (unsigned set = 1; set < 1U << small->gpus; set++) {
        size_t taken[FEW_NODES] = {0};
        size_t trainers = (size_t)__builtin_popcount(set);
        size_t engines = is_allowed(small, set, taken) ? engines_beside(small, taken) : 0;
        double counted = (double)(small->goal == RY_ENGINE_RATIO ? engines : engines * small->tp);
        double miss = small->goal == RY_THROUGHPUT
                          ? -fmin(counted * small->ratio, (double)trainers)
                          : fabs(counted / (double)trainers - small->ratio);

        if (engines && small->batch % trainers == 0 &&
            (miss < best.miss || (miss == best.miss && trainers < best.trainers)))
            best = (struct verdict){trainers, engines, miss};
    }
    return best;
}

static struct small random_small(uint64_t *seed, struct ry_buffer *request)
{
    struct small small = {.smallest = FEW_GPUS};
    size_t nodes = 1 + random_below(seed, FEW_NODES);
    size_t alike = random_below(seed, 2) * (1 + random_below(seed, FEW_GPUS / nodes));

    ry_buffer_format(request, "{\"inventory\": [");
    for (; small.nodes < nodes && small.gpus < FEW_GPUS; small.nodes++) {
        size_t size = alike ? alike : 1 + random_below(seed, ry_min(6, FEW_GPUS - small.gpus));

        small.gpus += small.sizes[small.nodes] = size;
        small.largest = ry_max(small.largest, size);
        small.smallest = ry_min(small.smallest, size);
        ry_buffer_format(request, "%s{\"gpus\": %zu}", small.nodes ? ", " : "", size);
    }
    small.cut = (enum ry_cut)random_below(seed, 3);
    small.goal = (enum ry_goal)random_below(seed, 3);
    small.tp = 1 + random_below(seed, 1 + random_below(seed, 6));
    small.batch = (size_t)PICK(seed, batches);
    small.ratio = (double)(1 + random_below(seed, 24)) / 8;
    ry_buffer_format(request,
                     "], \"split\": \"%s\", \"tp\": %zu, \"batch_size\": %zu, \"repeat_times\": 1, "
                     "\"ratio_by\": \"%s\", %s: %g}",
                     cuts[small.cut], small.tp, small.batch, ry_goal_names[small.goal],
                     small.goal == RY_THROUGHPUT ? "\"training_rate\": 1, \"generation_rate\""
                                                 : "\"ratio\"",
                     small.ratio);
    return small;
}

static void test_the_split_is_the_best_of_all_ways_to_pick_trainers(void **state)
{
    struct ry_arena arena = {0};
    struct ry_buffer request = {0};
    uint64_t seed = 0;
    size_t plans = 0;

    (void)state;
    for (size_t i = 0; i < CLUSTERS; i++) {
        struct small small = random_small(&seed, &request);
        struct verdict expected = brute_force(&small);
        struct ry_error error;
        Ry__Plan plan = RY__PLAN__INIT;
        enum ry_code code = plan_from(&request, &plan, &arena, &error);

        if (code != (expected.trainers ? RY_OK : RY_FAILED_PRECONDITION) ||
            plan.trainer_gpus != expected.trainers || plan.engines != expected.engines)
            fail_msg("%u and %u, not %zu and %zu: %.*s", plan.trainer_gpus, plan.engines,
                     expected.trainers, expected.engines, RY_STR_ARG(ry_buffer_text(&request)));
        plans += !code;
        ry_buffer_clear(&request);
        ry_arena_reset(&arena);
    }
    assert_true(plans > CLUSTERS / 3);
    ry_buffer_free(&request);
    ry_arena_free(&arena);
}

static size_t strength_within(Ry__Gpu *const *gpus, struct ry_groups groups)
{
    size_t total = 0;

    for (size_t a = 0; a < groups.size * groups.count; a++)
        for (size_t b = a - a % groups.size; b < a; b++)
            total += ry_link_strength(
                ry_str_of(ry_link_between(gpus[groups.first + a], gpus[groups.first + b])));
    return total;
}

/* Over every order of the GPUs from position `from`. */
static size_t strongest_order(Ry__Gpu **gpus, size_t count, size_t from, struct ry_groups groups)
{
    size_t best = from == groups.size * groups.count ? strength_within(gpus, groups) : 0;

    for (size_t i = from; from < groups.size * groups.count && i < count; i++) {
        Ry__Gpu *moved = gpus[i];

        if (from % groups.size && strcmp(moved->id, gpus[from - 1]->id) < 0)
            continue; /* The order inside a group does not matter. */
        gpus[i] = gpus[from];
        gpus[from] = moved;
        best = ry_max(best, strongest_order(gpus, count, from + 1, groups));
        gpus[from] = gpus[i];
        gpus[i] = moved;
    }
    return best;
}

static Ry__Node wired_node(size_t count, uint64_t *seed, size_t partner, struct ry_arena *arena)
{
    Ry__Node node = RY__NODE__INIT;

    for (size_t a = 0; a < count; a++) {
        ry_node_add_gpu(&node, ry_arena_format(arena, "%zu", a), "", 0, arena);
        for (size_t b = 0; b < a; b++) {
            const char *kind = seed                         ? PICK(seed, links)
                               : a % partner == b % partner ? "NV4"
                                                            : "SYS";

            ry_gpu_add_link(node.gpus[a], node.gpus[b], kind, arena);
            ry_gpu_add_link(node.gpus[b], node.gpus[a], kind, arena);
        }
    }
    return node;
}

static void test_groups_get_the_best_links_of_any_order(void **state)
{
    static struct ry_arranger arranger;
    struct ry_arena arena = {0};
    uint64_t seed = 0;

    (void)state;
    for (int i = 0; i < 500; i++) {
        size_t count = ARRANGED - random_below(&seed, 2) * random_below(&seed, 6);
        Ry__Node node = wired_node(count, &seed, 0, &arena);
        struct ry_groups groups = {.size = 2 + random_below(&seed, ry_min(count - 1, 4))};
        unsigned seen = 0;

        groups.count = 1 + random_below(&seed, count / groups.size);
        size_t best = strongest_order(node.gpus, count, 0, groups);

        groups.first = random_below(&seed, count - groups.size * groups.count + 1);
        ry_arrange(&arranger, node.gpus, count, groups);
        assert_int_equal(strength_within(node.gpus, groups), best);
        for (size_t k = 0; k < count; k++)
            seen |= 1U << (*node.gpus[k]->id - '0');
        assert_int_equal(seen, (1U << count) - 1);
        ry_arena_reset(&arena);
    }
    ry_arena_free(&arena);
}

static void test_islands_are_found_on_large_nodes(void **state)
{
    static struct ry_arranger arranger;
    struct ry_arena arena = {0};

    (void)state;
    for (size_t count = 16; count <= RY_MOST_ARRANGED; count *= 2) {
        for (size_t size = 2; size <= 8; size *= 2) {
            Ry__Node node = wired_node(count, NULL, count / size, &arena);

            ry_arrange(&arranger, node.gpus, count, (struct ry_groups){0, size, count / size});
            for (size_t first = 0; first < count; first += size)
                assert_string_equal(ry_weakest_link(node.gpus + first, size), "NV4");
        }
    }
    ry_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_plan_holds_together),
        cmocka_unit_test(test_the_split_is_the_best_of_all_ways_to_pick_trainers),
        cmocka_unit_test(test_groups_get_the_best_links_of_any_order),
        cmocka_unit_test(test_islands_are_found_on_large_nodes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
