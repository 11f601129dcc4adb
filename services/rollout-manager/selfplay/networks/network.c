#include "rollout-manager/selfplay/networks/network.h"

#include "common/base/text.h"
#include "rollout-manager/selfplay/networks/kinds.h"

#include <stdlib.h>

/* A network that knows nothing and costs nothing, so that only the search is left. */
struct uniform {
    struct ry_network network;
    size_t policy_size;
};

static bool evaluate_uniform(struct ry_network *network, const struct ry_batch_arrays *batch,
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

static struct ry_network *open_uniform(const struct ry_network_needs *needs, struct ry_error *error)
{
    struct uniform *uniform = ry_allocate(sizeof *uniform, error);

    if (!uniform)
        return NULL;
    uniform->network = (struct ry_network){
        .name = "uniform",
        .concurrency = needs->threads ? needs->threads : 1,
        .takes_cpu = true,
        .evaluate = evaluate_uniform,
        .close = close_uniform,
    };
    uniform->policy_size = needs->game->policy_size;
    return &uniform->network;
}

/* What follows `prefix`, or NULL. */
static const char *after(const char *model, const char *prefix)
{
    return strncmp(model, prefix, strlen(prefix)) == 0 ? model + strlen(prefix) : NULL;
}

static const char *simulated_times(const char *model)
{
    return strcmp(model, "simulated") == 0 ? "2ms+10us" : after(model, "simulated:");
}

bool ry_model_is_file(const char *model)
{
    return strcmp(model, "uniform") != 0 && !simulated_times(model) && !ry_model_is_piped(model);
}

bool ry_model_is_piped(const char *model)
{
    return after(model, "piped:") != NULL;
}

bool ry_model_check_name(const char *model, struct ry_error *error)
{
    const char *times = simulated_times(model);
    double call, position;

    return !times || ry_simulated_read_times(times, &call, &position, error);
}

struct ry_network *ry_network_open(const char *model, const struct ry_network_needs *needs,
                                   struct ry_error *error)
{
    if (strcmp(model, "uniform") == 0)
        return open_uniform(needs, error);
    if (simulated_times(model))
        return ry_simulated_open(simulated_times(model), needs, error);
    if (ry_model_is_piped(model))
        return ry_piped_open(after(model, "piped:"), needs, error);
    return ry_onnx_open(model, needs, error);
}
