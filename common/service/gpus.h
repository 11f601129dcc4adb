/* gpus.h: how GPUs, and the links between them, are named. */
#ifndef RY_SERVICE_GPUS_H
#define RY_SERVICE_GPUS_H

#include "common/base/arena.h"
#include "proto/placement.pb-c.h"

enum { RY_LONGEST_GPU_ID = 80 };

/* As CUDA_VISIBLE_DEVICES takes it: an index, or a UUID after GPU- or MIG-. */
bool ry_is_gpu_id(const char *text);

static inline bool ry_is_mig_id(const char *id)
{
    return ry_str_has_at(ry_str_of(id), 0, "MIG-");
}

/* Whether `given` is the id, or the start of a UUID, which CUDA takes too. */
bool ry_gpu_id_matches(const char *id, struct ry_str given);

/* For a link as `nvidia-smi topo -m` names it, a number that is larger for a faster one: SYS, NODE,
 * PHB, PXB, PIX, then NV1 and up. 0 for any other text. */
unsigned ry_link_strength(struct ry_str kind);

/* The name of the link from one GPU to another; empty if it is unknown. Borrowed from `from`. */
const char *ry_link_between(const Ry__Gpu *from, const Ry__Gpu *to);

/* Both borrow their text. Only `arena->failed`, or NULL, tells of a failure. */
Ry__Gpu *ry_node_add_gpu(Ry__Node *node, const char *id, const char *name, uint64_t memory_bytes,
                         struct ry_arena *arena);
void ry_gpu_add_link(Ry__Gpu *from, const Ry__Gpu *to, const char *kind, struct ry_arena *arena);

#endif
