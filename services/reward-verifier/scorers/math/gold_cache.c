#include "reward-verifier/scorers/math/gold_cache.h"

enum { MOST_BYTES = 2 * 1024 * 1024, SHORT_GOLD_BYTES = 512, CACHE_LINE = 64 };

static size_t slot_of(struct ry_str gold)
{
    return ry_hash_mix(ry_hash_text(RY_HASH_SEED, gold), 0) % RY_GOLD_CACHE_SLOTS;
}

void ry_gold_cache_expect(const struct ry_gold_cache *cache, struct ry_str gold)
{
    const char *reading = (const char *)cache->slots[slot_of(gold)];

    for (size_t at = 0; reading && at < SHORT_GOLD_BYTES; at += CACHE_LINE)
        __builtin_prefetch(reading + at);
}

static const struct ry_reading *read_by_hash(struct ry_gold_cache *cache, struct ry_str gold)
{
    const struct ry_reading **slot = &cache->slots[slot_of(gold)];

    if (*slot && ry_str_equal((*slot)->text, gold))
        return *slot;
    /* Starting afresh costs a few microseconds a gold, and needs no bookkeeping. */
    if (cache->arena.reserved > MOST_BYTES || cache->arena.failed) {
        ry_arena_reset(&cache->arena);
        memset(cache->slots, 0, sizeof cache->slots);
    }
    struct ry_reading *reading = ry_arena_alloc(&cache->arena, sizeof *reading);

    if (reading)
        *reading = ry_read_math(ry_arena_copy(&cache->arena, gold), 0, &cache->arena);
    *slot = cache->arena.failed ? NULL : reading;
    return *slot;
}

const struct ry_reading *ry_gold_cache_read(struct ry_gold_cache *cache, struct ry_str gold)
{
    if (!cache->last || !ry_str_equal(cache->last->text, gold))
        cache->last = read_by_hash(cache, gold);
    return cache->last;
}

void ry_gold_cache_free(struct ry_gold_cache *cache)
{
    ry_arena_free(&cache->arena);
}
