#include "placement/planning/held.h"

#include "common/service/gpus.h"

#include <stdio.h>

/* Room for any valid name and id. Longer ones are cut, so at worst they seem taken. */
struct key {
    char text[256];
};

static struct key gpu_key(const char *node, const char *id)
{
    struct key key;

    /* A UUID is one GPU, whatever its node is called today. */
    snprintf(key.text, sizeof key.text, "%s %s", ry_is_gpu_id(id) && !ry_is_digit(*id) ? "" : node,
             id);
    return key;
}

static struct key port_key(const char *host, unsigned port)
{
    struct key key;

    snprintf(key.text, sizeof key.text, "port=%u %s", port, host);
    return key;
}

void ry_held_add_gpu(struct ry_held *taken, const char *node, const char *id)
{
    if (!ry_is_mig_id(id))
        ry_string_map_put(&taken->index,
                          gpu_key(node, ry_is_digit(*id) ? "by index" : "by UUID").text, 1);
    ry_string_map_put(&taken->index, gpu_key(node, id).text, 1);
}

static void add_port(struct ry_held *taken, const Ry__PlanNode *node, unsigned port)
{
    ry_string_map_put(&taken->index, port_key(node->name, port).text, 1);
    ry_string_map_put(&taken->index, port_key(node->address, port).text, 1);
}

void ry_held_add_plan(struct ry_held *taken, const Ry__Plan *plan)
{
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];
        const Ry__PlanNode *node = plan->nodes[worker->node];

        for (size_t k = 0; k < worker->n_gpus; k++)
            ry_held_add_gpu(taken, node->name, worker->gpus[k]);
        if (worker->node_rank == 0)
            add_port(taken, node, worker->master_port);
        if (worker->server) {
            add_port(taken, node, worker->server->port);
            add_port(taken, node, worker->server->nccl_port);
        }
    }
}

bool ry_held_has_gpu(const struct ry_held *taken, const char *node, const char *id)
{
    if (!taken || !taken->index.entries)
        return false;
    return ry_string_map_get(&taken->index, gpu_key(node, id).text) ||
           (!ry_is_mig_id(id) &&
            ry_string_map_get(&taken->index,
                              gpu_key(node, ry_is_digit(*id) ? "by UUID" : "by index").text));
}

bool ry_held_has_port(const struct ry_held *taken, const char *host, unsigned port)
{
    return taken && taken->index.entries &&
           ry_string_map_get(&taken->index, port_key(host, port).text);
}
