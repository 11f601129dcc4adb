#include "common/base/arena.h"

#include <stdio.h>
#include <stdlib.h>

/* Under AddressSanitizer, unused arena memory is poisoned so that overruns are still caught. */
#if defined(__SANITIZE_ADDRESS__)
#define RY_POISON_ARENA 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RY_POISON_ARENA 1
#endif
#endif

#ifdef RY_POISON_ARENA
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

enum { BLOCK_SIZE = 256 * 1024, ALIGNMENT = 8, FIRST_CAPACITY = 8 };

struct ry_arena_block {
    struct ry_arena_block *older;
    size_t size;
    char bytes[];
};

static void allocate_from(struct ry_arena *arena, struct ry_arena_block *block)
{
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = block->size;
    arena->reserved += block->size;
    ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
}

__attribute__((cold)) static bool add_block(struct ry_arena *arena, size_t size)
{
    struct ry_arena_block *block = malloc(sizeof *block + size);

    if (!block)
        return false;
    block->older = arena->blocks;
    block->size = size;
    allocate_from(arena, block);
    return true;
}

inline void *ry_arena_alloc(struct ry_arena *arena, size_t size)
{
    size_t padded = (size + RED_ZONE + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);

    if (size > SIZE_MAX / 2 ||
        (padded > arena->room && !add_block(arena, ry_max(padded, BLOCK_SIZE)))) {
        arena->failed = true;
        return NULL;
    }
    void *memory = arena->next;

    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void ry_arena_expect(struct ry_arena *arena, size_t size)
{
    if (!arena->blocks && size < BLOCK_SIZE)
        add_block(arena, size);
}

void *ry_arena_array(struct ry_arena *arena, size_t count, size_t element_size)
{
    if (count > SIZE_MAX / 2 / element_size) {
        arena->failed = true;
        return NULL;
    }
    size_t size = count * element_size;
    void *array = ry_arena_alloc(arena, size);

    return array ? memset(array, 0, size) : NULL;
}

struct ry_str ry_arena_copy(struct ry_arena *arena, struct ry_str text)
{
    char *copy = text.size ? ry_arena_alloc(arena, text.size) : NULL;

    if (!copy)
        return RY_STR("");
    memcpy(copy, text.data, text.size);
    return (struct ry_str){copy, text.size};
}

struct ry_str ry_arena_take(struct ry_arena *arena, struct ry_buffer *buffer)
{
    struct ry_str kept =
        buffer->size && !buffer->failed ? ry_arena_copy(arena, ry_buffer_text(buffer)) : RY_STR("");

    arena->failed |= buffer->failed;
    ry_buffer_free(buffer);
    return kept;
}

const char *ry_arena_vformat(struct ry_arena *arena, const char *format, va_list arguments)
{
    va_list copy;

    va_copy(copy, arguments);
    int size = vsnprintf(NULL, 0, format, copy);

    va_end(copy);
    char *text = size < 0 ? NULL : ry_arena_alloc(arena, (size_t)size + 1);

    if (!text)
        return "";
    vsnprintf(text, (size_t)size + 1, format, arguments);
    return text;
}

const char *ry_arena_format(struct ry_arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = ry_arena_vformat(arena, format, arguments);

    va_end(arguments);
    return text;
}

inline void *ry_arena_grow(struct ry_arena *arena, void *array, size_t count, size_t element_size)
{
    bool is_full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);

    if (!is_full)
        return array;
    void *larger = ry_arena_alloc(arena, ry_max(2 * count, FIRST_CAPACITY) * element_size);

    if (larger && count)
        memcpy(larger, array, count * element_size);
    return larger;
}

void ry_arena_reset(struct ry_arena *arena)
{
    struct ry_arena_block *block = arena->blocks;

    while (block && (block->older || block->size > BLOCK_SIZE)) {
        struct ry_arena_block *older = block->older;

        free(block);
        block = older;
    }
    *arena = (struct ry_arena){0};
    if (block)
        allocate_from(arena, block);
}

void ry_arena_free(struct ry_arena *arena)
{
    ry_arena_reset(arena);
    free(arena->blocks);
    *arena = (struct ry_arena){0};
}
