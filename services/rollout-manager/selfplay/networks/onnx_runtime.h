/* onnx_runtime.h: ONNX Runtime's library, which is loaded on first use and then stays. */
#ifndef RY_MANAGER_SELFPLAY_ONNX_RUNTIME_H
#define RY_MANAGER_SELFPLAY_ONNX_RUNTIME_H

#include "common/base/error.h"

#include <onnxruntime_found.h>

#ifdef ORT_API_VERSION

struct ry_onnx_runtime {
    const OrtApi *api;
    OrtEnv *environment;
    const char *version;
    const char *path;
};

/* Safe from any thread. NULL on failure, and then the next call tries again. */
const struct ry_onnx_runtime *ry_onnx_runtime(struct ry_error *error);

/* Whether a call of the API, which returned `status`, went well. Releases the status. */
bool ry_onnx_succeeded(OrtStatus *status, struct ry_error *error);

/* A session that computes on its caller's thread, or on `gpu` unless that is NULL. The caller
 * releases it. NULL on failure. */
OrtSession *ry_onnx_session(const char *path, const char *gpu, struct ry_error *error);

#endif
#endif
