/* eval_cache.h: a cache of networks' answers, of a fixed size. The oldest go first. It has no lock.
 */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_EVAL_CACHE_H
#define RY_MANAGER_SELFPLAY_SEARCH_EVAL_CACHE_H

#include "rollout-manager/selfplay/search/leaf.h"

/* An index into a ring, to which each answer adds its value and its priors. */
struct ry_eval_cache {
    struct ry_eval_cache_entry *places; /* The start of one mapping of `bytes`, with the ring. */
    size_t bytes;
    size_t place_count; /* A power of two. */
    float *ring;
    size_t ring_size;
    size_t next;      /* In the ring. */
    uint64_t written; /* Numbers, in all its rounds. */
    uint64_t oldest;  /* What was written before is forgotten. */
};

/* Takes at most `bytes`, but no less than 16 KiB. */
bool ry_eval_cache_init(struct ry_eval_cache *cache, size_t bytes, struct ry_error *error);

/* `network` is any number that tells it from the others. */
bool ry_eval_cache_find(const struct ry_eval_cache *cache, unsigned network, struct ry_leaf *leaf);
void ry_eval_cache_keep(struct ry_eval_cache *cache, unsigned network, const struct ry_leaf *leaf);

/* Starts the load that either of those will need. Safe beside any other call. */
void ry_eval_cache_prefetch(const struct ry_eval_cache *cache, unsigned network,
                            const struct ry_leaf *leaf);

/* Afterwards it behaves just as a new one. */
void ry_eval_cache_clear(struct ry_eval_cache *cache);

/* Accepts one that is all zeros. */
void ry_eval_cache_free(struct ry_eval_cache *cache);

#endif
