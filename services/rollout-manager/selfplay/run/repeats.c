#include "rollout-manager/selfplay/run/repeats.h"

#include "common/base/text.h"

#include <stdlib.h>

struct ry_repeats {
    size_t pairs;
    uint64_t hashes[];
};

struct ry_repeats *ry_repeats_new(size_t pairs, struct ry_error *error)
{
    struct ry_repeats *repeats = ry_allocate(sizeof *repeats + pairs * sizeof(uint64_t), error);

    if (repeats)
        repeats->pairs = pairs;
    return repeats;
}

/* Only the moves count, as on a GPU the same game's values may differ in their last bits. */
void ry_repeats_add(void *context, const struct ry_played *game)
{
    struct ry_repeats *repeats = context;
    uint64_t hash = ry_hash_mix(RY_HASH_SEED, game->number % 2);

    for (size_t i = 0; i < game->ply_count; i++)
        hash = ry_hash_mix(hash, game->plies[i].move);
    if (game->number / 2 < repeats->pairs)
        repeats->hashes[game->number / 2] += hash;
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

uint64_t ry_repeats_count_distinct(struct ry_repeats *repeats)
{
    uint64_t distinct = 0;

    qsort(repeats->hashes, repeats->pairs, sizeof(uint64_t), compare_hashes);
    for (size_t i = 0; i < repeats->pairs; i++)
        distinct += i == 0 || repeats->hashes[i] != repeats->hashes[i - 1];
    return distinct;
}
