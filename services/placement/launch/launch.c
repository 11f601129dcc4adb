#include "placement/launch/launch.h"

#include "common/base/values.h"
#include "placement/launch/emitter.h"

static const char *const names[] = {"table", "verl",   "slime", "trinity", "torchrun",
                                    "vllm",  "sglang", "ray",   "compose", NULL};

static bool (*const emitters[])(struct ry_emitter *) = {
    ry_emit_table, ry_emit_verl,   ry_emit_slime, ry_emit_trinity, ry_emit_torchrun,
    ry_emit_vllm,  ry_emit_sglang, ry_emit_ray,   ry_emit_compose};

/* By name, by address, or else by index. */
static size_t find_node(const Ry__Plan *plan, const char *text)
{
    unsigned index;

    for (size_t i = 0; i < plan->n_nodes; i++)
        if (strcmp(plan->nodes[i]->name, text) == 0 || strcmp(plan->nodes[i]->address, text) == 0)
            return i;
    return ry_read_whole(text, 0, (unsigned)plan->n_nodes - 1, &index) ? index : RY_NOT_FOUND;
}

enum ry_code ry_launch_emit(Ry__Plan *plan, const char *emit, const char *only_node,
                            struct ry_arena *arena, struct ry_error *error)
{
    struct ry_emitter emitter = {plan, RY_NOT_FOUND, .arena = arena, .error = error};
    Ry__Plan given = *plan;

    if (!emit || !*emit)
        return RY_OK;
    size_t choice = ry_choice_read("emit", emit, names, error);

    if (choice == RY_NOT_FOUND)
        return RY_INVALID_ARGUMENT;
    if (only_node && *only_node && (emitter.only_node = find_node(plan, only_node)) == RY_NOT_FOUND)
        return ry_refuse(
            error, RY_INVALID_ARGUMENT,
            "`only_node` is \"%.80s\", which is no node's name or address, nor an index below %zu",
            only_node, plan->n_nodes);
    plan->n_warnings = 0; /* A list of our own, to add to. */
    for (size_t i = 0; i < given.n_warnings; i++)
        ry_plan_warn(plan, arena, "%s", given.warnings[i]);
    bool is_written = emitters[choice](&emitter);

    plan->launch = ry_message_text(ry_keep_text(&emitter.out, arena));
    if (arena->failed)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    return is_written ? RY_OK : RY_FAILED_PRECONDITION;
}

bool ry_plan_is_sound(const Ry__Plan *plan)
{
    for (size_t i = 0; i < plan->n_nodes; i++)
        if (!ry_is_host(plan->nodes[i]->name) || !ry_is_host(plan->nodes[i]->address) ||
            plan->nodes[i]->n_gpus > RY_MOST_GPUS_ON_A_NODE)
            return false;
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        if (worker->node >= plan->n_nodes || !worker->n_gpus ||
            !(worker->server ? ry_worker_is(worker, RY_ENGINE) || ry_worker_is(worker, RY_JUDGE)
                             : ry_worker_is(worker, RY_TRAINER)))
            return false;
    }
    return plan->n_workers > 0 && plan->tp > 0;
}
