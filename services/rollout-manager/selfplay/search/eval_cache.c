#include "rollout-manager/selfplay/search/eval_cache.h"

#include "common/base/text.h"

#include <string.h>
#include <sys/mman.h>

enum { FEWEST_BYTES = 16 * 1024, HUGE_PAGE = 2 * 1024 * 1024, COUNT_BITS = 10 };

_Static_assert(RY_MOST_MOVES < 1 << COUNT_BITS, "a place must hold any number of moves");

struct ry_eval_cache_entry {
    uint64_t key;
    uint64_t start_and_count; /* `written` before the answer; its moves, or 0 for no answer. */
};

/* Lookups land anywhere, so small pages would make each a miss in the TLB too. The table is a
 * mapping of its own, as on the heap that advice would outlast it, and keep free pages resident. */
static void *map_table(size_t bytes, struct ry_error *error)
{
    void *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (table == MAP_FAILED) {
        ry_fail(error, "out of memory");
        return NULL;
    }
    if (bytes >= HUGE_PAGE)
        madvise(table, bytes, MADV_HUGEPAGE);
    return table;
}

bool ry_eval_cache_init(struct ry_eval_cache *cache, size_t bytes, struct ry_error *error)
{
    bytes = ry_max(bytes, FEWEST_BYTES);
    *cache = (struct ry_eval_cache){.bytes = bytes, .place_count = 1};
    while (cache->place_count * 2 * sizeof *cache->places <= bytes / 4)
        cache->place_count *= 2;
    cache->ring_size = (bytes - cache->place_count * sizeof *cache->places) / sizeof(float);
    if (!(cache->places = map_table(bytes, error)))
        return false;
    cache->ring = (float *)(cache->places + cache->place_count);
    return true;
}

static uint64_t key_of(unsigned network, const struct ry_leaf *leaf)
{
    return leaf->key + network * 0x9e3779b97f4a7c15U;
}

static struct ry_eval_cache_entry *place_of(const struct ry_eval_cache *cache, uint64_t key)
{
    return &cache->places[(key ^ (key >> 32)) & (cache->place_count - 1)];
}

bool ry_eval_cache_find(const struct ry_eval_cache *cache, unsigned network, struct ry_leaf *leaf)
{
    uint64_t key = key_of(network, leaf);
    const struct ry_eval_cache_entry *place = place_of(cache, key);
    uint64_t start = place->start_and_count >> COUNT_BITS;
    uint64_t count = place->start_and_count & ((1U << COUNT_BITS) - 1);
    uint64_t age = cache->written - start;

    if (place->key != key || count != leaf->move_count || start < cache->oldest ||
        age > cache->ring_size)
        return false;
    const float *numbers =
        &cache->ring[cache->next + (age > cache->next ? cache->ring_size : 0) - age];

    leaf->value = numbers[0];
    memcpy(leaf->priors, numbers + 1, count * sizeof(float));
    return true;
}

void ry_eval_cache_keep(struct ry_eval_cache *cache, unsigned network, const struct ry_leaf *leaf)
{
    uint64_t key = key_of(network, leaf);
    size_t size = 1 + (size_t)leaf->move_count;

    if (cache->next + size > cache->ring_size) {
        cache->written += cache->ring_size - cache->next;
        cache->next = 0;
    }
    *place_of(cache, key) =
        (struct ry_eval_cache_entry){key, cache->written << COUNT_BITS | leaf->move_count};
    cache->ring[cache->next] = leaf->value;
    memcpy(&cache->ring[cache->next + 1], leaf->priors, leaf->move_count * sizeof(float));
    cache->next += size;
    cache->written += size;
}

void ry_eval_cache_prefetch(const struct ry_eval_cache *cache, unsigned network,
                            const struct ry_leaf *leaf)
{
    __builtin_prefetch(place_of(cache, key_of(network, leaf)));
}

void ry_eval_cache_clear(struct ry_eval_cache *cache)
{
    cache->oldest = cache->written;
    cache->next = 0;
}

void ry_eval_cache_free(struct ry_eval_cache *cache)
{
    if (cache->places)
        munmap(cache->places, cache->bytes);
}
