/* A plan as the settings of verl, slime and Trinity-RFT, which start their own workers on Ray. */
#include "placement/launch/emitter.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static bool is_mode(const Ry__Plan *plan, enum ry_mode mode)
{
    return strcmp(plan->mode, ry_mode_names[mode]) == 0;
}

static const char *engine_type(const Ry__Plan *plan)
{
    return *plan->engine_type ? plan->engine_type : "vllm";
}

static uint64_t samples_of(const Ry__Plan *plan)
{
    return (uint64_t)plan->batch_size * plan->repeat_times;
}

/* What all three need: a worker to a GPU, and as many of them on each trainer node. */
static bool check_trainers(struct ry_emitter *emitter, const char *name, struct ry_spread *trainers)
{
    Ry__Plan *plan = emitter->plan;

    if (plan->trainer_gpus && plan->gpus_per_worker != 1)
        return ry_fail(emitter->error,
                       "%s runs one trainer worker on each GPU, so `gpus_per_worker` must be 1",
                       name);
    *trainers = ry_spread_of(emitter, RY_TRAINER);
    if (trainers->least != trainers->most)
        return ry_fail(emitter->error,
                       "%s needs as many trainer GPUs on each of their nodes, but this plan has "
                       "%zu on one and %zu on another: see `split`, or `emit` torchrun",
                       name, trainers->most, trainers->least);
    if (plan->names_devices)
        ry_plan_warn(plan, emitter->arena,
                     "%s lets Ray pick the devices, so start Ray on each node with "
                     "CUDA_VISIBLE_DEVICES set to this plan's GPUs there",
                     name);
    return true;
}

/* The GPUs of every node; 0, after a failure, if they differ. */
static size_t node_size(struct ry_emitter *emitter, const char *name)
{
    const Ry__Plan *plan = emitter->plan;

    for (size_t i = 0; i < plan->n_nodes; i++)
        if (plan->nodes[i]->n_gpus != plan->nodes[0]->n_gpus || !plan->nodes[i]->n_gpus)
            return ry_fail(emitter->error,
                           "%s needs nodes that are alike, but %s has %zu GPUs and %s has %zu: "
                           "pick some with `nodes` and `gpus_per_node`",
                           name, plan->nodes[0]->name, plan->nodes[0]->n_gpus, plan->nodes[i]->name,
                           plan->nodes[i]->n_gpus);
    return plan->nodes[0]->n_gpus;
}

static bool check_whole_nodes(struct ry_emitter *emitter, const char *name,
                              struct ry_spread trainers, size_t size)
{
    return trainers.nodes <= 1 || trainers.most == size ||
           ry_fail(emitter->error,
                   "%s fills one node with trainers before the next, but this plan has %zu on each "
                   "of %zu nodes of %zu: see `split`",
                   name, trainers.most, trainers.nodes, size);
}

__attribute__((format(printf, 2, 3))) static void add_word(struct ry_emitter *emitter,
                                                           const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *word = ry_arena_vformat(emitter->arena, format, arguments);

    va_end(arguments);
    ry_buffer_format(&emitter->out, "%s%s", emitter->out.size ? " " : "",
                     ry_shell_word(word, emitter->arena));
}

static bool is_plain_for_hydra(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "_-/.");
}

static const char *hydra_text(const char *text, struct ry_arena *arena)
{
    bool is_plain = !text[ry_str_skip(ry_str_of(text), 0, is_plain_for_hydra)];

    return is_plain && (ry_is_letter(*text) || *text == '/') ? text : ry_quoted(text, arena);
}

/* verl gives each engine a pool of its own, so only the product counts, and what fits on a node. */
static void add_verl_pool(struct ry_emitter *emitter, const char *prefix, struct ry_spread spread)
{
    add_word(emitter, "%s.nnodes=%zu", prefix, spread.gpus / ry_max(spread.common_divisor, 1));
    add_word(emitter, "%s.n_gpus_per_node=%zu", prefix, spread.common_divisor);
}

static void add_verl_rollout(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;

    add_word(emitter, "actor_rollout_ref.rollout.name=%s",
             hydra_text(engine_type(plan), emitter->arena));
    add_word(emitter, "actor_rollout_ref.rollout.n=%u", plan->repeat_times);
    add_word(emitter, "actor_rollout_ref.rollout.tensor_model_parallel_size=%u", plan->tp);
    add_word(emitter, "actor_rollout_ref.rollout.data_parallel_size=1");
    add_word(emitter, "actor_rollout_ref.rollout.gpu_memory_utilization=%.15g",
             plan->memory_utilization);
    if (plan->context)
        add_word(emitter, "actor_rollout_ref.rollout.max_model_len=%u", plan->context);
}

bool ry_emit_verl(struct ry_emitter *emitter)
{
    Ry__Plan *plan = emitter->plan;
    struct ry_spread engines = ry_spread_of(emitter, RY_ENGINE);
    struct ry_spread judges = ry_spread_of(emitter, RY_JUDGE);
    struct ry_spread trainers = {0};

    if (!check_trainers(emitter, "verl", &trainers))
        return false;
    if (is_mode(plan, RY_COLOCATE) && engines.gpus != trainers.gpus)
        return ry_fail(
            emitter->error,
            "verl puts engines on all %zu trainer GPUs and no others, but this plan's take %zu",
            trainers.gpus, engines.gpus);
    add_verl_pool(emitter, "trainer", trainers.gpus ? trainers : engines);
    if (*plan->model_path)
        add_word(emitter, "actor_rollout_ref.model.path=%s",
                 hydra_text(plan->model_path, emitter->arena));
    if (trainers.gpus) {
        add_word(emitter, "data.train_batch_size=%u", plan->batch_size);
        add_word(emitter, "actor_rollout_ref.actor.ppo_mini_batch_size=%u", plan->batch_size);
        add_word(emitter, "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1");
        add_word(emitter, "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=1");
        add_word(emitter, "actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu=1");
    }
    if (engines.gpus)
        add_verl_rollout(emitter);
    else
        add_word(emitter, "actor_rollout_ref.rollout.n=%u", plan->repeat_times);
    if (is_mode(plan, RY_BOTH)) {
        add_word(emitter, "actor_rollout_ref.hybrid_engine=False");
        add_verl_pool(emitter, "rollout", engines);
        ry_plan_warn(plan, emitter->arena,
                     "separate pools are for verl.experimental.one_step_off_policy.main_ppo; for "
                     "verl.trainer.main_ppo use `mode` colocate");
    }
    if (judges.gpus) {
        ry_plan_warn(plan, emitter->arena,
                     "the judges' GPUs are verl's pool for a reward model: add "
                     "reward.reward_model.enable=True, its model_path and its rollout.name");
        add_word(emitter, "reward.reward_model.enable_resource_pool=True");
        add_verl_pool(emitter, "reward.reward_model", judges);
        add_word(emitter, "reward.reward_model.rollout.tensor_model_parallel_size=%zu",
                 judges.worker_gpus);
    }
    ry_buffer_append_char(&emitter->out, '\n');
    return true;
}

static void add_flag(struct ry_emitter *emitter, const char *flag, uint64_t value)
{
    add_word(emitter, "%s", flag);
    add_word(emitter, "%" PRIu64, value);
}

static bool check_slime(struct ry_emitter *emitter, struct ry_spread trainers, size_t size)
{
    Ry__Plan *plan = emitter->plan;
    size_t piece = ry_min(plan->tp, size);

    if (!check_whole_nodes(emitter, "slime", trainers, size))
        return false;
    if (plan->judge_gpus)
        ry_plan_warn(plan, emitter->arena,
                     "slime does not start judges; these flags only leave their GPUs free");
    if (!plan->engines)
        return true;
    if (*plan->engine_type && strcmp(plan->engine_type, "sglang") != 0)
        return ry_fail(emitter->error, "slime runs only SGLang, but `engine_type` is %s",
                       plan->engine_type);
    if (plan->n_nodes > 1 &&
        (size % piece || plan->tp % piece || (is_mode(plan, RY_BOTH) && trainers.gpus % piece)))
        return ry_fail(emitter->error,
                       "slime takes GPUs in one run, so after %zu trainer GPUs on nodes of %zu an "
                       "engine of `tp` %u would straddle two",
                       trainers.gpus, size, plan->tp);
    if (plan->n_nodes > 1 && is_mode(plan, RY_BOTH) && trainers.gpus % size)
        ry_plan_warn(plan, emitter->arena,
                     "the engines start in mid-node, where slime may give one of them the wrong "
                     "host: THUDM/slime#2373");
    return true;
}

/* slime asserts that the two agree, so either flag of ours would stop a script that has the other.
 */
static void ask_for_slime_steps(struct ry_emitter *emitter)
{
    ry_plan_warn(emitter->plan, emitter->arena,
                 "slime also needs your --num-steps-per-rollout or --global-batch-size: "
                 "1 or %" PRIu64 " for one optimiser step a batch",
                 samples_of(emitter->plan));
}

bool ry_emit_slime(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;
    size_t size = node_size(emitter, "slime");
    struct ry_spread trainers = {0};

    if (!size || !check_trainers(emitter, "slime", &trainers) ||
        !check_slime(emitter, trainers, size))
        return false;
    if (trainers.gpus) {
        add_flag(emitter, "--actor-num-nodes", trainers.nodes);
        add_flag(emitter, "--actor-num-gpus-per-node", trainers.most);
    }
    if (plan->engines) {
        add_flag(emitter, "--rollout-num-gpus", (uint64_t)plan->engines * plan->tp);
        add_flag(emitter, "--rollout-num-gpus-per-engine", plan->tp);
    }
    add_flag(emitter, "--num-gpus-per-node", size);
    if (plan->batch_size) {
        add_flag(emitter, "--rollout-batch-size", plan->batch_size);
        if (trainers.gpus)
            ask_for_slime_steps(emitter);
    }
    add_flag(emitter, "--n-samples-per-prompt", plan->repeat_times);
    if (plan->engines && plan->context)
        add_flag(emitter, "--sglang-context-length", plan->context);
    if (*plan->model_path) {
        add_word(emitter, "--hf-checkpoint");
        add_word(emitter, "%s", plan->model_path);
    }
    if (!is_mode(plan, RY_BOTH))
        add_word(emitter, is_mode(plan, RY_COLOCATE) ? "--colocate"
                          : plan->engines            ? "--debug-rollout-only"
                                                     : "--debug-train-only");
    if (plan->engines && plan->limits_memory)
        ry_buffer_format(&emitter->out, " --sglang-mem-fraction-static %.15g",
                         plan->memory_utilization);
    ry_buffer_append_char(&emitter->out, '\n');
    return true;
}

static bool check_trinity(struct ry_emitter *emitter, struct ry_spread trainers, size_t size)
{
    const Ry__Plan *plan = emitter->plan;

    if (is_mode(plan, RY_COLOCATE) && plan->n_nodes * size > 1)
        return ry_fail(
            emitter->error,
            "Trinity-RFT colocates only on exactly one GPU, and there are %zu: use `mode` both",
            plan->n_nodes * size);
    if (trainers.gpus && (plan->idle_gpus || (!plan->engines && plan->judge_gpus)))
        return ry_fail(
            emitter->error,
            "Trinity-RFT would give its trainers the %u GPUs that this plan keeps from them",
            plan->idle_gpus + (plan->engines ? 0 : plan->judge_gpus));
    if (plan->tp > size && plan->tp % size)
        return ry_fail(emitter->error,
                       "Trinity-RFT needs `tp` %u to be a multiple of a node's %zu GPUs", plan->tp,
                       size);
    return check_whole_nodes(emitter, "Trinity-RFT", trainers, size);
}

static void add_trinity_engines(struct ry_emitter *emitter, const char *start, size_t count,
                                size_t tp)
{
    ry_buffer_format(&emitter->out,
                     "%sengine_type: %s\n    engine_num: %zu\n    tensor_parallel_size: %zu\n",
                     start, ry_quoted(engine_type(emitter->plan), emitter->arena), count, tp);
}

bool ry_emit_trinity(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;
    struct ry_buffer *out = &emitter->out;
    size_t size = node_size(emitter, "Trinity-RFT");
    struct ry_spread judges = ry_spread_of(emitter, RY_JUDGE);
    struct ry_spread trainers = {0};

    if (!size || !check_trainers(emitter, "Trinity-RFT", &trainers) ||
        !check_trinity(emitter, trainers, size))
        return false;
    ry_buffer_format(out, "mode: %s\ncluster:\n  node_num: %zu\n  gpu_per_node: %zu\n",
                     is_mode(plan, RY_GENERATE) ? "explore" : plan->mode, plan->n_nodes, size);
    if (*plan->model_path || plan->context)
        ry_buffer_format(out, "model:\n");
    if (*plan->model_path)
        ry_buffer_format(out, "  model_path: %s\n", ry_quoted(plan->model_path, emitter->arena));
    if (plan->context)
        ry_buffer_format(out, "  max_model_len: %u\n", plan->context);
    if (plan->batch_size)
        ry_buffer_format(out, "buffer:\n  batch_size: %u\n", plan->batch_size);
    if (!plan->engines) /* Trinity-RFT derives it only where it also explores. */
        ry_buffer_format(out, "  train_batch_size: %" PRIu64 "\n", samples_of(plan));
    ry_buffer_format(out, "algorithm:\n  repeat_times: %u\n", plan->repeat_times);
    if (!plan->engines)
        return true;
    add_trinity_engines(emitter, "explorer:\n  rollout_model:\n    ", plan->engines, plan->tp);
    ry_buffer_format(out, "    nnodes: %u\n    gpu_memory_utilization: %.15g\n",
                     plan->nodes_per_engine, plan->memory_utilization);
    if (judges.gpus)
        add_trinity_engines(emitter, "  auxiliary_models:\n  - ", judges.gpus / judges.worker_gpus,
                            judges.worker_gpus);
    return true;
}
