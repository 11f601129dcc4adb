/* models.h: where a job's models are, and what they hold. */
#ifndef RY_MANAGER_SELFPLAY_RUN_MODELS_H
#define RY_MANAGER_SELFPLAY_RUN_MODELS_H

#include "common/os/files.h"

#include <jansson.h>

/* What to give to ry_network_open. Unless `root` is NULL, the model is a request's: a file must
 * then lie under `root`, from which a relative name starts, and a piped model is refused. */
bool ry_model_locate(const char *model, const char *root, struct ry_path *located,
                     struct ry_error *error);

struct ry_fingerprint {
    char text[32];
};

/* The same for models that answer alike, wherever they lie. It catches mistakes, not forgeries. */
bool ry_model_fingerprint(const char *located, struct ry_fingerprint *fingerprint,
                          struct ry_error *error);

/* A new object whose keys are the files beside an ONNX file in which it keeps weights; or NULL. */
json_t *ry_model_weight_files(const char *path, struct ry_error *error);
struct ry_path ry_model_weights_path(const char *path, const char *name);

#endif
