#include "rollout-manager/selfplay/search/answers.h"

#include "common/base/text.h"

#include <string.h>
#include <sys/mman.h>

enum { FEWEST_BYTES = 16 * 1024, HUGE_PAGE = 2 * 1024 * 1024, COUNT_BITS = 10 };

_Static_assert(RY_MOST_MOVES < 1 << COUNT_BITS, "a place must hold any number of moves");

struct ry_answer_place {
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

bool ry_answers_init(struct ry_answers *answers, size_t bytes, struct ry_error *error)
{
    bytes = ry_max(bytes, FEWEST_BYTES);
    *answers = (struct ry_answers){.bytes = bytes, .place_count = 1};
    while (answers->place_count * 2 * sizeof *answers->places <= bytes / 4)
        answers->place_count *= 2;
    answers->ring_size = (bytes - answers->place_count * sizeof *answers->places) / sizeof(float);
    if (!(answers->places = map_table(bytes, error)))
        return false;
    answers->ring = (float *)(answers->places + answers->place_count);
    return true;
}

static uint64_t key_of(unsigned network, const struct ry_leaf *leaf)
{
    return leaf->key + network * 0x9e3779b97f4a7c15U;
}

static struct ry_answer_place *place_of(const struct ry_answers *answers, uint64_t key)
{
    return &answers->places[(key ^ (key >> 32)) & (answers->place_count - 1)];
}

bool ry_answers_find(const struct ry_answers *answers, unsigned network, struct ry_leaf *leaf)
{
    uint64_t key = key_of(network, leaf);
    const struct ry_answer_place *place = place_of(answers, key);
    uint64_t start = place->start_and_count >> COUNT_BITS;
    uint64_t count = place->start_and_count & ((1U << COUNT_BITS) - 1);
    uint64_t age = answers->written - start;

    if (place->key != key || count != leaf->move_count || start < answers->oldest ||
        age > answers->ring_size)
        return false;
    const float *numbers =
        &answers->ring[answers->next + (age > answers->next ? answers->ring_size : 0) - age];

    leaf->value = numbers[0];
    memcpy(leaf->priors, numbers + 1, count * sizeof(float));
    return true;
}

void ry_answers_keep(struct ry_answers *answers, unsigned network, const struct ry_leaf *leaf)
{
    uint64_t key = key_of(network, leaf);
    size_t size = 1 + (size_t)leaf->move_count;

    if (answers->next + size > answers->ring_size) {
        answers->written += answers->ring_size - answers->next;
        answers->next = 0;
    }
    *place_of(answers, key) =
        (struct ry_answer_place){key, answers->written << COUNT_BITS | leaf->move_count};
    answers->ring[answers->next] = leaf->value;
    memcpy(&answers->ring[answers->next + 1], leaf->priors, leaf->move_count * sizeof(float));
    answers->next += size;
    answers->written += size;
}

void ry_answers_prefetch(const struct ry_answers *answers, unsigned network,
                         const struct ry_leaf *leaf)
{
    __builtin_prefetch(place_of(answers, key_of(network, leaf)));
}

void ry_answers_clear(struct ry_answers *answers)
{
    answers->oldest = answers->written;
    answers->next = 0;
}

void ry_answers_free(struct ry_answers *answers)
{
    if (answers->places)
        munmap(answers->places, answers->bytes);
}
