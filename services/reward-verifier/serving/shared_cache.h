/* shared_cache.h: the large shared parts of jobs' rows that were used last, so that a verifier
 * fetches a prompt's gold once for all its samples. Safe from any thread. */
#ifndef RY_VERIFIER_SERVING_SHARED_CACHE_H
#define RY_VERIFIER_SERVING_SHARED_CACHE_H

#include "common/base/blob.h"
#include "common/base/list.h"

#include <pthread.h>

struct ry_shared_cache {
    pthread_mutex_t lock;
    struct ry_link entries; /* The least recently used is first. */
    size_t bytes;
    size_t room;
};

void ry_shared_cache_init(struct ry_shared_cache *cache);

/* These two return a reference for the caller, or NULL. The newest part is kept even if it alone
 * exceeds the room. */
struct ry_blob *ry_shared_cache_find(struct ry_shared_cache *cache, uint64_t key);
struct ry_blob *ry_shared_cache_add(struct ry_shared_cache *cache, uint64_t key,
                                    struct ry_str text);

/* Sets the room, and drops the parts that were last used before `oldest`; all for INFINITY. */
void ry_shared_cache_trim(struct ry_shared_cache *cache, size_t room, double oldest);

#endif
