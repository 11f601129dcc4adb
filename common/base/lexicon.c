#include "common/base/lexicon.h"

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

typedef char fold_function(char);

static char unfolded(char c)
{
    return c;
}

/* The size and three bytes tell nearly all words apart, and take no loop. */
static inline uint32_t key_of(struct ry_str spelling, fold_function *fold)
{
    return (uint32_t)spelling.size << 24 | (uint32_t)(unsigned char)fold(spelling.data[0]) << 16 |
           (uint32_t)(unsigned char)fold(spelling.data[spelling.size / 2]) << 8 |
           (unsigned char)fold(spelling.data[spelling.size - 1]);
}

static inline bool is_used(const struct ry_lexicon *lexicon, const struct ry_lexicon_slot *slot)
{
    size_t index = (size_t)(slot - lexicon->slots);

    return lexicon->used[index / 64] >> index % 64 & 1;
}

/* The slot that holds the spelling, or the empty one where it belongs. */
RY_INLINE struct ry_lexicon_slot *slot_for(struct ry_lexicon *lexicon, struct ry_str spelling,
                                           fold_function *fold)
{
    uint32_t key = key_of(spelling, fold);

    for (uint32_t probe = key * 0x9e3779b1U >> (32 - RY_LEXICON_BITS);; probe++) {
        struct ry_lexicon_slot *slot = &lexicon->slots[probe % RY_LEXICON_SLOTS];

        if (!is_used(lexicon, slot))
            return slot;
        if (slot->key != key)
            continue;
        const char *stored = lexicon->rows[slot->row].spellings + slot->offset;
        size_t same = 1;

        while (same < spelling.size - 1 && stored[same] == fold(spelling.data[same]))
            same++;
        if (same >= spelling.size - 1)
            return slot;
    }
}

static void index_rows(struct ry_lexicon *lexicon)
{
    size_t used = 0;

    for (size_t row = 0; row < lexicon->count; row++) {
        const char *spellings = lexicon->rows[row].spellings;

        for (size_t at = 0; spellings[at]; at += spellings[at] == ' ') {
            struct ry_str spelling = {spellings + at, strcspn(spellings + at, " ")};
            struct ry_lexicon_slot *slot = slot_for(lexicon, spelling, unfolded);

            used++;
            assert(!slot->key && spelling.size <= RY_LEXICON_LONGEST &&
                   used < RY_LEXICON_SLOTS / 2);
            *slot =
                (struct ry_lexicon_slot){key_of(spelling, unfolded), (uint16_t)row, (uint16_t)at};
            size_t index = (size_t)(slot - lexicon->slots);

            lexicon->used[index / 64] |= UINT64_C(1) << index % 64;
            at += spelling.size;
        }
    }
    (void)used;
}

__attribute__((cold, noinline)) static void build_index(struct ry_lexicon *lexicon)
{
    lock();
    if (!atomic_load(&lexicon->is_indexed))
        index_rows(lexicon);
    atomic_store(&lexicon->is_indexed, true);
    unlock();
}

RY_INLINE const struct ry_lexicon_row *find(struct ry_lexicon *lexicon, struct ry_str spelling,
                                            fold_function *fold)
{
    if (!atomic_load_explicit(&lexicon->is_indexed, memory_order_acquire))
        build_index(lexicon);
    if (spelling.size == 0 || spelling.size > RY_LEXICON_LONGEST)
        return NULL;
    const struct ry_lexicon_slot *slot = slot_for(lexicon, spelling, fold);

    return is_used(lexicon, slot) ? &lexicon->rows[slot->row] : NULL;
}

const struct ry_lexicon_row *ry_lexicon_find(struct ry_lexicon *lexicon, struct ry_str spelling)
{
    return find(lexicon, spelling, unfolded);
}

const struct ry_lexicon_row *ry_lexicon_find_folded(struct ry_lexicon *lexicon,
                                                    struct ry_str spelling)
{
    return find(lexicon, spelling, ry_to_lower);
}

const struct ry_lexicon_row *ry_lexicon_find_name(struct ry_lexicon *lexicon,
                                                  struct ry_str spelling)
{
    return find(lexicon, spelling, ry_to_name_character);
}

struct ry_str ry_lexicon_canonical(const struct ry_lexicon_row *row)
{
    return (struct ry_str){row->spellings, strcspn(row->spellings, " ")};
}
