#include "placement/planning/workers.h"

#include "common/rpc/message.h"
#include "placement/planning/groups.h"

/* Every trainer's environment repeats its node's list of devices. */
enum { MOST_WORKERS = RY_MOST_GPUS, LONGEST_DEVICE_LISTS = 128 * 1024 * 1024, MOST_VARIABLES = 11 };

struct allotment {
    size_t trainer_gpus;
    size_t pieces;
};

struct placing {
    const struct ry_rules *rules;
    struct ry_pool *pool;
    const struct ry_search *search;
    Ry__Plan *plan;
    struct ry_arena *arena;
    struct ry_error *error;
    struct allotment *allotments;    /* One for each bank. */
    struct ry_string_map next_ports; /* By host, as nodes may share one. */
    bool has_failed;

    /* Of the role in hand. */
    const char *role;
    size_t first_worker;
    uint32_t *local_ranks; /* The next one, on each node. */
};

static void allot(struct placing *placing)
{
    const struct ry_pool *pool = placing->pool;
    const struct ry_search *search = placing->search;
    size_t per_engine = search->tp / search->piece;
    size_t trainers_left = search->best->trainer_gpus;
    size_t engines_left = search->best->engines;
    size_t pieces[RY_MOST_GPU_TYPES] = {0};

    for (size_t i = 0; i < pool->bank_count; i++) {
        const struct ry_bank *bank = &pool->banks[i];
        size_t trainers = ry_trainers_in(placing->rules, pool, bank,
                                         ry_min(trainers_left, search->best->trainers_per_bank));

        trainers_left -= trainers;
        placing->allotments[i] = (struct allotment){
            trainers,
            ry_pieces_in(search, bank, placing->rules->mode == RY_COLOCATE ? 0 : trainers)};
        pieces[bank->type] += placing->allotments[i].pieces;
    }
    for (size_t type = 0; type < pool->type_count; type++) {
        size_t engines = ry_min(engines_left, pieces[type] / per_engine);

        engines_left -= engines;
        pieces[type] = engines * per_engine;
    }
    for (size_t i = 0; i < pool->bank_count; i++) {
        placing->allotments[i].pieces =
            ry_min(placing->allotments[i].pieces, pieces[pool->banks[i].type]);
        pieces[pool->banks[i].type] -= placing->allotments[i].pieces;
    }
}

static size_t first_engine_gpu(const struct placing *placing, size_t bank)
{
    return placing->rules->mode == RY_COLOCATE ? 0 : placing->allotments[bank].trainer_gpus;
}

static void arrange(struct placing *placing)
{
    struct ry_arranger arrangers[3] = {0};
    size_t judge_tp = (size_t)placing->rules->request->judge_tp;
    size_t worker_gpus = placing->rules->worker_gpus;

    for (size_t i = 0; i < placing->pool->bank_count; i++) {
        const struct ry_bank *bank = &placing->pool->banks[i];
        const struct allotment *allotment = &placing->allotments[i];
        struct ry_groups engines = {first_engine_gpu(placing, i), placing->search->piece,
                                    allotment->pieces};

        ry_arrange(&arrangers[0], bank->gpus, bank->count + bank->judge_gpus,
                   (struct ry_groups){bank->count, judge_tp, bank->judge_gpus / judge_tp});
        ry_arrange(&arrangers[1], bank->gpus, bank->count, engines);
        ry_arrange(&arrangers[2], bank->gpus, engines.first,
                   (struct ry_groups){0, worker_gpus, engines.first / worker_gpus});
        placing->plan->idle_gpus +=
            (uint32_t)(bank->count - ry_max(allotment->trainer_gpus,
                                            engines.first + engines.size * engines.count));
    }
}

static char **ids_of(Ry__Gpu *const *gpus, size_t count, struct ry_arena *arena)
{
    char **ids = ry_arena_array(arena, count, sizeof *ids);

    for (size_t i = 0; ids && i < count; i++)
        ids[i] = gpus[i]->id;
    return ids;
}

static void list_nodes(struct placing *placing)
{
    const struct ry_pool *pool = placing->pool;
    Ry__Plan *plan = placing->plan;

    for (size_t i = 0; i < pool->node_count; i++) {
        const Ry__Node *node = pool->nodes[i];
        Ry__PlanNode *listed = ry_message_add(&ry__plan_node__descriptor, &plan->nodes,
                                              &plan->n_nodes, placing->arena);

        if (!listed)
            return;
        listed->name = node->name;
        listed->address = *node->address         ? node->address
                          : pool->node_count > 1 ? node->name
                                                 : ry_message_text("127.0.0.1");
        listed->gpus = ids_of(node->gpus, node->n_gpus, placing->arena);
        listed->n_gpus = node->n_gpus;
    }
    for (const struct ry_bank *bank = pool->banks; bank < pool->banks + pool->bank_count; bank++) {
        char **types = &plan->nodes[bank->node]->gpu_types;
        const char *name = pool->types[bank->type].name;

        *types = ry_message_text(
            **types ? ry_arena_format(placing->arena, "%s + %s", *types, *name ? name : "unnamed")
                    : name);
    }
}

static uint32_t take_port(struct placing *placing, size_t node_index)
{
    const Ry__Node *node = placing->pool->nodes[node_index];
    const struct ry_held *taken = placing->pool->inventory->taken;
    const char *host = *node->address ? node->address : node->name;
    uint32_t base = (uint32_t)placing->rules->request->base_port;
    uint32_t port = (uint32_t)ry_max(ry_string_map_get(&placing->next_ports, host), base);

    while (ry_held_has_port(taken, placing->plan->nodes[node_index]->address, port) ||
           ry_held_has_port(taken, node->name, port))
        port++;
    if (port > UINT16_MAX)
        placing->has_failed = !ry_fail(
            placing->error, "%s runs out of ports, counting from `base_port` %u", host, base);
    ry_string_map_put(&placing->next_ports, host, port + 1);
    return port;
}

static void begin_role(struct placing *placing, const char *role)
{
    placing->role = role;
    placing->first_worker = placing->plan->n_workers;
    memset(placing->local_ranks, 0, placing->pool->node_count * sizeof *placing->local_ranks);
}

/* `leader` is the worker that it meets the others at; NULL if that is this one. */
static Ry__Worker *add_worker(struct placing *placing, size_t node, Ry__Gpu *const *gpus,
                              size_t count, const Ry__Worker *leader)
{
    Ry__Plan *plan = placing->plan;
    Ry__Worker *worker =
        ry_message_add(&ry__worker__descriptor, &plan->workers, &plan->n_workers, placing->arena);

    if (!worker || !(worker->gpus = ids_of(gpus, count, placing->arena)) ||
        !(worker->env = ry_arena_array(placing->arena, MOST_VARIABLES, sizeof(void *))))
        return NULL;
    worker->n_gpus = count;
    worker->role = ry_message_text(placing->role);
    worker->node = (uint32_t)node;
    worker->rank = (uint32_t)(plan->n_workers - 1 - placing->first_worker);
    worker->local_rank = placing->local_ranks[node]++;
    worker->link = ry_message_text(ry_weakest_link(gpus, count));
    worker->master_addr = leader ? leader->master_addr : plan->nodes[node]->address;
    worker->master_port = leader ? leader->master_port : take_port(placing, node);
    return worker;
}

static void set_text(Ry__Worker *worker, const char *name, const char *value,
                     struct ry_arena *arena)
{
    Ry__Worker__EnvEntry *entry = ry_message_new(&ry__worker__env_entry__descriptor, arena);

    if (!entry)
        return;
    entry->key = ry_message_text(name);
    entry->value = ry_message_text(value);
    worker->env[worker->n_env++] = entry;
}

/* By hand, as printf would be most of a large plan's time. */
static void set_number(Ry__Worker *worker, const char *name, size_t number, struct ry_arena *arena)
{
    enum { ROOM = 12 };
    char *start = ry_arena_array(arena, ROOM, 1);

    if (!start)
        return;
    start += ROOM - 1;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    set_text(worker, name, start, arena);
}

static void set_shared_variables(Ry__Worker *worker, const char *devices, struct ry_arena *arena)
{
    set_text(worker, "CUDA_VISIBLE_DEVICES", devices, arena);
    set_text(worker, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", arena);
    set_text(worker, "MASTER_ADDR", worker->master_addr, arena);
    set_number(worker, "MASTER_PORT", worker->master_port, arena);
}

static const char *join_ids(Ry__Gpu *const *gpus, size_t count, struct ry_arena *arena)
{
    size_t size = 1;

    for (size_t i = 0; i < count; i++)
        size += strlen(gpus[i]->id) + 1;
    char *list = ry_arena_array(arena, size, 1);
    char *end = list;

    for (size_t i = 0; list && i < count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), gpus[i]->id);
    return list ? list : "";
}

static void add_trainers_on(struct placing *placing, size_t node, size_t node_rank,
                            Ry__Gpu *const *gpus, size_t count, const char *devices)
{
    const struct ry_rules *rules = placing->rules;
    struct ry_arena *arena = placing->arena;
    size_t workers = ry_trainer_workers(rules, count);
    Ry__Worker shared = RY__WORKER__INIT;

    for (size_t i = 0; i < workers; i++) {
        size_t position = i / rules->gpu_workers * rules->worker_gpus;
        Ry__Worker *worker =
            add_worker(placing, node, gpus + position, rules->worker_gpus,
                       placing->plan->n_workers ? placing->plan->workers[0] : NULL);

        if (!worker)
            return;
        worker->node_rank = (uint32_t)node_rank;
        worker->device_id = (uint32_t)position;
        if (i == 0) {
            set_shared_variables(worker, devices, arena);
            set_number(worker, "WORLD_SIZE",
                       ry_trainer_workers(rules, placing->search->best->trainer_gpus), arena);
            set_number(worker, "LOCAL_WORLD_SIZE", workers, arena);
            set_number(worker, "GROUP_RANK", node_rank, arena);
            set_number(worker, "NODE_RANK", node_rank, arena);
            shared = *worker;
        }
        for (; worker->n_env < shared.n_env; worker->n_env++)
            worker->env[worker->n_env] = shared.env[worker->n_env];
        set_number(worker, "RANK", worker->rank, arena);
        set_number(worker, "LOCAL_RANK", worker->local_rank, arena);
        set_number(worker, "ROLLYARD_DEVICE_ID", position, arena);
    }
}

static bool add_trainers(struct placing *placing)
{
    const struct ry_pool *pool = placing->pool;
    size_t node_rank = 0;
    size_t listed_bytes = 0;

    begin_role(placing, RY_TRAINER);
    for (size_t bank = 0, node = 0; node < pool->node_count; node++) {
        Ry__Gpu *gpus[RY_MOST_GPUS_ON_A_NODE];
        size_t count = 0;

        for (; bank < pool->bank_count && pool->banks[bank].node == node; bank++)
            for (size_t i = 0; i < placing->allotments[bank].trainer_gpus; i++)
                gpus[count++] = pool->banks[bank].gpus[i];
        if (!count)
            continue;
        const char *devices = join_ids(gpus, count, placing->arena);

        listed_bytes += strlen(devices) * ry_trainer_workers(placing->rules, count);
        if (listed_bytes > LONGEST_DEVICE_LISTS)
            return ry_fail(placing->error,
                           "the trainers' lists of devices would pass the limit of 128 MiB");
        add_trainers_on(placing, node, node_rank++, gpus, count, devices);
    }
    return true;
}

static void add_servers(struct placing *placing, size_t node, Ry__Gpu *const *gpus,
                        struct ry_groups pieces, size_t nodes_each)
{
    const Ry__Plan *plan = placing->plan;

    for (size_t i = 0; i < pieces.count && !placing->arena->failed; i++) {
        Ry__Gpu *const *own = gpus + pieces.first + i * pieces.size;
        size_t rank = plan->n_workers - placing->first_worker;
        size_t node_rank = rank % nodes_each;
        Ry__Worker *worker =
            add_worker(placing, node, own, pieces.size,
                       node_rank ? plan->workers[plan->n_workers - node_rank] : NULL);

        if (!worker || !(worker->server = ry_message_new(&ry__server__descriptor, placing->arena)))
            return;
        worker->node_rank = (uint32_t)node_rank;
        worker->server->index = (uint32_t)(rank / nodes_each);
        worker->server->port = take_port(placing, node);
        worker->server->nccl_port = take_port(placing, node);
        set_shared_variables(worker, join_ids(own, pieces.size, placing->arena), placing->arena);
    }
}

static void add_engines_and_judges(struct placing *placing)
{
    const struct ry_pool *pool = placing->pool;
    size_t piece = placing->search->piece;
    size_t judge_tp = (size_t)placing->rules->request->judge_tp;

    begin_role(placing, RY_ENGINE);
    for (size_t type = 0; type < pool->type_count; type++)
        for (size_t i = 0; i < pool->bank_count; i++)
            if (pool->banks[i].type == type)
                add_servers(placing, pool->banks[i].node, pool->banks[i].gpus,
                            (struct ry_groups){first_engine_gpu(placing, i), piece,
                                               placing->allotments[i].pieces},
                            placing->search->tp / piece);
    begin_role(placing, RY_JUDGE);
    for (const struct ry_bank *bank = pool->banks; bank < pool->banks + pool->bank_count; bank++)
        add_servers(placing, bank->node, bank->gpus,
                    (struct ry_groups){bank->count, judge_tp, bank->judge_gpus / judge_tp}, 1);
}

bool ry_place_workers(const struct ry_rules *rules, struct ry_pool *pool,
                      const struct ry_search *search, Ry__Plan *plan, struct ry_arena *arena,
                      struct ry_error *error)
{
    struct placing placing = {
        rules, pool, search, plan, arena, error, .next_ports = {.arena = arena}};
    size_t trainers = ry_trainer_workers(rules, search->best->trainer_gpus);

    if (trainers > MOST_WORKERS)
        return ry_fail(error, "there would be %zu trainer workers, and the limit is %d", trainers,
                       MOST_WORKERS);
    placing.allotments = ry_arena_array(arena, pool->bank_count, sizeof *placing.allotments);
    placing.local_ranks = ry_arena_array(arena, pool->node_count, sizeof *placing.local_ranks);
    list_nodes(&placing);
    if (!placing.allotments || !placing.local_ranks || arena->failed)
        return ry_fail(error, "out of memory");
    allot(&placing);
    arrange(&placing);
    if (!add_trainers(&placing))
        return false;
    add_engines_and_judges(&placing);
    return !placing.has_failed;
}
