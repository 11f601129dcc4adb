#include "reward-verifier/scorers/judge/ruling_cache.h"

#include "common/base/hash_table.h"
#include "common/base/list.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct entry {
    UT_hash_handle hh;
    struct ry_link by_age; /* Linked once it is settled, if it is kept. */
    unsigned users;        /* The table counts as one. */
    bool is_settled;
    pthread_cond_t settled;
    struct ry_ruling ruling;
    char question[];
};

struct ry_ruling_cache {
    pthread_mutex_t lock;
    size_t capacity;
    size_t held;
    struct ry_link oldest_first;
    struct entry *by_question;
};

struct ry_ruling_cache *ry_ruling_cache_new(size_t capacity, struct ry_error *error)
{
    struct ry_ruling_cache *cache = ry_allocate(sizeof *cache, error);

    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    cache->capacity = capacity;
    ry_link_init(&cache->oldest_first);
    return cache;
}

static struct entry *add(struct ry_ruling_cache *cache, struct ry_str question, unsigned hash)
{
    struct entry *entry = calloc(1, sizeof *entry + question.size);

    if (!entry)
        return NULL;
    memcpy(entry->question, question.data, question.size);
    HASH_ADD_BYHASHVALUE(hh, cache->by_question, question[0], question.size, hash, entry);
    if (!RY_HASH_WAS_ADDED(entry)) {
        free(entry);
        return NULL;
    }
    entry->users = 1;
    pthread_cond_init(&entry->settled, NULL);
    return entry;
}

static void release(struct entry *entry)
{
    if (--entry->users)
        return;
    pthread_cond_destroy(&entry->settled);
    free(entry);
}

static void shrink(struct ry_ruling_cache *cache, size_t capacity)
{
    while (cache->held > capacity) {
        struct entry *entry = RY_OWNER(ry_list_take(&cache->oldest_first), struct entry, by_age);

        assert(cache->by_question);
        cache->held -= sizeof *entry + entry->hh.keylen;
        HASH_DEL(cache->by_question, entry);
        release(entry);
    }
}

static void settle(struct ry_ruling_cache *cache, struct entry *entry)
{
    entry->is_settled = true;
    pthread_cond_broadcast(&entry->settled);
    if (entry->ruling.status == RY_ERROR || entry->ruling.status == RY_UNDECIDED) {
        HASH_DEL(cache->by_question, entry);
        entry->users--; /* Whoever asked still holds it. */
        return;
    }
    ry_list_append(&cache->oldest_first, &entry->by_age);
    cache->held += sizeof *entry + entry->hh.keylen;
}

struct ry_ruling ry_ruling_cache_get(struct ry_ruling_cache *cache,
                                     const struct ry_question *question, ry_asker *ask,
                                     void *context)
{
    struct ry_str text = question->text;
    unsigned hash = ry_hash_key(text.data, text.size); /* Not under the lock, as it may be long. */
    struct entry *known;

    pthread_mutex_lock(&cache->lock);
    HASH_FIND_BYHASHVALUE(hh, cache->by_question, text.data, text.size, hash, known);
    struct entry *entry = known ? known : add(cache, text, hash);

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

    release(entry);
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
