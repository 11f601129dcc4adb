/* targets_json.h: targets as they are saved. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_TARGETS_JSON_H
#define RY_MANAGER_INFERENCE_WEIGHTS_TARGETS_JSON_H

#include "rollout-manager/inference/weights/targets.h"

/* A new reference to a list, or NULL. */
json_t *ry_targets_json(const struct ry_targets *targets);

/* Adds those of such a list. */
bool ry_targets_read(struct ry_targets *targets, json_t *list, struct ry_error *error);

#endif
