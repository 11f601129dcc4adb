/* gold_cache.h: parsed golds, since a training run meets each of them many times. It holds no
 * verdicts, and a verdict does not depend on it. One thread uses a cache at a time. */
#ifndef RY_VERIFIER_MATH_GOLD_CACHE_H
#define RY_VERIFIER_MATH_GOLD_CACHE_H

#include "reward-verifier/scorers/math/reading.h"

enum { RY_GOLD_CACHE_SLOTS = 4096 };

/* Zero is an empty cache. */
struct ry_gold_cache {
    struct ry_arena arena;
    const struct ry_reading *last; /* A row asks twice, and the rows of a group share a gold. */
    const struct ry_reading *slots[RY_GOLD_CACHE_SLOTS];
};

/* Only has the CPU fetch its reading from memory, while other work is done. */
void ry_gold_cache_expect(const struct ry_gold_cache *cache, struct ry_str gold);

/* Valid until the next call. NULL when out of memory. */
const struct ry_reading *ry_gold_cache_read(struct ry_gold_cache *cache, struct ry_str gold);

void ry_gold_cache_free(struct ry_gold_cache *cache);

#endif
