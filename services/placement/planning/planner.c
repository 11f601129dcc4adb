#include "placement/planning/planner.h"

#include "placement/planning/decide.h"
#include "placement/planning/refusal.h"
#include "placement/planning/warnings.h"
#include "placement/planning/workers.h"

#include <math.h>

enum { RUNNERS_UP = 3 };

static bool is_ahead(const struct ry_rules *rules, const struct ry_split *a,
                     const struct ry_split *b)
{
    return ry_split_beats(rules, a, b) || (a < b && !ry_split_beats(rules, b, a));
}

/* NULL after the last. */
static const struct ry_split *next_best(const struct ry_rules *rules,
                                        const struct ry_search *search,
                                        const struct ry_split *after)
{
    const struct ry_split *next = NULL;

    for (const struct ry_split *split = search->splits; split < search->splits + search->count;
         split++)
        if (split->fault == RY_NO_FAULT && is_ahead(rules, after, split) &&
            (!next || is_ahead(rules, split, next)))
            next = split;
    return next;
}

static Ry__Choice *describe_choice(const struct ry_rules *rules, const struct ry_pool *pool,
                                   const struct ry_search *search, struct ry_arena *arena)
{
    Ry__Choice *choice = ry_message_new(&ry__choice__descriptor, arena);
    const struct ry_split *split = search->best;

    if (!choice)
        return NULL;
    choice->goal = ry_message_text(ry_goal_names[rules->goal]);
    choice->ratio = rules->goal == RY_THROUGHPUT ? 0 : rules->request->ratio;
    choice->score = split->score;
    while (choice->n_runners_up < RUNNERS_UP && (split = next_best(rules, search, split))) {
        Ry__RunnerUp *other = ry_message_add(&ry__runner_up__descriptor, &choice->runners_up,
                                             &choice->n_runners_up, arena);

        if (!other)
            break;
        other->engines = (uint32_t)split->engines;
        other->trainer_gpus = (uint32_t)split->trainer_gpus;
        other->idle_gpus = (uint32_t)ry_idle_gpus(pool, search, split);
        other->score = split->score;
    }
    return choice;
}

static Ry__ModelFit *describe_model(const struct ry_rules *rules, const struct ry_pool *pool,
                                    const struct ry_search *search, struct ry_arena *arena)
{
    Ry__ModelFit *fit = ry_message_new(&ry__model_fit__descriptor, arena);
    double per_token = ry_model_kv_bytes_per_token(rules->model, search->tp);
    double memory = INFINITY;

    if (!fit)
        return NULL;
    for (size_t type = 0; type < pool->type_count; type++)
        if (search->may_generate[type])
            memory = fmin(memory, pool->types[type].memory);
    fit->type = ry_message_text(rules->model->type);
    fit->parameters = (uint64_t)ry_model_parameters(rules->model);
    fit->weight_bytes_per_gpu = (uint64_t)ry_model_weight_bytes(rules->model, search->tp);
    fit->kv_bytes_per_token_per_gpu = (uint64_t)per_token;
    if (memory > 0 && isfinite(memory))
        fit->kv_tokens = (uint64_t)(ry_kv_room(rules, search->tp, memory) / per_token);
    return fit;
}

static void describe(const struct ry_rules *rules, const struct ry_pool *pool,
                     const struct ry_search *search, Ry__Plan *plan, struct ry_arena *arena)
{
    const Ry__PlanRequest *request = rules->request;

    plan->engines = (uint32_t)search->best->engines;
    plan->nodes_per_engine = plan->engines ? (uint32_t)(search->tp / search->piece) : 0;
    plan->trainer_gpus = (uint32_t)search->best->trainer_gpus;
    plan->judge_gpus = (uint32_t)request->judge_gpus;
    plan->mode = ry_message_text(ry_mode_names[rules->mode]);
    plan->tp = (uint32_t)search->tp;
    plan->engine_type = ry_message_text(request->engine_type ? request->engine_type : "");
    plan->batch_size = (uint32_t)request->batch_size;
    plan->repeat_times = (uint32_t)request->repeat_times;
    plan->gpus_per_worker = request->gpus_per_worker;
    plan->memory_utilization = rules->utilization;
    plan->limits_memory = request->has_memory_utilization || rules->mode == RY_COLOCATE;
    plan->context = (uint32_t)rules->context;
    plan->model_path = ry_message_text(request->model_path ? request->model_path : "");
    plan->names_devices = !pool->inventory->is_described || request->n_visible_devices;
    if (rules->mode == RY_BOTH && !rules->engines)
        plan->choice = describe_choice(rules, pool, search, arena);
    if (rules->model)
        plan->model = describe_model(rules, pool, search, arena);
}

static size_t count_gpus(const struct ry_inventory *inventory, size_t *held)
{
    size_t gpus = 0;

    *held = 0;
    for (size_t i = 0; i < inventory->count; i++)
        for (size_t k = 0; k < inventory->nodes[i]->n_gpus; k++, gpus++)
            *held += ry_held_has_gpu(inventory->taken, inventory->nodes[i]->name,
                                     inventory->nodes[i]->gpus[k]->id);
    return gpus;
}

static bool lay_out(const struct ry_rules *rules, const struct ry_inventory *inventory,
                    Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_search search;
    struct ry_pool pool;

    if (!ry_pool_gather(rules, inventory, &pool, arena, error))
        return false;
    if (!ry_decide(rules, &pool, &search, arena, error)) {
        ry_offer_changes(rules, &pool, &search, error);
        return false;
    }
    describe(rules, &pool, &search, plan, arena);
    if (!ry_place_workers(rules, &pool, &search, plan, arena, error) || arena->failed)
        return false;
    ry_add_warnings(rules, &pool, &search, plan, arena);
    return true;
}

static enum ry_code plan_on(const struct ry_rules *rules, const struct ry_inventory *inventory,
                            Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_error reason;
    size_t held;

    if (lay_out(rules, inventory, plan, arena, &reason))
        return RY_OK;
    size_t gpus = count_gpus(inventory, &held);

    if (!gpus)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "no GPUs were found; describe a cluster with `nodes` and `gpus_per_node`, "
                         "or `inventory`");
    if (held)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "reservations and services hold %zu of the %zu GPUs, and %s", held, gpus,
                         reason.message);
    *error = reason;
    return RY_FAILED_PRECONDITION;
}

enum ry_code ry_plan(const Ry__PlanRequest *request, const struct ry_inventory *inventory,
                     Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_rules rules;
    struct ry_inventory own;
    enum ry_code code = RY_INVALID_ARGUMENT;

    ry__plan__init(plan);
    if (ry_rules_read(request, &rules, arena, error) &&
        (inventory ? ry_inventory_check(inventory, arena, error)
         : request->inventory
             ? ry_inventory_read("`inventory`", ry_str_of(request->inventory), &own, arena, error)
             : ry_inventory_describe(&rules, &own, arena, error)))
        code = plan_on(&rules, inventory ? inventory : &own, plan, arena, error);
    return arena->failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : code;
}
