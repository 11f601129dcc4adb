#include "rollout-manager/selfplay/networks/network.h"

#include "common/base/text.h"
#include "rollout-manager/selfplay/networks/kinds.h"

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
        return ry_uniform_open(needs, error);
    if (simulated_times(model))
        return ry_simulated_open(simulated_times(model), needs, error);
    if (ry_model_is_piped(model))
        return ry_piped_open(after(model, "piped:"), needs, error);
    return ry_onnx_open(model, needs, error);
}
