#include "placement/planning/string_map.h"

/* The buckets too are in the arena, so a map needs no free. Only a put allocates. */
#define uthash_malloc(size) ry_arena_alloc(index->arena, size)
#define uthash_free(memory, size) ((void)0)

#include "common/base/hash_table.h"

struct ry_string_map_entry {
    size_t value;
    UT_hash_handle hh;
};

size_t ry_string_map_get(const struct ry_string_map *index, const char *key)
{
    struct ry_string_map_entry *entry;

    HASH_FIND_STR(index->entries, key, entry);
    return entry ? entry->value : 0;
}

void ry_string_map_put(struct ry_string_map *index, const char *key, size_t value)
{
    struct ry_string_map_entry *entry;

    HASH_FIND_STR(index->entries, key, entry);
    if (!entry && (entry = ry_arena_alloc(index->arena, sizeof *entry))) {
        struct ry_str copy = ry_arena_copy(index->arena, ry_str_of(key));

        HASH_ADD_KEYPTR(hh, index->entries, copy.data, copy.size, entry);
    }
    if (entry)
        entry->value = value;
}
