#include "placement/planning/refusal.h"

#include "common/base/values.h"

#include <stdio.h>

enum { MOST_LISTED = 4 };

struct batches {
    uint64_t below; /* 0 for none. */
    uint64_t above;
};

static struct batches nearest_batches(const struct ry_rules *rules, const struct ry_search *search)
{
    uint64_t batch = (uint64_t)rules->request->batch_size;
    struct batches nearest = {0, UINT64_MAX};

    for (size_t i = 0; i < search->count; i++) {
        if (search->splits[i].fault != RY_UNEVEN_BATCH)
            continue;
        uint64_t workers = ry_trainer_workers(rules, search->splits[i].trainer_gpus);
        uint64_t step =
            workers / ry_common_divisor(workers, (uint64_t)rules->request->repeat_times);

        nearest.below = ry_max(nearest.below, batch / step * step);
        nearest.above = ry_min(nearest.above, batch / step * step + step);
    }
    return nearest;
}

static void explain_batch(const struct ry_rules *rules, const struct ry_search *search,
                          size_t misses, struct ry_error *error)
{
    struct batches nearest = nearest_batches(rules, search);
    char sizes[96] = "";
    char below[32] = "";
    size_t seen = 0;

    for (size_t i = 0; i < search->count; i++) {
        if (search->splits[i].fault != RY_UNEVEN_BATCH || (++seen >= MOST_LISTED && seen < misses))
            continue;
        snprintf(sizes + strlen(sizes), sizeof sizes - strlen(sizes), "%s%zu",
                 seen == 1              ? ""
                 : seen < misses        ? ", "
                 : misses > MOST_LISTED ? ", ... or "
                                        : " or ",
                 ry_trainer_workers(rules, search->splits[i].trainer_gpus));
    }
    if (nearest.below)
        snprintf(below, sizeof below, "%zu or ", (size_t)nearest.below);
    ry_fail(error, "batch %zu×%zu is not divisible by %s trainer %s; %s%zu would be",
            (size_t)rules->request->batch_size, (size_t)rules->request->repeat_times, sizes,
            rules->worker_gpus * rules->gpu_workers == 1 ? "GPUs" : "workers", below,
            (size_t)nearest.above);
}

static void explain_count(const struct ry_rules *rules, const struct ry_pool *pool,
                          const struct ry_search *search, size_t most_room, struct ry_error *error)
{
    size_t needed = rules->engines * search->tp;
    size_t left = pool->gpu_count - ry_min(needed, pool->gpu_count);
    const char *beside = rules->mode == RY_BOTH ? " beside a trainer" : "";

    if (most_room < rules->engines || !search->is_strict)
        ry_fail(error,
                "`engines` %zu at `tp` %zu take %zu GPUs, but of the %zu there is room for %zu "
                "such engines%s",
                rules->engines, search->tp, needed, pool->gpu_count, most_room, beside);
    else if (left % rules->worker_gpus)
        ry_fail(error,
                "`engines` %zu at `tp` %zu leave %zu trainer GPUs, which is not divisible by "
                "`gpus_per_worker` %zu",
                rules->engines, search->tp, left, rules->worker_gpus);
    else if (left > pool->uniform_size && left % pool->uniform_size)
        ry_fail(error,
                "`engines` %zu at `tp` %zu leave %zu trainer GPUs, which is more than one node of "
                "%zu, but not whole nodes",
                rules->engines, search->tp, left, pool->uniform_size);
    else
        ry_fail(error,
                "`engines` %zu at `tp` %zu do not pack into the nodes of %zu GPUs that %zu trainer "
                "GPUs leave",
                rules->engines, search->tp, pool->uniform_size, left);
}

void ry_explain_splits(const struct ry_rules *rules, const struct ry_pool *pool,
                       const struct ry_search *search, struct ry_error *error)
{
    size_t faults[RY_NO_FAULT + 1] = {0};
    size_t most_room = 0;
    size_t most_trainers = 0;

    for (size_t i = 0; i < search->count; i++) {
        faults[search->splits[i].fault]++;
        most_room = ry_max(most_room, search->splits[i].room);
        most_trainers = ry_max(most_trainers, search->splits[i].trainer_gpus);
    }
    if (faults[RY_UNEVEN_BATCH])
        explain_batch(rules, search, faults[RY_UNEVEN_BATCH], error);
    else if (rules->mode != RY_GENERATE && !most_trainers)
        ry_fail(error, "no node has the %zu trainer GPUs that `gpus_per_worker` asks for",
                rules->worker_gpus);
    else if (rules->engines)
        explain_count(rules, pool, search, most_room, error);
    else if (faults[RY_LEAVES_IDLE])
        ry_fail(
            error,
            "engines of `tp` %zu would leave some of the %zu GPUs idle, however they were split",
            search->tp, pool->gpu_count);
    else
        ry_fail(error, "%zu GPU%s on %zu node%s cannot hold an engine of `tp` %zu%s",
                pool->gpu_count, ry_plural(pool->gpu_count), pool->working_nodes,
                ry_plural(pool->working_nodes), search->tp,
                rules->mode != RY_BOTH ? ""
                : rules->cut == RY_BETWEEN_NODES && pool->working_nodes > 1
                    ? " beside a node of trainers"
                    : " beside a trainer");
}
