#include "placement/planning/pool.h"

#include "common/rpc/message.h"
#include "placement/planning/groups.h"

#include <math.h>

/* The memory that one model of GPU reports varies with the driver, and with ECC. */
static const double SAME_MEMORY = 0.9;

struct gathering {
    const struct ry_rules *rules;
    struct ry_pool *pool;
    struct ry_arena *arena;
    struct ry_error *error;
    struct ry_arranger arranger;

    /* The node in hand. */
    Ry__Gpu *gpus[RY_MOST_GPUS_ON_A_NODE];
    size_t types[RY_MOST_GPUS_ON_A_NODE];
    size_t count;
};

static bool is_of_type(const struct ry_gpu_type *type, const Ry__Gpu *gpu, double memory)
{
    return ry_str_equal_nocase(ry_str_of(type->name), ry_str_of(gpu->name)) &&
           fmin(memory, type->memory) >= SAME_MEMORY * fmax(memory, type->memory);
}

static bool consider(struct gathering *gathering, const Ry__Node *node, Ry__Gpu *gpu)
{
    struct ry_pool *pool = gathering->pool;
    double memory =
        gathering->rules->gpu_memory > 0 ? gathering->rules->gpu_memory : (double)gpu->memory_bytes;
    size_t type = 0;

    if (ry_held_has_gpu(pool->inventory->taken, node->name, gpu->id))
        return true;
    while (type < pool->type_count && !is_of_type(&pool->types[type], gpu, memory))
        type++;
    if (type == RY_MOST_GPU_TYPES)
        return ry_fail(gathering->error, "there are more than %d types of GPU", RY_MOST_GPU_TYPES);
    if (type == pool->type_count)
        pool->types[pool->type_count++] = (struct ry_gpu_type){gpu->name, memory, .is_mig = true};
    pool->types[type].memory = fmin(pool->types[type].memory, memory);
    pool->types[type].is_mig &= ry_is_mig_id(gpu->id);
    gathering->gpus[gathering->count] = gpu;
    gathering->types[gathering->count++] = type;
    return true;
}

static bool find_free_gpus(struct gathering *gathering, const Ry__Node *node)
{
    const Ry__PlanRequest *request = gathering->rules->request;
    bool is_listed = request->n_visible_devices && !gathering->pool->inventory->is_described;
    bool is_seen[RY_MOST_GPUS_ON_A_NODE] = {0};

    gathering->count = 0;
    for (size_t entry = 0; entry < (is_listed ? request->n_visible_devices : 1); entry++) {
        for (size_t i = 0; i < node->n_gpus; i++) {
            if (is_seen[i] ||
                (is_listed &&
                 !ry_gpu_id_matches(node->gpus[i]->id, ry_str_of(request->visible_devices[entry]))))
                continue;
            is_seen[i] = true;
            if (!consider(gathering, node, node->gpus[i]))
                return false;
        }
    }
    return true;
}

static size_t copy_of_type(const struct gathering *gathering, size_t type, Ry__Gpu **out)
{
    size_t count = 0;

    for (size_t i = 0; i < gathering->count; i++)
        if (gathering->types[i] == type)
            out[count++] = gathering->gpus[i];
    return count;
}

static bool has_part(const char *name, const char *part)
{
    struct ry_str text = ry_str_of(name);

    for (size_t i = 0; i <= text.size; i++)
        if (ry_str_equal_nocase(ry_str_slice(text, i, i + strlen(part)), ry_str_of(part)))
            return true;
    return false;
}

/* Keeps the best-connected `wanted` GPUs of the first type that has as many, and whose name holds
 * `part`. Returns whether there is such a type. */
static bool narrow(struct gathering *gathering, size_t wanted, const char *part)
{
    Ry__Gpu *alike[RY_MOST_GPUS_ON_A_NODE];

    for (size_t i = 0; i < gathering->count; i++) {
        size_t type = gathering->types[i];
        size_t count = copy_of_type(gathering, type, alike);

        if (count < wanted || !has_part(gathering->pool->types[type].name, part))
            continue;
        ry_arrange(&gathering->arranger, alike, count, (struct ry_groups){0, wanted, 1});
        for (gathering->count = 0; gathering->count < wanted; gathering->count++) {
            gathering->gpus[gathering->count] = alike[gathering->count];
            gathering->types[gathering->count] = type;
        }
        return true;
    }
    return false;
}

static bool add_node(struct gathering *gathering, const Ry__Node *original)
{
    struct ry_pool *pool = gathering->pool;
    Ry__Node *node =
        ry_message_add(&ry__node__descriptor, &pool->nodes, &pool->node_count, gathering->arena);
    Ry__Gpu **gpus = ry_arena_array(gathering->arena, 2 * gathering->count, sizeof(void *));
    uint64_t banked_types = 0;

    if (!node || !gpus)
        return ry_fail(gathering->error, "out of memory");
    *node = *original;
    node->gpus = gpus;
    node->n_gpus = gathering->count;
    for (size_t i = 0; i < gathering->count; i++)
        *gpus++ = gathering->gpus[i];
    for (size_t i = 0; i < gathering->count; i++) {
        size_t type = gathering->types[i];

        if (banked_types >> type & 1)
            continue;
        banked_types |= (uint64_t)1 << type;
        if (!(pool->banks = ry_arena_grow(gathering->arena, pool->banks, pool->bank_count,
                                          sizeof *pool->banks)))
            return ry_fail(gathering->error, "out of memory");
        pool->banks[pool->bank_count] = (struct ry_bank){
            pool->node_count - 1, type, gpus, .count = copy_of_type(gathering, type, gpus)};
        gpus += pool->banks[pool->bank_count++].count;
    }
    return true;
}

static bool has_trainer_gpu(const Ry__Node *node, const char *wanted)
{
    for (size_t i = 0; i < node->n_gpus; i++)
        if (has_part(node->gpus[i]->name, wanted))
            return true;
    return false;
}

static bool list_hosts(struct gathering *gathering, struct ry_inventory *list)
{
    const Ry__PlanRequest *request = gathering->rules->request;
    const struct ry_inventory *inventory = gathering->pool->inventory;
    struct ry_string_map places = {.arena = gathering->arena};
    bool *is_listed = ry_arena_array(gathering->arena, inventory->count, sizeof *is_listed);

    for (size_t i = 0; i < inventory->count; i++)
        ry_string_map_put(&places, inventory->nodes[i]->address, i + 1);
    for (size_t i = 0; i < inventory->count; i++)
        ry_string_map_put(&places, inventory->nodes[i]->name, i + 1);
    for (size_t i = 0; is_listed && i < request->n_hosts; i++) {
        size_t place = ry_string_map_get(&places, request->hosts[i]);

        if (!place || is_listed[place - 1])
            return ry_fail(gathering->error, "`hosts` has %s, which %s", request->hosts[i],
                           place ? "is a node that it already named"
                                 : "is no node's name or address");
        is_listed[place - 1] = true;
        list->nodes[list->count++] = inventory->nodes[place - 1];
    }
    return true;
}

/* The nodes in the order in which to try them. */
static bool list_candidates(struct gathering *gathering, bool takes_all, struct ry_inventory *list)
{
    const Ry__PlanRequest *request = gathering->rules->request;
    const struct ry_inventory *inventory = gathering->pool->inventory;

    *list = *inventory;
    if (inventory->is_described || (!request->n_hosts && (takes_all || !request->trainer_gpu)))
        return true;
    list->count = 0;
    if (!(list->nodes = ry_arena_array(gathering->arena, inventory->count, sizeof(void *))))
        return ry_fail(gathering->error, "out of memory");
    if (request->n_hosts)
        return list_hosts(gathering, list);
    for (int can_train = 1; can_train >= 0; can_train--)
        for (size_t i = 0; i < inventory->count; i++)
            if (has_trainer_gpu(inventory->nodes[i], request->trainer_gpu) == can_train)
                list->nodes[list->count++] = inventory->nodes[i];
    return true;
}

static bool pick_nodes(struct gathering *gathering)
{
    const struct ry_rules *rules = gathering->rules;
    size_t size = gathering->pool->inventory->is_described ? 0 : rules->gpus_per_node;
    size_t wanted = rules->nodes ? rules->nodes : size > 0;
    const char *preferred = rules->request->trainer_gpu;
    size_t most_free = 0;
    struct ry_inventory list;

    if (!list_candidates(gathering, !wanted, &list))
        return false;
    for (size_t i = 0; i < list.count && (!wanted || gathering->pool->node_count < wanted); i++) {
        if (!find_free_gpus(gathering, list.nodes[i]))
            return false;
        most_free = ry_max(most_free, gathering->count);
        if (size && !(preferred && narrow(gathering, size, preferred)) &&
            !narrow(gathering, size, ""))
            continue;
        if (gathering->count && !add_node(gathering, list.nodes[i]))
            return false;
    }
    size_t found = gathering->pool->node_count;

    if (!most_free)
        return ry_fail(gathering->error, rules->request->n_visible_devices
                                             ? "no free GPU has an id in `visible_devices`"
                                             : "no GPU is free");
    if (!found)
        return ry_fail(gathering->error,
                       "no node has `gpus_per_node` %zu free GPUs of one type; the most that are "
                       "free on one is %zu",
                       size, most_free);
    return found >= wanted ||
           ry_fail(gathering->error, "%s %zu, but only %zu %s %zu or more free GPUs",
                   rules->request->n_hosts ? "`hosts` lists" : "`nodes` is", wanted, found,
                   found == 1 ? "has" : "have", ry_max(size, 1));
}

static bool set_judges_aside(const Ry__PlanRequest *request, struct ry_pool *pool,
                             struct ry_error *error)
{
    size_t tp = (size_t)request->judge_tp;
    size_t left = (size_t)request->judge_gpus;

    for (size_t i = pool->bank_count; left > 0 && i-- > 0;) {
        struct ry_bank *bank = &pool->banks[i];

        bank->judge_gpus =
            tp > 1 && pool->types[bank->type].is_mig ? 0 : ry_min(left, bank->count / tp * tp);
        bank->count -= bank->judge_gpus;
        left -= bank->judge_gpus;
    }
    return !left || ry_fail(error,
                            "`judge_gpus` is %zu, but in groups of `judge_tp` %zu on one node "
                            "there is room for %zu",
                            (size_t)request->judge_gpus, tp, (size_t)request->judge_gpus - left);
}

static bool sum_up(const struct ry_rules *rules, struct ry_pool *pool, struct ry_error *error)
{
    const char *wanted = rules->request->trainer_gpu;
    const struct ry_bank *first = NULL;
    const struct ry_bank *last = NULL;
    bool is_uniform = true;
    bool can_train = false;

    for (const struct ry_bank *bank = pool->banks; bank < pool->banks + pool->bank_count; bank++) {
        struct ry_gpu_type *type = &pool->types[bank->type];

        if (!bank->count)
            continue;
        first = first ? first : bank;
        pool->gpu_count += bank->count;
        pool->working_nodes += !last || last->node != bank->node;
        is_uniform &= bank->type == first->type && bank->count == first->count;
        can_train |= type->may_train =
            wanted ? has_part(type->name, wanted) : bank->type == first->type;
        last = bank;
    }
    if (!first)
        return ry_fail(error, "`judge_gpus` %zu leaves no GPU for anything else",
                       (size_t)rules->request->judge_gpus);
    pool->uniform_size = is_uniform ? first->count : 0;
    return can_train ||
           ry_fail(error, "no GPU's name holds `trainer_gpu` \"%.40s\"; the first is named \"%s\"",
                   wanted, pool->types[first->type].name);
}

bool ry_pool_gather(const struct ry_rules *rules, const struct ry_inventory *inventory,
                    struct ry_pool *pool, struct ry_arena *arena, struct ry_error *error)
{
    struct gathering gathering = {rules, pool, arena, .error = error};

    *pool = (struct ry_pool){.inventory = inventory};
    return pick_nodes(&gathering) && set_judges_aside(rules->request, pool, error) &&
           sum_up(rules, pool, error);
}
