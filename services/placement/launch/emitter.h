/* emitter.h: what the files of launch/ share. Nothing else includes it. */
#ifndef RY_PLACEMENT_LAUNCH_EMITTER_H
#define RY_PLACEMENT_LAUNCH_EMITTER_H

#include "common/base/buffer.h"
#include "placement/planning/warnings.h"
#include "placement/planning/workers.h"

struct ry_emitter {
    Ry__Plan *plan;
    size_t only_node; /* RY_NOT_FOUND for all. */
    struct ry_buffer out;
    struct ry_arena *arena;
    struct ry_error *error;
};

/* Each writes to `out`, or fails if its launcher cannot express the plan. */
bool ry_emit_table(struct ry_emitter *emitter);
bool ry_emit_verl(struct ry_emitter *emitter);
bool ry_emit_slime(struct ry_emitter *emitter);
bool ry_emit_trinity(struct ry_emitter *emitter);
bool ry_emit_torchrun(struct ry_emitter *emitter);
bool ry_emit_vllm(struct ry_emitter *emitter);
bool ry_emit_sglang(struct ry_emitter *emitter);
bool ry_emit_ray(struct ry_emitter *emitter);
bool ry_emit_compose(struct ry_emitter *emitter);

static inline bool ry_worker_is(const Ry__Worker *worker, const char *role)
{
    return strcmp(worker->role, role) == 0;
}

static inline bool ry_emitter_shows(const struct ry_emitter *emitter, size_t node)
{
    return emitter->only_node == RY_NOT_FOUND || emitter->only_node == node;
}

/* RY_NOT_FOUND if the node has no such GPU. */
size_t ry_position_on(const Ry__PlanNode *node, const char *id);

/* Empty if it is not set. */
const char *ry_worker_variable(const Ry__Worker *worker, const char *name);

/* How one role's GPUs lie. All is 0 for a role without workers. */
struct ry_spread {
    size_t nodes;
    size_t gpus;
    size_t least; /* On one of those nodes. */
    size_t most;
    size_t common_divisor;
    size_t worker_gpus;
};

/* A GPU counts once for each worker on it. */
struct ry_spread ry_spread_of(const struct ry_emitter *emitter, const char *role);

/* The buffer's text, terminated, in `arena`. Frees the buffer. */
const char *ry_keep_text(struct ry_buffer *buffer, struct ry_arena *arena);

/* As one word for a POSIX shell, quoted if it needs to be. In `arena`. */
const char *ry_shell_word(const char *text, struct ry_arena *arena);

/* As a string of JSON or YAML. In `arena`. */
const char *ry_quoted(const char *text, struct ry_arena *arena);

/* Command lines, without environment or line end. `model` is a word for the shell. */
void ry_write_torchrun(struct ry_buffer *out, const Ry__Worker *worker, size_t nodes,
                       struct ry_arena *arena);
void ry_write_vllm(struct ry_buffer *out, const Ry__Plan *plan, const Ry__Worker *worker,
                   const char *model, struct ry_arena *arena);
void ry_write_sglang(struct ry_buffer *out, const Ry__Plan *plan, const Ry__Worker *worker,
                     const char *model, struct ry_arena *arena);

#endif
