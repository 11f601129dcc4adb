/* onnx_shapes.h: whether a model's input and outputs suit a game. */
#ifndef RY_MANAGER_SELFPLAY_ONNX_SHAPES_H
#define RY_MANAGER_SELFPLAY_ONNX_SHAPES_H

#include "rollout-manager/selfplay/games/game.h"
#include "rollout-manager/selfplay/networks/onnx_runtime.h"

#ifdef ORT_API_VERSION

enum { RY_ONNX_VALUE, RY_ONNX_POLICY, RY_ONNX_OUTPUTS };

extern const char *const ry_onnx_input_name;
extern const char *const ry_onnx_output_names[RY_ONNX_OUTPUTS];

/* Checks what the model declares. `fixed_batch` becomes 0 if it takes any number of positions. */
bool ry_onnx_check_declared(const OrtApi *api, const OrtSession *session,
                            const struct ry_game *game, size_t *fixed_batch,
                            struct ry_error *error);

/* Checks what it gave for `count` positions, since exporters often leave those shapes open.
 * Flat values are [n], and not [n, 1]. */
bool ry_onnx_check_results(const OrtApi *api, OrtValue *const results[RY_ONNX_OUTPUTS],
                           const struct ry_game *game, size_t count, bool *has_flat_values,
                           struct ry_error *error);

#endif
#endif
