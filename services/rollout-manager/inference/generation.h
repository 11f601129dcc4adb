/* generation.h: what engines have produced for one sample so far.
 *
 * Everything stays the JSON text that the engine sent, so no digit of a logprob is lost, and no
 * time goes on converting numbers. */
#ifndef RY_MANAGER_INFERENCE_GENERATION_H
#define RY_MANAGER_INFERENCE_GENERATION_H

#include "common/base/buffer.h"

/* The inside of a JSON array. */
struct ry_number_list {
    struct ry_buffer json;
    size_t count;
};

/* Zero is empty. It owns its buffers. */
struct ry_generation {
    struct ry_buffer text;          /* The inside of a JSON string. */
    struct ry_buffer reasoning;     /* The same, where a chat server sets the thinking apart. */
    struct ry_buffer tool_calls;    /* The inside of a JSON array, from a chat server. */
    struct ry_buffer engine_fields; /* The inside of a JSON object: what we do not know. */
    struct ry_number_list token_ids;
    struct ry_number_list logprobs;
    size_t counted_tokens;  /* By the engine, for those that give no ids. 0 if unknown. */
    char finish_reason[24]; /* Empty until it is finished. */
};

/* A generation's size at one moment. Zero is the start. */
struct ry_generation_mark {
    size_t text_size;
    size_t ids_size;
    size_t id_count;
    size_t logprobs_size;
    size_t logprob_count;
};

void ry_number_list_add(struct ry_number_list *list, struct ry_str number);

size_t ry_number_list_count(struct ry_str json);

/* 0 if unknown. */
size_t ry_generation_tokens(const struct ry_generation *generation);

size_t ry_generation_bytes(const struct ry_generation *generation);
bool ry_generation_lacks_memory(const struct ry_generation *generation);

struct ry_generation_mark ry_generation_mark(const struct ry_generation *generation);

/* Forgets what came after the mark, and that it was finished. */
void ry_generation_rewind(struct ry_generation *generation, struct ry_generation_mark mark);

void ry_generation_extend(struct ry_generation *generation, const struct ry_generation *more);

void ry_generation_free(struct ry_generation *generation);

#endif
