#include "common/lexicon.h"

#include <assert.h>
#include <pthread.h>

static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&building);
}

static void unlock(void)
{
    pthread_mutex_unlock(&building);
}

/* A host program may fork while another thread builds an index. The child would wait for ever. */
__attribute__((constructor)) static void make_forks_wait(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* The slot that holds the spelling, or the empty one where it belongs. */
static struct ry_lexicon_slot *slot_for(struct ry_lexicon *lexicon, struct ry_str spelling)
{
    for (uint64_t probe = ry_hash_text(RY_HASH_SEED, spelling) >> 8;; probe++) {
        struct ry_lexicon_slot *slot = &lexicon->slots[probe % RY_LEXICON_SLOTS];
        struct ry_str stored = {lexicon->rows[slot->row].spellings + slot->offset, slot->size};

        if (slot->size == 0 || ry_str_equal(stored, spelling))
            return slot;
    }
}

static void build_index(struct ry_lexicon *lexicon)
{
    size_t used = 0;

    for (size_t row = 0; row < lexicon->count; row++) {
        const char *spellings = lexicon->rows[row].spellings;

        for (size_t at = 0; spellings[at]; at += spellings[at] == ' ') {
            size_t size = strcspn(spellings + at, " ");
            struct ry_lexicon_slot *slot = slot_for(lexicon, (struct ry_str){spellings + at, size});

            used++;
            assert(slot->size == 0 && used < RY_LEXICON_SLOTS / 2);
            *slot = (struct ry_lexicon_slot){(uint16_t)row, (uint16_t)at, (uint16_t)size};
            at += size;
        }
    }
    (void)used;
}

const struct ry_lexicon_row *ry_lexicon_find(struct ry_lexicon *lexicon, struct ry_str spelling)
{
    if (!atomic_load_explicit(&lexicon->is_indexed, memory_order_acquire)) {
        lock();
        if (!atomic_load(&lexicon->is_indexed))
            build_index(lexicon);
        atomic_store(&lexicon->is_indexed, true);
        unlock();
    }
    if (spelling.size > RY_LEXICON_LONGEST)
        return NULL;
    const struct ry_lexicon_slot *slot = slot_for(lexicon, spelling);

    return slot->size ? &lexicon->rows[slot->row] : NULL;
}

const struct ry_lexicon_row *ry_lexicon_find_folded(struct ry_lexicon *lexicon,
                                                    struct ry_str spelling)
{
    char folded[RY_LEXICON_LONGEST];

    if (spelling.size == 0 || spelling.size > sizeof folded)
        return NULL;
    for (size_t i = 0; i < spelling.size; i++)
        folded[i] = ry_to_lower(spelling.data[i]);
    return ry_lexicon_find(lexicon, (struct ry_str){folded, spelling.size});
}

struct ry_str ry_lexicon_canonical(const struct ry_lexicon_row *row)
{
    return (struct ry_str){row->spellings, strcspn(row->spellings, " ")};
}
