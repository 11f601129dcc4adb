#include "placement/planning/warnings.h"

#include "common/base/values.h"
#include "common/service/gpus.h"

#include <math.h>

/* Weights, gradients, and Adam's two moments with a master copy. */
static const double TRAINING_BYTES_PER_PARAMETER = 16;

void ry_plan_warn(Ry__Plan *plan, struct ry_arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    ry_message_add_text(ry_arena_vformat(arena, format, arguments), &plan->warnings,
                        &plan->n_warnings, arena);
    va_end(arguments);
}

static const char *name_of(const struct ry_gpu_type *type)
{
    return *type->name ? type->name : "unnamed";
}

static void warn_of_types(const struct ry_rules *rules, const struct ry_pool *pool,
                          const struct ry_search *search, Ry__Plan *plan, struct ry_arena *arena)
{
    const struct ry_gpu_type *trainers = NULL;
    const struct ry_gpu_type *largest = NULL;
    uint64_t seen = 0;

    for (const struct ry_bank *bank = pool->banks; bank < pool->banks + pool->bank_count; bank++) {
        const struct ry_gpu_type *type = &pool->types[bank->type];

        if (!bank->count || seen >> bank->type & 1)
            continue;
        seen |= (uint64_t)1 << bank->type;
        trainers =
            type->may_train && (!trainers || type->memory < trainers->memory) ? type : trainers;
        largest = !largest || type->memory > largest->memory ? type : largest;
        if (rules->mode != RY_TRAIN && !search->may_generate[bank->type])
            ry_plan_warn(plan, arena, "the %s GPUs cannot hold an engine at `tp` %zu",
                         name_of(type), search->tp);
        else if (rules->mode != RY_TRAIN && rules->model && type->memory == 0)
            ry_plan_warn(plan, arena,
                         "GPU memory is unknown, so the model was not checked against it: state "
                         "`gpu_memory`");
    }
    if (!trainers || !plan->trainer_gpus)
        return;
    if (!rules->request->trainer_gpu && largest->memory > trainers->memory && *largest->name)
        ry_plan_warn(plan, arena,
                     "the trainers are on the first type of GPU, %s, though %s has "
                     "more memory: see `trainer_gpu`",
                     name_of(trainers), largest->name);
    double need = rules->model ? TRAINING_BYTES_PER_PARAMETER * ry_model_parameters(rules->model) /
                                     plan->trainer_gpus
                               : 0;

    if (trainers->memory > 0 && need > trainers->memory)
        ry_plan_warn(plan, arena,
                     "full training with Adam needs %s on each of the %u trainer GPUs before "
                     "activations, and they have %s: use offloading, LoRA or more GPUs",
                     ry_size_words(need).text, plan->trainer_gpus,
                     ry_size_words(trainers->memory).text);
}

static void warn_of_model(const struct ry_rules *rules, Ry__Plan *plan, struct ry_arena *arena)
{
    const struct ry_model *model = rules->model;

    if (!model->is_known)
        ry_plan_warn(plan, arena,
                     "the model type \"%s\" is unknown, so its size is estimated "
                     "as if it were built like a Llama",
                     model->type);
    if (model->longest_context && rules->context > model->longest_context)
        ry_plan_warn(
            plan, arena,
            "`context` %zu is above the model's %zu positions, which engines refuse by default",
            rules->context, model->longest_context);
    if (plan->model && plan->model->kv_tokens &&
        plan->model->kv_tokens / rules->context < plan->repeat_times)
        ry_plan_warn(plan, arena,
                     "an engine's KV cache holds %zu full-length sequences, fewer "
                     "than one prompt's %u samples: `sequences` asks for more",
                     (size_t)plan->model->kv_tokens / rules->context, plan->repeat_times);
}

static bool trains_across_mig(const Ry__Plan *plan)
{
    for (size_t i = 0; plan->trainer_gpus > 1 && i < plan->n_workers && !plan->workers[i]->server;
         i++)
        if (ry_is_mig_id(plan->workers[i]->gpus[0]))
            return true;
    return false;
}

static bool is_loopback(const char *address)
{
    return ry_str_has_at(ry_str_of(address), 0, "127.") || strcmp(address, "localhost") == 0 ||
           strcmp(address, "::1") == 0;
}

static void warn_of_addresses(const struct ry_pool *pool, Ry__Plan *plan, struct ry_arena *arena)
{
    struct ry_string_map seen = {.arena = arena};
    size_t before = plan->n_warnings;

    for (size_t i = 0; plan->n_warnings == before && i < pool->node_count; i++) {
        const char *address = pool->nodes[i]->address;

        if (!*address && pool->inventory->is_described)
            ry_plan_warn(plan, arena,
                         "node0, node1... stand in for the nodes' addresses: state `hosts`");
        else if (!*address)
            ry_plan_warn(plan, arena,
                         "where a node has no address its name is used, so %s must resolve",
                         pool->nodes[i]->name);
        else if (ry_string_map_get(&seen, address))
            ry_plan_warn(plan, arena,
                         "two nodes have the address %s; if they are one machine, "
                         "their GPUs may be the same ones",
                         address);
        else if (is_loopback(address))
            ry_plan_warn(plan, arena, "other machines cannot reach a node at %s", address);
        ry_string_map_put(&seen, address, 1);
    }
}

void ry_add_warnings(const struct ry_rules *rules, const struct ry_pool *pool,
                     const struct ry_search *search, Ry__Plan *plan, struct ry_arena *arena)
{
    if (plan->idle_gpus)
        ry_plan_warn(plan, arena, "%u of the GPUs would be idle", plan->idle_gpus);
    if (plan->trainer_gpus && rules->gpu_workers > 1)
        ry_plan_warn(plan, arena,
                     "%zu trainer workers share each GPU, which NCCL refuses: use the gloo backend",
                     rules->gpu_workers);
    if (trains_across_mig(plan))
        ry_plan_warn(
            plan, arena,
            "NCCL does not work across MIG devices, so train with gloo; with older drivers a "
            "process sees only the first that is listed, so give each worker just its own");
    if (pool->node_count > 1)
        warn_of_addresses(pool, plan, arena);
    warn_of_types(rules, pool, search, plan, arena);
    if (rules->model)
        warn_of_model(rules, plan, arena);
}
