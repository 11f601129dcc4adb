/* pool.h: the engines that jobs share, and the version of the weights that they serve. */
#ifndef RY_MANAGER_INFERENCE_POOL_H
#define RY_MANAGER_INFERENCE_POOL_H

#include "rollout-manager/inference/engine.h"

enum { RY_MOST_ENGINES = 1024 };

struct ry_engine_pool {
    struct ry_transport *transport;
    struct ry_engine *engines[RY_MOST_ENGINES]; /* Owned. */
    size_t count;
    uint64_t changes; /* Grows when an engine is added or removed. */
    bool is_paused;
    int64_t weight_version;
    struct ry_reply_piece scratch;
};

/* Its index, or RY_NOT_FOUND. */
static inline size_t ry_engine_pool_find(const struct ry_engine_pool *pool, const char *url)
{
    for (size_t i = 0; i < pool->count; i++)
        if (strcmp(pool->engines[i]->spec.url, url) == 0)
            return i;
    return RY_NOT_FOUND;
}

#endif
