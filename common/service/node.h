/* node.h: the machine that a service runs on, as it tells the scheduler. */
#ifndef RY_SERVICE_NODE_H
#define RY_SERVICE_NODE_H

#include "common/service/settings.h"

/* Detects what the settings do not state. GPUs come from NVML, loaded now if it is there: no driver
 * means no GPUs. The result lives in `arena`. NULL when out of memory. */
Ry__Node *ry_node_describe(const struct ry_settings *settings, struct ry_arena *arena);

/* This machine's host name, made fit for an id. In `arena`. */
const char *ry_node_host_name(struct ry_arena *arena);

#endif
