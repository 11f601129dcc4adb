#include "placement/planning/string_map.h"

#include "common/base/random.h"

enum { FIRST_CAPACITY = 16 };

struct ry_string_map_slot {
    struct ry_str key; /* Its data is NULL in a free slot. */
    size_t value;
};

static struct ry_string_map_slot *slot_for(const struct ry_string_map *index, struct ry_str key)
{
    size_t at = ry_hash_mix(index->seed, ry_hash_text(index->seed, key));

    for (;; at++) {
        struct ry_string_map_slot *slot = &index->slots[at & (index->capacity - 1)];

        if (!slot->key.data || ry_str_equal(slot->key, key))
            return slot;
    }
}

static bool grow(struct ry_string_map *index)
{
    struct ry_string_map old = *index;
    size_t capacity = ry_max(2 * old.capacity, FIRST_CAPACITY);
    struct ry_string_map_slot *slots = ry_arena_array(index->arena, capacity, sizeof *slots);

    if (!slots)
        return false;
    index->slots = slots;
    index->capacity = capacity;
    index->seed = ry_random(); /* So that nobody can choose keys that collide. */
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key.data)
            *slot_for(index, old.slots[i].key) = old.slots[i];
    return true;
}

size_t ry_string_map_get(const struct ry_string_map *index, const char *key)
{
    return index->count ? slot_for(index, ry_str_of(key))->value : 0;
}

void ry_string_map_put(struct ry_string_map *index, const char *key, size_t value)
{
    if (2 * index->count >= index->capacity && !grow(index))
        return;
    struct ry_string_map_slot *slot = slot_for(index, ry_str_of(key));

    if (!slot->key.data) {
        slot->key = ry_arena_copy(index->arena, ry_str_of(key));
        index->count++;
    }
    slot->value = value;
}
