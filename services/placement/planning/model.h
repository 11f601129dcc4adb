/* model.h: a model's size, from its Hugging Face config.json, and what an engine needs for it. */
#ifndef RY_PLACEMENT_PLANNING_MODEL_H
#define RY_PLACEMENT_PLANNING_MODEL_H

#include "common/base/arena.h"
#include "common/base/error.h"

enum { RY_MODEL_WIDTHS = 3 };

/* Counts are doubles, which are exact at these sizes and cannot overflow. */
struct ry_model {
    const char *type;
    bool is_known; /* Otherwise it was counted as if it were a Llama. */
    size_t heads;
    size_t kv_heads;
    size_t linear_heads;            /* Of linear-attention layers; 0 for none. */
    size_t widths[RY_MODEL_WIDTHS]; /* Of its dense, expert and shared MLPs; 0 for none. */
    size_t block;                   /* Quantised weights come in blocks of this width; or 0. */
    size_t longest_context;         /* 0 if unstated. */

    /* Parameters, by how tensor parallelism treats them. */
    double embeddings;
    double split;
    double split_by_kv_head;
    double copied;
    double bytes_per_weight; /* Outside the embeddings. */

    double kv_values_per_token;
    bool has_latent_cache; /* Every GPU holds all of it. */
};

/* Only the text model counts. `type` is in `arena`. */
bool ry_model_read(struct ry_str json, struct ry_model *model, struct ry_arena *arena,
                   struct ry_error *error);

double ry_model_parameters(const struct ry_model *model);

/* Whether vLLM and SGLang can cut it `tp` ways. If not, `error` says what does not divide. */
bool ry_model_divides(const struct ry_model *model, size_t tp, struct ry_error *error);

/* Both are for one GPU of an engine. */
double ry_model_weight_bytes(const struct ry_model *model, size_t tp);
double ry_model_kv_bytes_per_token(const struct ry_model *model, size_t tp);

#endif
