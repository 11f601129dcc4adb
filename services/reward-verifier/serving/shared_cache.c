#include "reward-verifier/serving/shared_cache.h"

#include "common/base/clock.h"

#include <math.h>

struct entry {
    struct ry_link link;
    uint64_t key;
    struct ry_blob *blob;
    double used_at;
};

void ry_shared_cache_init(struct ry_shared_cache *cache)
{
    *cache = (struct ry_shared_cache){.lock = PTHREAD_MUTEX_INITIALIZER};
    ry_link_init(&cache->entries);
}

static struct ry_blob *use(struct ry_shared_cache *cache, struct entry *entry)
{
    entry->used_at = ry_now();
    ry_list_append(&cache->entries, &entry->link);
    return ry_blob_retain(entry->blob);
}

static void evict(struct ry_shared_cache *cache, double oldest)
{
    RY_EACH (struct entry, entry, &cache->entries, link) {
        if (entry->used_at >= oldest &&
            (cache->bytes <= cache->room || entry->link.next == &cache->entries))
            break;
        ry_link_remove(&entry->link);
        cache->bytes -= entry->blob->size;
        ry_blob_release(entry->blob);
        free(entry);
    }
}

struct ry_blob *ry_shared_cache_find(struct ry_shared_cache *cache, uint64_t key)
{
    struct ry_blob *blob = NULL;

    pthread_mutex_lock(&cache->lock);
    for (struct ry_link *at = cache->entries.previous; !blob && at != &cache->entries;
         at = at->previous) {
        if (RY_OWNER(at, struct entry, link)->key == key) {
            ry_link_remove(at);
            blob = use(cache, RY_OWNER(at, struct entry, link));
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return blob;
}

struct ry_blob *ry_shared_cache_add(struct ry_shared_cache *cache, uint64_t key, struct ry_str text)
{
    struct ry_blob *blob = ry_blob_new(text);
    struct entry *entry = blob ? malloc(sizeof *entry) : NULL;

    if (!entry)
        return blob;
    *entry = (struct entry){.key = key, .blob = blob};
    pthread_mutex_lock(&cache->lock);
    cache->bytes += use(cache, entry)->size;
    evict(cache, -INFINITY);
    pthread_mutex_unlock(&cache->lock);
    return blob;
}

void ry_shared_cache_trim(struct ry_shared_cache *cache, size_t room, double oldest)
{
    pthread_mutex_lock(&cache->lock);
    cache->room = room;
    evict(cache, oldest);
    pthread_mutex_unlock(&cache->lock);
}
