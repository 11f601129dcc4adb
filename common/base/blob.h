/* blob.h: text that never changes, shared between threads by a count of references. */
#ifndef RY_BASE_BLOB_H
#define RY_BASE_BLOB_H

#include "common/base/text.h"

#include <stdatomic.h>
#include <stdlib.h>

struct ry_blob {
    atomic_size_t references;
    uint64_t key; /* What verifiers know it by; 0 until then. Under the dispatcher's lock. */
    size_t size;
    char data[];
};

/* A copy of `text`, with one reference. NULL when out of memory. */
static inline struct ry_blob *ry_blob_new(struct ry_str text)
{
    struct ry_blob *blob = malloc(sizeof *blob + text.size);

    if (blob) {
        atomic_init(&blob->references, 1);
        blob->key = 0;
        blob->size = text.size;
        memcpy(blob->data, text.data, text.size);
    }
    return blob;
}

static inline struct ry_blob *ry_blob_retain(struct ry_blob *blob)
{
    blob->references++;
    return blob;
}

/* Accepts NULL. */
static inline void ry_blob_release(struct ry_blob *blob)
{
    if (blob && --blob->references == 0)
        free(blob);
}

/* Empty for NULL. */
static inline struct ry_str ry_blob_text(const struct ry_blob *blob)
{
    return blob ? (struct ry_str){blob->data, blob->size} : RY_STR("");
}

#endif
