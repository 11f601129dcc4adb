#include "reward-verifier/scorers/judge/ruling_cache.h"

#include "common/base/list.h"
#include "common/base/random.h"

#include <pthread.h>
#include <stdlib.h>

enum { BUCKET_COUNT = 16384 };

struct entry {
    struct ry_link in_bucket; /* Alone once it is forgotten. Its last user then frees it. */
    struct ry_link by_age;    /* Alone until it is settled. */
    unsigned users;
    bool is_settled;
    pthread_cond_t settled;
    struct ry_ruling ruling;
    size_t size;
    char question[];
};

struct ry_ruling_cache {
    pthread_mutex_t lock;
    uint64_t seed;
    size_t capacity;
    size_t held;
    struct ry_link oldest_first;
    struct ry_link buckets[BUCKET_COUNT];
};

struct ry_ruling_cache *ry_ruling_cache_new(size_t capacity, struct ry_error *error)
{
    struct ry_ruling_cache *cache = ry_allocate(sizeof *cache, error);

    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    cache->seed = ry_random();
    cache->capacity = capacity;
    ry_link_init(&cache->oldest_first);
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        ry_link_init(&cache->buckets[i]);
    return cache;
}

static struct entry *find(struct ry_link *bucket, struct ry_str question)
{
    for (struct ry_link *at = bucket->next; at != bucket; at = at->next) {
        struct entry *entry = RY_OWNER(at, struct entry, in_bucket);

        if (ry_str_equal((struct ry_str){entry->question, entry->size}, question))
            return entry;
    }
    return NULL;
}

static struct entry *add(struct ry_link *bucket, struct ry_str question)
{
    struct entry *entry = calloc(1, sizeof *entry + question.size);

    if (!entry)
        return NULL;
    entry->size = question.size;
    memcpy(entry->question, question.data, question.size);
    pthread_cond_init(&entry->settled, NULL);
    ry_link_init(&entry->by_age);
    ry_list_append(bucket, &entry->in_bucket);
    return entry;
}

static void free_if_unused(struct entry *entry)
{
    if (entry->users || !ry_link_is_alone(&entry->in_bucket))
        return;
    pthread_cond_destroy(&entry->settled);
    free(entry);
}

static void shrink(struct ry_ruling_cache *cache, size_t capacity)
{
    while (cache->held > capacity) {
        struct entry *entry = RY_OWNER(ry_list_take(&cache->oldest_first), struct entry, by_age);

        cache->held -= sizeof *entry + entry->size;
        ry_link_remove(&entry->in_bucket);
        free_if_unused(entry);
    }
}

static void settle(struct ry_ruling_cache *cache, struct entry *entry)
{
    entry->is_settled = true;
    pthread_cond_broadcast(&entry->settled);
    if (entry->ruling.status == RY_ERROR || entry->ruling.status == RY_UNDECIDED) {
        ry_link_remove(&entry->in_bucket);
        return;
    }
    ry_list_append(&cache->oldest_first, &entry->by_age);
    cache->held += sizeof *entry + entry->size;
}

struct ry_ruling ry_ruling_cache_get(struct ry_ruling_cache *cache,
                                     const struct ry_question *question, ry_asker *ask,
                                     void *context)
{
    uint64_t hash = ry_hash_mix(cache->seed, ry_hash_text(cache->seed, question->text));
    struct ry_link *bucket = &cache->buckets[hash % BUCKET_COUNT];

    pthread_mutex_lock(&cache->lock);
    struct entry *known = find(bucket, question->text);
    struct entry *entry = known ? known : add(bucket, question->text);

    if (!entry) {
        pthread_mutex_unlock(&cache->lock);
        return ask(context, question);
    }
    entry->users++;
    if (!known) {
        pthread_mutex_unlock(&cache->lock);
        entry->ruling = ask(context, question);
        pthread_mutex_lock(&cache->lock);
        settle(cache, entry);
    } else if (entry->is_settled) {
        ry_link_remove(&entry->by_age);
        ry_list_append(&cache->oldest_first, &entry->by_age);
    }
    while (!entry->is_settled)
        pthread_cond_wait(&entry->settled, &cache->lock);
    struct ry_ruling ruling = entry->ruling;

    entry->users--;
    free_if_unused(entry);
    shrink(cache, cache->capacity);
    pthread_mutex_unlock(&cache->lock);
    return ruling;
}

void ry_ruling_cache_free(struct ry_ruling_cache *cache)
{
    if (!cache)
        return;
    shrink(cache, 0);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}
