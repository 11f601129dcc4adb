/* string_map.h: a hash table from text to a number, in an arena. */
#ifndef RY_PLACEMENT_PLANNING_STRING_MAP_H
#define RY_PLACEMENT_PLANNING_STRING_MAP_H

#include "common/base/arena.h"

/* Zero, with an arena, is empty. */
struct ry_string_map {
    struct ry_arena *arena;
    struct ry_string_map_entry *entries;
};

/* 0 for a key that was never put. */
size_t ry_string_map_get(const struct ry_string_map *index, const char *key);

/* Copies a new key. Only `arena->failed` tells of a failure. */
void ry_string_map_put(struct ry_string_map *index, const char *key, size_t value);

#endif
