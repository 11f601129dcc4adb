/* kinds.h: the other kinds of network, for ry_network_open. Each open is NULL on failure. */
#ifndef RY_MANAGER_SELFPLAY_NETWORK_KINDS_H
#define RY_MANAGER_SELFPLAY_NETWORK_KINDS_H

#include "rollout-manager/selfplay/networks/network.h"

/* `times` is such as "2ms+10us": for a call, and for each position in it. */
struct ry_network *ry_simulated_open(const char *times, const struct ry_network_needs *needs,
                                     struct ry_error *error);
bool ry_simulated_read_times(const char *times, double *call, double *position,
                             struct ry_error *error);

/* `address` is "FD:INDEX". The descriptor stays open, so that it can be used again. */
struct ry_network *ry_piped_open(const char *address, const struct ry_network_needs *needs,
                                 struct ry_error *error);

struct ry_network *ry_onnx_open(const char *path, const struct ry_network_needs *needs,
                                struct ry_error *error);

#endif
