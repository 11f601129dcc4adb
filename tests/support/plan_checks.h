/* plan_checks.h: what must be true of every plan. For the property tests and the fuzzer. */
#ifndef RY_TESTS_SUPPORT_PLAN_CHECKS_H
#define RY_TESTS_SUPPORT_PLAN_CHECKS_H

#include "placement/launch/emitter.h"
#include "placement/launch/launch.h"
#include "placement/planning/string_map.h"

#include <stdlib.h>

struct audit {
    const Ry__Plan *plan;
    struct ry_arena *arena;
    struct ry_string_map counts;
    const char *fault; /* The first claim that was not true. */
};

static inline void claim(struct audit *audit, bool holds, const char *words)
{
    if (!holds && !audit->fault)
        audit->fault = words;
}

/* Returns how often this was counted before. */
static inline size_t tally(struct audit *audit, const char *what, const char *where, size_t which)
{
    const char *key = ry_arena_format(audit->arena, "%s %s %zu", what, where, which);
    size_t before = ry_string_map_get(&audit->counts, key);

    ry_string_map_put(&audit->counts, key, before + 1);
    return before;
}

static inline size_t number_in(const Ry__Worker *worker, const char *variable)
{
    return strtoul(ry_worker_variable(worker, variable), NULL, 10);
}

static inline void audit_devices(struct audit *audit, const Ry__Worker *worker)
{
    const Ry__Plan *plan = audit->plan;
    const char *listed =
        ry_arena_format(audit->arena, "%s,", ry_worker_variable(worker, "CUDA_VISIBLE_DEVICES"));
    bool may_share = strcmp(plan->mode, "colocate") == 0 && ry_worker_is(worker, RY_ENGINE);

    for (size_t i = 0; listed && i < worker->device_id; i++)
        listed = strchr(listed, ',') ? strchr(listed, ',') + 1 : NULL;
    for (size_t i = 0; i < worker->n_gpus; i++) {
        const char *id = worker->gpus[i];
        size_t size = strlen(id);
        size_t before = tally(audit, may_share ? "shared" : "gpu", id, worker->node);

        claim(audit, ry_position_on(plan->nodes[worker->node], id) != RY_NOT_FOUND,
              "a worker's GPUs are on its node");
        claim(audit,
              before == 0 ||
                  (!worker->server && (double)(before + 1) * plan->gpus_per_worker <= 1 + 1e-6),
              "no GPU is overcommitted");
        if (tally(audit, "used", id, worker->node) == 0)
            tally(audit, "in use", "", 0);
        listed = listed && strncmp(listed, id, size) == 0 && listed[size] == ',' ? listed + size + 1
                                                                                 : NULL;
        claim(audit, listed != NULL, "device_id points at the worker's own GPUs");
    }
}

static inline void audit_port(struct audit *audit, const Ry__Worker *worker, size_t port)
{
    claim(audit,
          port >= 1024 && port <= UINT16_MAX &&
              !tally(audit, "port", audit->plan->nodes[worker->node]->address, port),
          "no two listen on one port");
}

static inline void audit_trainer(struct audit *audit, size_t index, size_t trainers)
{
    const Ry__Worker *worker = audit->plan->workers[index];
    const Ry__Worker *first_here = audit->plan->workers[index - worker->local_rank];
    const Ry__Worker *previous = audit->plan->workers[index ? index - 1 : 0];

    claim(audit,
          strcmp(ry_worker_variable(worker, "CUDA_VISIBLE_DEVICES"),
                 ry_worker_variable(first_here, "CUDA_VISIBLE_DEVICES")) == 0,
          "a node's trainers see the same devices");
    claim(audit,
          number_in(worker, "WORLD_SIZE") == trainers &&
              number_in(worker, "RANK") == worker->rank &&
              number_in(worker, "LOCAL_RANK") == worker->local_rank &&
              number_in(worker, "GROUP_RANK") == worker->node_rank &&
              number_in(worker, "ROLLYARD_DEVICE_ID") == worker->device_id &&
              worker->local_rank < number_in(worker, "LOCAL_WORLD_SIZE"),
          "the environment has the worker's ranks");
    claim(audit, worker->node_rank == (index ? previous->node_rank + (worker->local_rank == 0) : 0),
          "node ranks are dense");
    claim(audit, (size_t)audit->plan->batch_size * audit->plan->repeat_times % trainers == 0,
          "the batch divides among the trainers");
}

static inline void audit_worker(struct audit *audit, size_t index, size_t trainers)
{
    const Ry__Plan *plan = audit->plan;
    const Ry__Worker *worker = plan->workers[index];
    const Ry__Worker *leader = plan->workers[worker->server ? index - worker->node_rank : 0];

    claim(audit, worker->rank == tally(audit, "rank", worker->role, 0),
          "ranks are dense in a role");
    claim(audit, worker->local_rank == tally(audit, "local rank", worker->role, worker->node),
          "local ranks are dense");
    claim(audit,
          strcmp(worker->master_addr, plan->nodes[leader->node]->address) == 0 &&
              worker->master_port == leader->master_port &&
              number_in(worker, "MASTER_PORT") == worker->master_port,
          "a group meets on its first node");
    audit_devices(audit, worker);
    if (worker == leader)
        audit_port(audit, worker, worker->master_port);
    if (!worker->server) {
        audit_trainer(audit, index, trainers);
        return;
    }
    audit_port(audit, worker, worker->server->port);
    audit_port(audit, worker, worker->server->nccl_port);
    if (ry_worker_is(worker, RY_ENGINE))
        claim(
            audit,
            worker->n_gpus * plan->nodes_per_engine == plan->tp &&
                worker->server->index * plan->nodes_per_engine + worker->node_rank ==
                    worker->rank &&
                !tally(audit, "engine on", plan->nodes[worker->node]->name, worker->server->index),
            "an engine has tp GPUs, and one worker on each of its nodes");
}

/* Both return NULL if all is well. */
static inline const char *plan_fault(const Ry__Plan *plan, struct ry_arena *arena)
{
    struct audit audit = {plan, arena, .counts = {.arena = arena}};
    size_t trainers = 0;
    size_t gpus = 0;

    if (!ry_plan_is_sound(plan))
        return "the plan is sound";
    while (trainers < plan->n_workers && !plan->workers[trainers]->server)
        trainers++;
    for (size_t i = 0; i < plan->n_workers; i++)
        audit_worker(&audit, i, ry_max(trainers, 1));
    for (size_t i = 0; i < plan->n_nodes; i++)
        gpus += plan->nodes[i]->n_gpus;
    claim(&audit, tally(&audit, "in use", "", 0) + plan->idle_gpus == gpus,
          "each GPU is in use, or counted as idle");
    claim(&audit,
          tally(&audit, "rank", RY_ENGINE, 0) == (size_t)plan->engines * plan->nodes_per_engine,
          "every engine has its workers");
    return audit.fault;
}

static inline const char *emit_fault(const Ry__Plan *plan, struct ry_arena *arena)
{
    static const char *const forms[] = {"table", "verl",   "slime", "trinity", "torchrun",
                                        "vllm",  "sglang", "ray",   "compose"};

    for (size_t i = 0; i < RY_COUNT(forms); i++) {
        Ry__Plan copy = *plan;
        struct ry_error error = {""};
        enum ry_code code = ry_launch_emit(&copy, forms[i], NULL, arena, &error);

        if (code ? code != RY_FAILED_PRECONDITION || !*error.message : !*copy.launch)
            return "each form is emitted, or refused with a reason";
    }
    return NULL;
}

#endif
