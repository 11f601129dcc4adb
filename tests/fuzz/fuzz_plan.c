/* The input as a request to plan, an inventory file, a config.json and a stored reservation. */
#include "common/rpc/message_json.h"
#include "placement/planning/planner.h"
#include "placement/store.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/plan_checks.h"

/* Larger ones are valid, but would leave no time for anything else. */
enum { MOST_NODES = 64, MOST_AUDITED = 512 };

static void plan(const Ry__PlanRequest *request, struct ry_arena *arena)
{
    struct ry_error error = {""};
    struct ry_inventory inventory = {0};
    Ry__Plan made;

    if (request->inventory)
        ry_inventory_read("", ry_str_of(request->inventory), &inventory, arena, &error);
    if (request->nodes > MOST_NODES || inventory.count > MOST_NODES ||
        !ry_request_brings_cluster(request))
        return;
    if (ry_plan(request, NULL, &made, arena, &error)) {
        require(*error.message, "a refusal has a message");
        return;
    }
    if (made.n_workers > MOST_AUDITED)
        return;
    const char *fault = plan_fault(&made, arena);

    fault = fault ? fault : emit_fault(&made, arena);
    require(!fault, fault ? fault : "");
}

static void use_stored(const Ry__Plan *stored, struct ry_arena *arena)
{
    struct ry_held taken = {{.arena = arena}};

    ry_held_add_plan(&taken, stored);
    emit_fault(stored, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str text = {(const char *)data, size};
    struct ry_arena arena = {0};
    struct ry_error error;
    json_t *json = ry_json_parse(text, &error);
    const Ry__PlanRequest *request =
        json ? ry_message_from_json(&ry__plan_request__descriptor, json, &arena, &error) : NULL;
    const Ry__PlanRequest *sent = ry_message_unpack(&ry__plan_request__descriptor, text, &arena);
    const Ry__Reservation *stored = ry_store_parse(text, &arena, &error);
    Ry__PlanRequest usual = RY__PLAN_REQUEST__INIT;

    json_decref(json);
    if (request)
        plan(request, &arena);
    if (sent)
        plan(sent, &arena);
    if (stored)
        use_stored(stored->plan, &arena);
    usual.has_batch_size = usual.has_repeat_times = usual.has_tp = true;
    usual.batch_size = 840;
    usual.tp = 2;
    usual.inventory = ry_message_text(ry_arena_format(&arena, "%.*s", RY_STR_ARG(text)));
    plan(&usual, &arena);
    usual.model = usual.inventory;
    usual.inventory = ry_message_text("[{count: 3, gpus: 8, gpu_memory: 80G}]");
    usual.has_tp = false;
    usual.tp = 0;
    plan(&usual, &arena);
    ry_arena_free(&arena);
    return 0;
}
