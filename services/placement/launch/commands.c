/* A plan as shell scripts that run torchrun, vLLM or SGLang. */

#include "placement/launch/emitter.h"

typedef void server_writer(struct ry_buffer *out, const Ry__Plan *plan, const Ry__Worker *worker,
                           const char *model, struct ry_arena *arena);

void ry_write_torchrun(struct ry_buffer *out, const Ry__Worker *worker, size_t nodes,
                       struct ry_arena *arena)
{
    ry_buffer_format(out,
                     "torchrun --nnodes %zu --nproc-per-node %s --node-rank %u --master-addr %s "
                     "--master-port %u",
                     nodes, ry_shell_word(ry_worker_variable(worker, "LOCAL_WORLD_SIZE"), arena),
                     worker->node_rank, ry_shell_word(worker->master_addr, arena),
                     worker->master_port);
}

static bool spans_nodes(const Ry__Plan *plan, const Ry__Worker *worker)
{
    return ry_worker_is(worker, RY_ENGINE) && plan->nodes_per_engine > 1;
}

static size_t tp_of(const Ry__Plan *plan, const Ry__Worker *worker)
{
    return ry_worker_is(worker, RY_ENGINE) ? plan->tp : worker->n_gpus;
}

void ry_write_vllm(struct ry_buffer *out, const Ry__Plan *plan, const Ry__Worker *worker,
                   const char *model, struct ry_arena *arena)
{
    ry_buffer_format(out, "vllm serve %s --tensor-parallel-size %zu", model, tp_of(plan, worker));
    if (ry_worker_is(worker, RY_ENGINE))
        ry_buffer_format(out, " --gpu-memory-utilization %.15g", plan->memory_utilization);
    if (ry_worker_is(worker, RY_ENGINE) && plan->context)
        ry_buffer_format(out, " --max-model-len %u", plan->context);
    if (spans_nodes(plan, worker))
        ry_buffer_format(out, " --nnodes %u --node-rank %u --master-addr %s --master-port %u",
                         plan->nodes_per_engine, worker->node_rank,
                         ry_shell_word(worker->master_addr, arena), worker->master_port);
    if (worker->node_rank > 0)
        ry_buffer_format(out, " --headless");
    else
        ry_buffer_format(out, " --host %s --port %u", plan->nodes[worker->node]->address,
                         worker->server->port);
}

void ry_write_sglang(struct ry_buffer *out, const Ry__Plan *plan, const Ry__Worker *worker,
                     const char *model, struct ry_arena *arena)
{
    const char *meeting = strchr(worker->master_addr, ':')
                              ? ry_arena_format(arena, "[%s]", worker->master_addr)
                              : worker->master_addr;

    ry_buffer_format(out, "python3 -m sglang.launch_server --model-path %s --tp-size %zu", model,
                     tp_of(plan, worker));

    /* Its fraction leaves out activations, so its own choice is better unless ours is a limit. */
    if (ry_worker_is(worker, RY_ENGINE) && plan->limits_memory)
        ry_buffer_format(out, " --mem-fraction-static %.15g", plan->memory_utilization);
    if (ry_worker_is(worker, RY_ENGINE) && plan->context)
        ry_buffer_format(out, " --context-length %u", plan->context);
    if (spans_nodes(plan, worker))
        ry_buffer_format(
            out, " --nnodes %u --node-rank %u --dist-init-addr %s", plan->nodes_per_engine,
            worker->node_rank,
            ry_shell_word(ry_arena_format(arena, "%s:%u", meeting, worker->master_port), arena));
    ry_buffer_format(out, " --host %s --port %u --nccl-port %u", plan->nodes[worker->node]->address,
                     worker->server->port, worker->server->nccl_port);
}

static void begin_command(struct ry_emitter *emitter, const Ry__Worker *worker, const char *what)
{
    ry_buffer_format(
        &emitter->out, "# %s, on %s\nCUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=%s ", what,
        emitter->plan->nodes[worker->node]->name,
        ry_shell_word(ry_worker_variable(worker, "CUDA_VISIBLE_DEVICES"), emitter->arena));
}

/* A script runs on one machine, so it should hold the commands of exactly one. */
static bool check_work(struct ry_emitter *emitter, bool is_for_servers)
{
    Ry__Plan *plan = emitter->plan;
    const char *role = is_for_servers ? "engines" : "trainers";
    const Ry__PlanNode *first = NULL;
    bool has_several = false;

    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        if (!worker->server == is_for_servers)
            continue;
        if (worker->node == emitter->only_node)
            return true;
        first = first ? first : plan->nodes[worker->node];
        has_several |= first != plan->nodes[worker->node];
    }
    if (!first)
        return ry_fail(emitter->error, "this plan has no %s to start", role);
    if (emitter->only_node != RY_NOT_FOUND)
        return ry_fail(emitter->error, "%s has no %s; the first are on %s",
                       plan->nodes[emitter->only_node]->address, role, first->address);
    if (has_several)
        ry_plan_warn(plan, emitter->arena,
                     "this script has the %s of several nodes: write one for each, "
                     "with `only_node` such as %s",
                     role, first->address);
    return true;
}

bool ry_emit_torchrun(struct ry_emitter *emitter)
{
    Ry__Plan *plan = emitter->plan;
    size_t nodes = ry_spread_of(emitter, RY_TRAINER).nodes;

    if (!check_work(emitter, false))
        return false;
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        if (worker->server || worker->local_rank > 0 || !ry_emitter_shows(emitter, worker->node))
            continue;
        begin_command(emitter, worker, "The trainers");
        ry_write_torchrun(&emitter->out, worker, nodes, emitter->arena);
        ry_buffer_format(&emitter->out, " \"$@\"\n");
    }
    if (plan->gpus_per_worker > 1)
        ry_plan_warn(plan, emitter->arena,
                     "a worker's first device is LOCAL_RANK * %g, not LOCAL_RANK",
                     plan->gpus_per_worker);
    else if (plan->gpus_per_worker <= 0.5)
        ry_plan_warn(plan, emitter->arena,
                     "a worker's device is LOCAL_RANK * torch.cuda.device_count() // "
                     "LOCAL_WORLD_SIZE, not LOCAL_RANK");
    return true;
}

static bool emit_servers(struct ry_emitter *emitter, server_writer *write)
{
    const Ry__Plan *plan = emitter->plan;
    const char *model =
        *plan->model_path ? ry_shell_word(plan->model_path, emitter->arena) : "\"${MODEL:?}\"";

    if (!check_work(emitter, true))
        return false;
    ry_buffer_format(&emitter->out, "pids=\ntrap 'kill $pids; wait; exit 1' HUP INT TERM\n");
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];
        bool is_engine = ry_worker_is(worker, RY_ENGINE);

        if (!worker->server || !ry_emitter_shows(emitter, worker->node))
            continue;
        begin_command(emitter, worker,
                      ry_arena_format(emitter->arena, "%s %u", is_engine ? "Engine" : "Judge",
                                      worker->server->index));
        write(&emitter->out, plan, worker, is_engine ? model : "\"${JUDGE_MODEL:?}\"",
              emitter->arena);
        ry_buffer_format(&emitter->out, "%s &\npids=\"$pids $!\"\n", is_engine ? " \"$@\"" : "");
    }
    ry_buffer_format(
        &emitter->out,
        "failed=0\nfor pid in $pids; do wait \"$pid\" || failed=1; done\nexit $failed\n");
    return true;
}

bool ry_emit_vllm(struct ry_emitter *emitter)
{
    Ry__Plan *plan = emitter->plan;
    bool has_uuids = false;

    for (size_t i = 0; i < plan->n_workers; i++)
        has_uuids |= plan->workers[i]->server && !ry_is_digit(*plan->workers[i]->gpus[0]);
    if (has_uuids)
        ry_plan_warn(plan, emitter->arena,
                     "older vLLM releases, such as 0.20, fail on a UUID in CUDA_VISIBLE_DEVICES");
    return emit_servers(emitter, ry_write_vllm);
}

bool ry_emit_sglang(struct ry_emitter *emitter)
{
    return emit_servers(emitter, ry_write_sglang);
}
