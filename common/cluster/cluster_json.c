#include "common/cluster/cluster_json.h"

#include "common/base/buffer.h"
#include "common/service/gpus.h"

#include <math.h>

static double rounded(double number)
{
    return isfinite(number) ? round(number * 1000) / 1000 : 0;
}

double ry_quota_gpus(const Ry__Quota *quota)
{
    double gpus = 0;

    for (size_t i = 0; i < quota->n_devices; i++)
        gpus += quota->devices[i]->share;
    return rounded(gpus);
}

static json_t *ask_json(const Ry__Ask *message)
{
    struct ry_resource_request ask;
    struct ry_error ignored;

    return ry_resource_request_json(ry_resource_request_from_message(message, &ask, &ignored)
                                        ? ask
                                        : ry_resource_request_nothing());
}

static json_t *quota_json(const Ry__Quota *quota)
{
    json_t *ids = json_array();

    for (size_t i = 0; i < quota->n_devices; i++)
        json_array_append_new(ids, json_string(quota->devices[i]->id));
    return json_pack("{sf sf sI sf so}", "cpus", rounded(quota->cpus), "gpus", ry_quota_gpus(quota),
                     "memory_bytes", (json_int_t)quota->memory_bytes, "cpu_limit",
                     rounded(quota->cpu_limit), "gpu_ids", ids);
}

static json_t *pool_json(const Ry__PoolUsage *pool)
{
    json_t *json = json_pack("{sI sI}", "workers", (json_int_t)pool->workers, "failures",
                             (json_int_t)pool->failures);

    if (*pool->last_failure) {
        json_object_set_new(json, "failure_rate", json_real(pool->failure_rate));
        json_object_set_new(json, "last_failure", json_string(pool->last_failure));
    }
    return json;
}

static json_t *pools_json(const Ry__Usage *usage)
{
    json_t *pools = usage->n_pools ? json_object() : NULL;

    for (size_t i = 0; i < usage->n_pools; i++)
        json_object_set_new(pools, usage->pools[i]->name, pool_json(usage->pools[i]));
    return pools;
}

static json_t *disk_json(const Ry__DiskUsage *disk)
{
    if (!disk)
        return NULL;
    return json_pack("{ss sI sI sI sI sb}", "directory", disk->directory, "free_bytes",
                     (json_int_t)disk->free_bytes, "total_bytes", (json_int_t)disk->total_bytes,
                     "free_inodes", (json_int_t)disk->free_inodes, "total_inodes",
                     (json_int_t)disk->total_inodes, "low", *disk->trouble != '\0');
}

static json_t *member_json(const Ry__Member *member)
{
    const Ry__Usage *usage = member->usage;

    if (!usage || !member->quota)
        return NULL;
    json_t *use =
        json_pack("{sf sf sI}", "cpus", rounded(usage->cpus), "throttled",
                  rounded(usage->throttled), "memory_bytes", (json_int_t)usage->memory_bytes);

    return json_pack("{ss ss ss ss ss so so so sI sI sb so* so*}", "id", member->id, "kind",
                     member->kind, "node", member->node, "state", member->state, "version",
                     member->version, "quota", quota_json(member->quota), "asked",
                     ask_json(member->ask), "use", use, "backlog", (json_int_t)usage->backlog,
                     "items_done", (json_int_t)usage->items_done, "starved", member->is_starved,
                     "pools", pools_json(usage), "disk", disk_json(usage->disk));
}

json_t *ry_members_json(Ry__Member *const *members, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, member_json(members[i]));
    return list;
}

static json_t *gpus_json(const Ry__Node *node)
{
    json_t *list = json_array();

    for (size_t i = 0; i < node->n_gpus; i++)
        json_array_append_new(list, json_pack("{ss ss sI}", "id", node->gpus[i]->id, "name",
                                              node->gpus[i]->name, "memory_bytes",
                                              (json_int_t)node->gpus[i]->memory_bytes));
    return list;
}

/* Rows as `nvidia-smi topo -m` has them; NULL where no link is known. */
static json_t *links_json(const Ry__Node *node)
{
    json_t *rows = json_array();
    bool is_known = false;

    for (size_t from = 0; from < node->n_gpus; from++) {
        struct ry_buffer row = {0};

        for (size_t to = 0; to < node->n_gpus; to++) {
            const char *kind = ry_link_between(node->gpus[from], node->gpus[to]);

            ry_buffer_format(&row, "%s%s", to ? " " : "", from == to ? "X" : *kind ? kind : "-");
            is_known |= *kind != '\0';
        }
        json_array_append_new(rows, json_stringn(ry_buffer_text(&row).data, row.size));
        ry_buffer_free(&row);
    }
    if (is_known)
        return rows;
    json_decref(rows);
    return NULL;
}

json_t *ry_nodes_json(Ry__Node *const *nodes, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++) {
        const Ry__Node *node = nodes[i];

        json_array_append_new(list, json_pack("{ss ss* sf sI so so*}", "name", node->name,
                                              "address", *node->address ? node->address : NULL,
                                              "cpus", rounded(node->cpus), "memory_bytes",
                                              (json_int_t)node->memory_bytes, "gpus",
                                              gpus_json(node), "links", links_json(node)));
    }
    return list;
}

static json_t *holdings_json(Ry__Holding *const *holdings, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{ss ss ss sf}", "owner", holdings[i]->owner, "node",
                                              holdings[i]->node, "gpu", holdings[i]->gpu, "share",
                                              holdings[i]->share));
    return list;
}

json_t *ry_inventory_json(const Ry__Inventory *inventory)
{
    return json_pack("{si so so so}", "version", RY_INVENTORY_VERSION, "nodes",
                     ry_nodes_json(inventory->nodes, inventory->n_nodes), "grants",
                     holdings_json(inventory->grants, inventory->n_grants), "reserved",
                     holdings_json(inventory->reserved, inventory->n_reserved));
}

json_t *ry_overrides_json(Ry__Override *const *overrides, size_t count)
{
    json_t *object = json_object();

    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, overrides[i]->service, ask_json(overrides[i]->ask));
    return object;
}
