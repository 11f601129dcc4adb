/* A network that knows nothing and costs nothing, so that only the search is left. */
#include "rollout-manager/selfplay/networks/kinds.h"

#include <stdlib.h>
#include <string.h>

struct uniform {
    struct ry_network network;
    size_t policy_size;
};

static bool evaluate(struct ry_network *network, const struct ry_batch_arrays *batch,
                     struct ry_error *error)
{
    const struct uniform *uniform = (struct uniform *)network;

    (void)error;
    memset(batch->values, 0, batch->count * sizeof(float));
    memset(batch->logits, 0, batch->count * uniform->policy_size * sizeof(float));
    return true;
}

static void close_uniform(struct ry_network *network)
{
    free(network);
}

struct ry_network *ry_uniform_open(const struct ry_network_needs *needs, struct ry_error *error)
{
    struct uniform *uniform = ry_allocate(sizeof *uniform, error);

    if (!uniform)
        return NULL;
    uniform->network = (struct ry_network){
        .name = "uniform",
        .concurrency = needs->threads ? needs->threads : 1,
        .takes_cpu = true,
        .evaluate = evaluate,
        .close = close_uniform,
    };
    uniform->policy_size = needs->game->policy_size;
    return &uniform->network;
}
