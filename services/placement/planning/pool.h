/* pool.h: the GPUs that one plan may use, sorted into banks. */
#ifndef RY_PLACEMENT_PLANNING_POOL_H
#define RY_PLACEMENT_PLANNING_POOL_H

#include "placement/planning/inventory.h"

enum { RY_MOST_GPU_TYPES = 64 };

/* GPUs of one name, and nearly one memory size. */
struct ry_gpu_type {
    const char *name;
    double memory; /* The least; 0 if unknown. */
    bool is_mig;
    bool may_train;
};

/* One node's GPUs of one type. No tensor-parallel group mixes types. */
struct ry_bank {
    size_t node;
    size_t type;
    Ry__Gpu **gpus; /* The pool's own array, to reorder. */
    size_t count;
    size_t judge_gpus; /* They follow those `count`. */
};

struct ry_pool {
    const struct ry_inventory *inventory;
    Ry__Node **nodes; /* Each with only its usable GPUs. */
    size_t node_count;
    struct ry_bank *banks; /* By node. */
    size_t bank_count;
    struct ry_gpu_type types[RY_MOST_GPU_TYPES];
    size_t type_count;

    /* These leave out the judges' GPUs. */
    size_t gpu_count;
    size_t working_nodes;
    size_t uniform_size; /* Every node's GPUs, if they are as many and of one type; or 0. */
};

/* Picks the free GPUs that the rules ask for, and sets the judges' aside. The pool is in `arena`,
 * and borrows `stock`. False if there are too few. */
bool ry_pool_gather(const struct ry_rules *rules, const struct ry_inventory *inventory,
                    struct ry_pool *pool, struct ry_arena *arena, struct ry_error *error);

#endif
