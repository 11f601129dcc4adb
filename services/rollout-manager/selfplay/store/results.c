#include "rollout-manager/selfplay/store/results.h"

#include "common/base/text.h"

#include <stdlib.h>

enum { RUN_LENGTH = 32, FIRST_CAPACITY = 16 };

/* A slot of a hash table, for consecutive games. */
struct ry_result_run {
    uint64_t index;
    uint64_t bits; /* For each game 0, or its result plus 2. All are 0 in a free slot. */
};

static struct ry_result_run *slot_for(const struct ry_results *results, uint64_t index)
{
    for (size_t at = ry_hash_mix(RY_HASH_SEED, index);; at++) {
        struct ry_result_run *run = &results->runs[at & (results->capacity - 1)];

        if (!run->bits || run->index == index)
            return run;
    }
}

bool ry_results_reserve(struct ry_results *results, size_t games)
{
    struct ry_results grown = {NULL, ry_max(results->capacity, FIRST_CAPACITY), results->count};

    while (grown.capacity < 2 * (results->count + games))
        grown.capacity *= 2;
    if (grown.capacity == results->capacity)
        return true;
    if (!(grown.runs = calloc(grown.capacity, sizeof *grown.runs)))
        return false;
    for (size_t i = 0; i < results->capacity; i++)
        if (results->runs[i].bits)
            *slot_for(&grown, results->runs[i].index) = results->runs[i];
    free(results->runs);
    *results = grown;
    return true;
}

void ry_results_put(struct ry_results *results, uint64_t number, int result)
{
    struct ry_result_run *run = slot_for(results, number / RUN_LENGTH);

    results->count += !run->bits;
    run->index = number / RUN_LENGTH;
    run->bits |= (uint64_t)(result + 2) << (number % RUN_LENGTH * 2);
}

bool ry_results_get(const struct ry_results *results, uint64_t number, int *result)
{
    uint64_t bits = results->count ? slot_for(results, number / RUN_LENGTH)->bits : 0;
    int code = (int)(bits >> (number % RUN_LENGTH * 2) & 3);

    if (code && result)
        *result = code - 2;
    return code != 0;
}

void ry_results_free(struct ry_results *results)
{
    free(results->runs);
    *results = (struct ry_results){0};
}
