/* cuda.h: from a GPU as Rollyard names it to the number that CUDA gives it in this process. */
#ifndef RY_MANAGER_SELFPLAY_CUDA_H
#define RY_MANAGER_SELFPLAY_CUDA_H

#include "common/base/error.h"

/* `gpu` is nvidia-smi's index, or a UUID or its start. Also has threads sleep, rather than spin,
 * while they wait for that GPU. */
bool ry_cuda_prepare(const char *gpu, int *ordinal, struct ry_error *error);

#endif
