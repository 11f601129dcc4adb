#include "placement/planning/decide.h"

#include "common/base/values.h"
#include "placement/planning/refusal.h"

#include <math.h>

/* For activations, CUDA graphs and the CUDA context. */
static const double RESERVE = 3 * 0x1p30;

/* Of the sizes that hold the model, only so many are searched for a split. */
enum { MOST_SEARCHES = 8 };

double ry_kv_room(const struct ry_rules *rules, size_t tp, double gpu_memory)
{
    return rules->utilization * gpu_memory - RESERVE - ry_model_weight_bytes(rules->model, tp);
}

static double kv_need(const struct ry_rules *rules, size_t tp)
{
    return ry_model_kv_bytes_per_token(rules->model, tp) * (double)rules->context *
           (double)rules->request->sequences;
}

static bool explain_memory(const struct ry_rules *rules, size_t tp, double memory,
                           struct ry_error *error)
{
    double weights = ry_model_weight_bytes(rules->model, tp);
    double need = weights + kv_need(rules, tp) + RESERVE;
    double share = rules->utilization * memory;

    return ry_fail(error,
                   "at `tp` %zu an engine needs %s on each GPU (%s of weights, %s of KV cache for "
                   "%zu×%zu tokens, %s in reserve), but `memory_utilization` %g of %s is %s short",
                   tp, ry_size_words(need).text, ry_size_words(weights).text,
                   ry_size_words(kv_need(rules, tp)).text, (size_t)rules->request->sequences,
                   rules->context, ry_size_words(RESERVE).text, rules->utilization,
                   ry_size_words(memory).text, ry_size_words(need - share).text);
}

static bool find_engine_types(const struct ry_rules *rules, const struct ry_pool *pool,
                              struct ry_search *search, struct ry_error *error)
{
    size_t tp = search->tp;
    double most_memory = 0;
    bool has_any = false;

    for (size_t i = 0; i < pool->bank_count; i++) {
        const struct ry_gpu_type *type = &pool->types[pool->banks[i].type];

        if (!pool->banks[i].count || (type->is_mig && tp > 1))
            continue;
        most_memory = fmax(most_memory, type->memory);
        has_any |= search->may_generate[pool->banks[i].type] =
            !rules->model || type->memory == 0 ||
            ry_kv_room(rules, tp, type->memory) >= kv_need(rules, tp);
    }
    if (has_any)
        return true;
    return most_memory > 0 && rules->model
               ? explain_memory(rules, tp, most_memory, error)
               : ry_fail(error,
                         "`tp` %zu cannot run on MIG devices, as NCCL does not work across them",
                         tp);
}

/* Trinity-RFT's rule has these before it looks at any split. */
static bool check_node_size(const struct ry_rules *rules, const struct ry_pool *pool, size_t tp,
                            struct ry_error *error)
{
    size_t size = pool->uniform_size;
    bool trains_on_whole_nodes = rules->mode == RY_BOTH ? pool->working_nodes > 1 && !rules->engines
                                                        : rules->mode != RY_GENERATE;

    if (!size || rules->cut != RY_BETWEEN_NODES)
        return true;
    if (trains_on_whole_nodes && size % rules->worker_gpus)
        return ry_fail(error, "a node's %zu GPUs are not divisible by `gpus_per_worker` %zu", size,
                       rules->worker_gpus);
    if (tp > size && tp % size && pool->working_nodes > 1)
        return ry_fail(error, "`tp` %zu spans nodes, so it must be a multiple of their %zu GPUs",
                       tp, size);
    if (tp < size && size % tp && trains_on_whole_nodes)
        return ry_fail(error, "a node's %zu GPUs are not divisible by `tp` %zu", size, tp);
    return true;
}

enum outcome { DOES_NOT_DIVIDE, DOES_NOT_FIT, HAS_NO_SPLIT, LEAVES_OUT_A_TYPE, WORKS };

static enum outcome try_tp(const struct ry_rules *rules, const struct ry_pool *pool, size_t tp,
                           struct ry_search *search, struct ry_arena *arena, struct ry_error *error)
{
    *search = (struct ry_search){.tp = tp};
    if (rules->mode != RY_TRAIN && rules->model && !ry_model_divides(rules->model, tp, error))
        return DOES_NOT_DIVIDE;
    if (rules->mode != RY_TRAIN && !find_engine_types(rules, pool, search, error))
        return DOES_NOT_FIT;
    if (!check_node_size(rules, pool, tp, error))
        return HAS_NO_SPLIT;
    ry_search_splits(rules, pool, search, arena);
    if (!search->best) {
        ry_explain_splits(rules, pool, search, error);
        return HAS_NO_SPLIT;
    }
    for (size_t i = 0; i < pool->bank_count; i++)
        if (pool->banks[i].count && !search->may_generate[pool->banks[i].type])
            return LEAVES_OUT_A_TYPE;
    return WORKS;
}

static void explain_larger_tp(const struct ry_model *model, size_t tp, size_t gpus,
                              struct ry_error *error)
{
    struct ry_error reason = *error;
    struct ry_error obstacle;

    if (2 * tp > gpus)
        ry_fail(error, "%s; and %zu GPUs allow no larger `tp`", reason.message, gpus);
    else if (!ry_model_divides(model, 2 * tp, &obstacle))
        ry_fail(error, "%s; and %s", reason.message, obstacle.message);
}

bool ry_decide(const struct ry_rules *rules, const struct ry_pool *pool, struct ry_search *search,
               struct ry_arena *arena, struct ry_error *error)
{
    bool is_open = !rules->tp && rules->model && rules->mode != RY_TRAIN;
    size_t last = is_open ? ry_min(ry_min(rules->model->heads, pool->gpu_count), RY_LARGEST_TP) : 0;
    enum outcome best = try_tp(rules, pool, rules->mode == RY_TRAIN ? 1 : ry_max(rules->tp, 1),
                               search, arena, error);

    /* Of sizes that do not fit, the largest is the nearest miss; of the rest, the smallest. */
    for (size_t tp = 2, searches = 0; tp <= last && best != WORKS && searches < MOST_SEARCHES;
         tp++) {
        struct ry_search other;
        struct ry_error problem;
        enum outcome outcome = try_tp(rules, pool, tp, &other, arena, &problem);

        searches += other.count > 0;
        if (outcome > best || (outcome == best && best == DOES_NOT_FIT && !pool->types[0].is_mig)) {
            best = outcome;
            *search = other;
            if (outcome <= HAS_NO_SPLIT)
                *error = problem;
        }
    }
    if (is_open && best == DOES_NOT_FIT)
        explain_larger_tp(rules->model, search->tp, pool->gpu_count, error);
    return best > HAS_NO_SPLIT;
}
