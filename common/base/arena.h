/* arena.h: many small allocations that are freed together. One thread uses an arena at a time. */
#ifndef RY_BASE_ARENA_H
#define RY_BASE_ARENA_H

#include "common/base/buffer.h"

#include <stdarg.h>

/* Zero is an empty arena. */
struct ry_arena {
    struct ry_arena_block *blocks;
    char *next;
    size_t room;
    size_t reserved; /* Bytes held from the system. */
    bool failed;     /* An allocation has failed since the last reset. */
};

/* Before its first use, for one of many that live at once and mostly need no more than `size`. */
void ry_arena_expect(struct ry_arena *arena, size_t size);

/* Uninitialised memory aligned for pointers and 64-bit numbers, valid until the next reset.
 * NULL, with `failed` set, when the system has none. */
void *ry_arena_alloc(struct ry_arena *arena, size_t size);

/* The same for an array, zeroed. */
void *ry_arena_array(struct ry_arena *arena, size_t count, size_t element_size);

/* A copy of `text`; empty on failure. */
struct ry_str ry_arena_copy(struct ry_arena *arena, struct ry_str text);

/* The same for a buffer's text. Frees the buffer, and fails if that had. */
struct ry_str ry_arena_take(struct ry_arena *arena, struct ry_buffer *buffer);

/* A formatted C string; empty on failure. */
const char *ry_arena_format(struct ry_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *ry_arena_vformat(struct ry_arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Makes room for one more element in an array that holds `count`, doubling it when full. Returns
 * the array, which may have moved, or NULL. Start with NULL and 0. */
void *ry_arena_grow(struct ry_arena *arena, void *array, size_t count, size_t element_size);

/* Frees every allocation, and keeps one block for reuse. */
void ry_arena_reset(struct ry_arena *arena);
void ry_arena_free(struct ry_arena *arena);

#endif
