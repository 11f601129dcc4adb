#include "placement/planning/inventory.h"

#include "common/rpc/message.h"
#include "common/service/gpus.h"

bool ry_inventory_describe(const struct ry_rules *rules, struct ry_inventory *inventory,
                           struct ry_arena *arena, struct ry_error *error)
{
    const Ry__PlanRequest *request = rules->request;
    size_t listed = request->n_visible_devices;
    size_t gpus = rules->gpus_per_node ? rules->gpus_per_node : listed;
    size_t nodes = ry_max(rules->nodes, 1);
    Ry__Node pattern = RY__NODE__INIT;

    *inventory = (struct ry_inventory){.is_described = true};
    if (listed && listed < gpus)
        return ry_fail(error, "`gpus_per_node` is %zu, but `visible_devices` lists only %zu", gpus,
                       listed);
    if (nodes * gpus > RY_MOST_GPUS)
        return ry_fail(error, "%zu nodes of %zu GPUs are more than the limit of %d GPUs", nodes,
                       gpus, RY_MOST_GPUS);
    for (size_t i = 0; i < gpus; i++)
        ry_node_add_gpu(&pattern,
                        listed ? request->visible_devices[i] : ry_arena_format(arena, "%zu", i), "",
                        0, arena);
    for (size_t i = 0; i < nodes; i++) {
        Ry__Node *node =
            ry_message_add(&ry__node__descriptor, &inventory->nodes, &inventory->count, arena);

        if (!node)
            break;
        *node = pattern;
        node->name = ry_message_text(ry_arena_format(arena, "node%zu", i));
        if (i < request->n_hosts)
            node->address = request->hosts[i];
    }
    return !arena->failed || ry_fail(error, "out of memory");
}

static bool check_node(const Ry__Node *node, struct ry_error *error)
{
    if (*node->address && !ry_is_address(node->address))
        return ry_fail(error, "node %s has the address \"%.80s\", which is no host name or address",
                       node->name, node->address);
    if (node->n_gpus > RY_MOST_GPUS_ON_A_NODE)
        return ry_fail(error, "node %s has %zu GPUs, and the limit is %d", node->name, node->n_gpus,
                       RY_MOST_GPUS_ON_A_NODE);
    for (size_t i = 0; i < node->n_gpus; i++) {
        const char *id = node->gpus[i]->id;

        if (!ry_is_gpu_id(id))
            return ry_fail(error,
                           "node %s has the GPU \"%.80s\", which is no index, GPU-UUID or MIG-UUID",
                           node->name, id);
        for (size_t k = 0; k < i; k++) {
            const char *other = node->gpus[k]->id;

            if (strcmp(other, id) == 0)
                return ry_fail(error, "node %s lists GPU %s twice", node->name, id);
            if (ry_is_digit(*other) != ry_is_digit(*id) && !ry_is_mig_id(other) &&
                !ry_is_mig_id(id))
                return ry_fail(error,
                               "node %s lists %s and %s, which could be one GPU; use indices or "
                               "UUIDs, not both",
                               node->name, other, id);
        }
    }
    return true;
}

static bool check_uuids(const struct ry_inventory *inventory, size_t index,
                        struct ry_string_map *owners, struct ry_error *error)
{
    const Ry__Node *node = inventory->nodes[index];

    for (size_t i = 0; i < node->n_gpus; i++) {
        const char *id = node->gpus[i]->id;

        if (ry_is_digit(*id))
            continue;
        size_t owner = ry_string_map_get(owners, id);

        if (owner)
            return ry_fail(error, "nodes %s and %s both have %s; one machine must have one name",
                           inventory->nodes[owner - 1]->name, node->name, id);
        ry_string_map_put(owners, id, index + 1);
    }
    return true;
}

bool ry_inventory_check(const struct ry_inventory *inventory, struct ry_arena *arena,
                        struct ry_error *error)
{
    struct ry_string_map names = {.arena = arena};
    struct ry_string_map owners = {.arena = arena};
    size_t gpus = 0;

    for (size_t i = 0; i < inventory->count; i++) {
        const Ry__Node *node = inventory->nodes[i];

        if (!ry_is_host(node->name))
            return ry_fail(error,
                           "a node's name is \"%.80s\"; it may hold only letters, digits and ._:@-",
                           node->name);
        if (ry_string_map_get(&names, node->name))
            return ry_fail(error, "two nodes have the name %s", node->name);
        if (!check_node(node, error) || !check_uuids(inventory, i, &owners, error))
            return false;
        if ((gpus += node->n_gpus) > RY_MOST_GPUS)
            return ry_fail(error, "there are more than the limit of %d GPUs", RY_MOST_GPUS);
        ry_string_map_put(&names, node->name, 1);
    }
    return true;
}
