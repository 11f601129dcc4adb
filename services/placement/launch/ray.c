/* A plan as one Ray placement group, in JSON.
 *
 * It has a bundle for each node. Ray grants a group whole or not at all, whereas a group for each
 * role, or a bundle for each worker, can be packed so that the last of them waits forever. */
#include "placement/launch/emitter.h"

#include <arpa/inet.h>

struct bundle {
    size_t index;
    size_t workers;
    size_t gpus;
    bool is_used[RY_MOST_GPUS_ON_A_NODE];
};

/* Returns how many of its GPUs no earlier worker has. */
static size_t add_worker(struct bundle *bundle, const Ry__PlanNode *node, const Ry__Worker *worker)
{
    size_t before = bundle->gpus;

    bundle->workers++;
    for (size_t i = 0; i < worker->n_gpus; i++) {
        size_t at = ry_position_on(node, worker->gpus[i]);

        if (at != RY_NOT_FOUND && !bundle->is_used[at]) {
            bundle->is_used[at] = true;
            bundle->gpus++;
        }
    }
    return bundle->gpus - before;
}

/* Ray gives each node a resource named after its IP address. */
static bool can_pin(const char *address)
{
    struct in_addr number;

    return inet_pton(AF_INET, address, &number) == 1 &&
           !ry_str_has_at(ry_str_of(address), 0, "127.");
}

static void write_bundles(struct ry_emitter *emitter, struct bundle *bundles)
{
    const Ry__Plan *plan = emitter->plan;
    size_t count = 0;

    for (size_t node = 0; node < plan->n_nodes; node++) {
        if (!bundles[node].workers)
            continue;
        bundles[node].index = count++;
        ry_buffer_format(&emitter->out, "%s\n    {\"GPU\": %zu, \"CPU\": %zu", count > 1 ? "," : "",
                         bundles[node].gpus, bundles[node].workers);
        if (can_pin(plan->nodes[node]->address))
            ry_buffer_format(&emitter->out, ", \"node:%s\": 0.001", plan->nodes[node]->address);
        ry_buffer_append_char(&emitter->out, '}');
    }
}

bool ry_emit_ray(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;
    struct bundle *bundles = ry_arena_array(emitter->arena, plan->n_nodes, sizeof *bundles);
    size_t *own_gpus = ry_arena_array(emitter->arena, plan->n_workers, sizeof *own_gpus);

    if (!bundles || !own_gpus)
        return false;
    for (size_t i = 0; i < plan->n_workers; i++)
        own_gpus[i] = add_worker(&bundles[plan->workers[i]->node],
                                 plan->nodes[plan->workers[i]->node], plan->workers[i]);
    ry_buffer_format(&emitter->out, "{\n  \"strategy\": \"STRICT_SPREAD\",\n  \"bundles\": [");
    write_bundles(emitter, bundles);
    ry_buffer_format(&emitter->out, "\n  ],\n  \"workers\": [");
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        ry_buffer_format(
            &emitter->out,
            "%s\n    {\"role\": \"%s\", \"rank\": %u, \"bundle\": %zu, \"num_gpus\": %.15g}",
            i ? "," : "", worker->role, worker->rank, bundles[worker->node].index,
            worker->server ? (double)own_gpus[i] : plan->gpus_per_worker);
    }
    ry_buffer_format(&emitter->out, "\n  ]\n}\n");
    if (plan->names_devices)
        ry_plan_warn(emitter->plan, emitter->arena,
                     "Ray picks the devices within a bundle, so start it on each node with "
                     "CUDA_VISIBLE_DEVICES set to this plan's GPUs there");
    return true;
}
