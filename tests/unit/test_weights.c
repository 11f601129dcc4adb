/* Targets and their history, and weight sync against a model of an engine under faults. */
#include "rollout-manager/inference/dialects/overflow.h"
#include "rollout-manager/inference/weights/orders.h"
#include "rollout-manager/inference/weights/sync.h"
#include "rollout-manager/inference/weights/targets_json.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 10000, EVENTS = 120, GARBAGE = -1 };

static struct ry_target *join(struct ry_targets *targets, const char *url, size_t dialect)
{
    struct ry_target *target = ry_targets_add(targets, url, "", &(struct ry_error){0});

    target->facts.is_present = true;
    target->facts.dialect = ry_dialects[dialect];
    return target;
}

/* The clock stands still. `url` is NULL for every engine. */
static void state_version(struct ry_targets *targets, const char *url, int64_t version)
{
    json_t *urls = json_pack("[s]", url);
    struct ry_engine_order order = {RY_RESUME, {urls, NULL, "job"}, .version = version};

    assert_int_equal(ry_targets_apply(targets, &order, 1, &(struct ry_error){0}), RY_OK);
    json_decref(urls);
}

static struct ry_weight_history history_since(const struct ry_targets *targets, uint64_t since)
{
    return ry_targets_history(targets, (struct ry_engine_scope){0}, since);
}

static void test_only_going_back_is_a_rollback(void **state)
{
    struct ry_targets *targets = ry_targets_new();
    struct ry_target *first = join(targets, "a", 0);

    (void)state;
    assert_false(history_since(targets, 0).is_stated);
    state_version(targets, "a", 5);
    join(targets, "b", 0);
    state_version(targets, "b", 4);
    first->facts.is_present = false;
    struct ry_weight_history history = history_since(targets, 0);

    assert_true(history.is_stated && history.version == 5 && history.lowest == INT64_MAX);
    assert_string_equal(history.job, "job");
    state_version(targets, NULL, 2);
    state_version(targets, NULL, 9);
    history = history_since(targets, history.stamp);
    assert_true(history.version == 9 && history.lowest == 2);
    assert_true(history_since(targets, history.stamp).lowest == INT64_MAX);
    ry_targets_free(targets);
}

static void test_a_full_list_of_rollbacks_errs_low_and_is_saved(void **state)
{
    struct ry_targets *targets = ry_targets_new(), *restored = ry_targets_new();
    uint64_t stamps[3 * RY_MOST_ROLLBACKS];

    (void)state;
    for (size_t i = 0; i < RY_COUNT(stamps); i++) {
        state_version(targets, NULL, (int64_t)i + 1);
        stamps[i] = targets->stamp;
        state_version(targets, NULL, (int64_t)i);
    }
    json_t *saved = ry_targets_json(targets);

    assert_true(ry_targets_read(restored, saved, &(struct ry_error){0}));
    assert_int_equal(restored->stamp, targets->stamp);
    for (size_t i = 0; i < RY_COUNT(stamps); i++)
        assert_int_equal(history_since(restored, stamps[i]).lowest,
                         i > RY_COUNT(stamps) - RY_MOST_ROLLBACKS ? i : 0);
    json_decref(saved);
    ry_targets_free(targets);
    ry_targets_free(restored);
}

struct engine {
    long weights;
    long adapter;
    char path[RY_LONGEST_WEIGHTS_PATH + 1];
    char mark[RY_LONGEST_WEIGHT_MARK + 1];
    char adapter_name[RY_LONGEST_WEIGHT_MARK + 1];
    bool is_paused;
    bool is_asleep;
    bool has_stale_cache;
};

struct world {
    struct ry_targets *targets;
    struct ry_target *own;
    struct ry_engine_facts saved;
    struct ry_sync sync;
    struct engine engine;
    uint64_t seed;
};

static const struct engine FRESH = {.path = "0", .mark = "default"};

static void take_step(struct world *world)
{
    struct engine *engine = &world->engine;
    enum ry_sync_step step = ry_sync_step(&world->sync);
    const char *name = ry_sync_name(&world->sync, &world->own->facts);
    const char *path = ry_sync_path(&world->sync);

    if (step == RY_STEP_SLEEP && ry_weight_routes_of(&world->own->facts)->sleep_drops_weights)
        engine->weights = GARBAGE;
    if (step == RY_STEP_MARK)
        snprintf(engine->mark, sizeof engine->mark, "%s", name);
    if (step == RY_STEP_LOAD) {
        snprintf(engine->path, sizeof engine->path, "%s", path);
        engine->weights = strtol(path, NULL, 10);
    }
    if (step == RY_STEP_LOAD_ADAPTER) {
        snprintf(engine->adapter_name, sizeof engine->adapter_name, "%s", name);
        engine->adapter = strtol(path, NULL, 10);
    }
    if (step == RY_STEP_UNLOAD_ADAPTER && strcmp(name, engine->adapter_name) == 0)
        *engine->adapter_name = '\0';
    engine->is_asleep = step == RY_STEP_SLEEP || (engine->is_asleep && step != RY_STEP_WAKE);
    engine->is_paused = step == RY_STEP_PAUSE || (engine->is_paused && step != RY_STEP_CONTINUE);
    engine->has_stale_cache =
        step == RY_STEP_LOAD || (engine->has_stale_cache && step != RY_STEP_FLUSH);
}

/* A step that fails may have been taken all the same. */
static void work(struct world *world, bool may_fail)
{
    struct ry_sync_result result = {RY_STEP_DONE, "a fault", world->engine.mark, world->engine.path,
                                    ""};

    if (!world->sync.steps) {
        ry_sync_begin(&world->sync, world->own, world->own, ++world->seed);
        return;
    }
    if (may_fail && !random_below(&world->seed, 12))
        result = (struct ry_sync_result){random_below(&world->seed, 2) ? RY_STEP_FAILED
                                                                       : RY_STEP_UNREACHABLE,
                                         "a fault", "", "", ""};
    if (result.outcome == RY_STEP_DONE || random_below(&world->seed, 2))
        take_step(world);
    ry_sync_advance(&world->sync, &world->own->facts, &result);
}

static void give_order(struct world *world, enum ry_order_kind kind)
{
    size_t version = 1 + random_below(&world->seed, 4);
    char path[32];
    struct ry_engine_order order = {kind, .version = kind == RY_LOAD ? (int64_t)version : -1,
                                    .path = path, .is_adapter = !random_below(&world->seed, 3)};

    snprintf(path, sizeof path, "%zu", version + 10 * random_below(&world->seed, 2));
    bool has_newer_base =
        kind == RY_LOAD && order.is_adapter && order.version < world->own->weights.base_version;

    assert_int_equal(ry_targets_apply(world->targets, &order, 1, &(struct ry_error){0}),
                     has_newer_base ? RY_FAILED_PRECONDITION : RY_OK);
    world->saved = world->own->facts;
}

/* Replies count only while the engine reports its mark. */
static void check_weights(const struct world *world)
{
    const struct ry_weights *weights = &world->sync.target.weights;
    const struct engine *engine = &world->engine;

    if (world->sync.state != RY_WEIGHTS_READY || strcmp(engine->mark, world->own->facts.mark) != 0)
        return;
    assert_int_equal(engine->weights, strtol(weights->path, NULL, 10));
    assert_false(engine->is_asleep || engine->is_paused);
    if (!*weights->adapter) {
        assert_false(engine->has_stale_cache);
        return;
    }
    assert_int_equal(engine->adapter, strtol(weights->adapter, NULL, 10));
    assert_string_equal(engine->adapter_name, world->own->facts.adapter);
}

static void happen(struct world *world)
{
    static const enum ry_order_kind orders[] = {RY_LOAD, RY_LOAD, RY_SLEEP, RY_WAKE};
    size_t event = random_below(&world->seed, 50);

    if (event < RY_COUNT(orders)) {
        give_order(world, orders[event]);
    } else if (event == 4) {
        world->engine = FRESH;
    } else if (event == 5) {
        world->own->facts = world->saved;
        ry_targets_doubt_facts(world->targets);
        world->sync = (struct ry_sync){0};
    } else if (event < 10) {
        world->saved = world->own->facts;
    } else {
        work(world, true);
    }
}

static void test_a_ready_engine_has_its_weights_whatever_fails(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world world = {ry_targets_new(), .engine = FRESH, .seed = seed << 32};
        struct ry_engine_order last = {RY_LOAD, .version = 9, .path = "9"};

        world.own = join(world.targets, "a", seed % 2);
        give_order(&world, RY_LOAD);
        for (size_t i = 0; i < EVENTS; i++) {
            happen(&world);
            check_weights(&world);
        }
        assert_int_equal(ry_targets_apply(world.targets, &last, 1, &(struct ry_error){0}), RY_OK);
        for (size_t i = 0; i < (size_t)4 * RY_SYNC_STEPS; i++)
            work(&world, false);
        assert_true(world.sync.state == RY_WEIGHTS_READY && world.engine.weights == 9);
        check_weights(&world);
        ry_targets_free(world.targets);
    }
}

static void test_a_refusal_tells_the_room(void **state)
{
    static const struct {
        const char *message;
        size_t room;
    } rows[] = {
        {"maximum context length is 448 tokens on this server. You requested a total of 511 "
         "tokens: "
         "33 tokens from the input messages and 478 tokens for the completion",
         415},
        {"maximum context length is 512 tokens and your request has 33 input tokens", 479},
        {"maximum context length is 512 tokens (600 in the messages, 9 in the completion)", 0},
        {"maximum context length is 512 tokens. Your prompt contains at least 13 input tokens", 0},
        {"maximum context length is 99999999999999999999 tokens, and 1 input tokens", 0},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        assert_int_equal(ry_room_after_overflow(ry_str_of(rows[i].message)), rows[i].room);
}

static void test_a_request_may_have_no_seed(void **state)
{
    static const struct ry_request_parts parts;

    (void)state;
    for (size_t i = 0; ry_dialects[i]; i++) {
        for (int64_t seed = -1; seed <= 0; seed++) {
            struct ry_engine_request request = {&parts, "", .seed = seed};
            struct ry_buffer body = {0};

            ry_dialects[i]->write_generation(&body, &request);
            assert_int_equal(ry_str_find(ry_buffer_text(&body), 0, "seed") == RY_NOT_FOUND,
                             seed < 0);
            ry_buffer_free(&body);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_going_back_is_a_rollback),
        cmocka_unit_test(test_a_full_list_of_rollbacks_errs_low_and_is_saved),
        cmocka_unit_test(test_a_ready_engine_has_its_weights_whatever_fails),
        cmocka_unit_test(test_a_refusal_tells_the_room),
        cmocka_unit_test(test_a_request_may_have_no_seed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
