#include "clients/cli/groups.h"

#include "common/base/pass_at.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

struct ry_group {
    uint64_t key;
    uint32_t samples;
    uint32_t correct;
};

static struct ry_group *slot_for(const struct ry_group_counts *groups, uint64_t key)
{
    size_t index = (key >> 1) % groups->capacity;

    while (groups->slots[index].key && groups->slots[index].key != key)
        index = (index + 1) % groups->capacity;
    return &groups->slots[index];
}

static bool grow(struct ry_group_counts *groups)
{
    struct ry_group_counts larger = *groups;

    larger.capacity = groups->capacity ? 2 * groups->capacity : FIRST_CAPACITY;
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < groups->capacity; i++)
        if (groups->slots[i].key)
            *slot_for(&larger, groups->slots[i].key) = groups->slots[i];
    free(groups->slots);
    *groups = larger;
    return true;
}

void ry_group_counts_add(struct ry_group_counts *groups, uint64_t key, bool is_correct)
{
    if (2 * groups->count >= groups->capacity && !grow(groups)) {
        groups->failed = true;
        return;
    }
    struct ry_group *group = slot_for(groups, key);

    groups->count += !group->key;
    group->key = key;
    group->samples++;
    group->correct += is_correct;
}

double ry_group_counts_pass_at(const struct ry_group_counts *groups, uint32_t k, size_t *counted)
{
    double total = 0;

    *counted = 0;
    for (size_t i = 0; i < groups->capacity; i++) {
        const struct ry_group *group = &groups->slots[i];

        if (group->samples < k)
            continue;
        total += ry_pass_at(group->samples, group->correct, k);
        ++*counted;
    }
    return *counted ? total / (double)*counted : 0;
}

uint32_t ry_group_counts_largest(const struct ry_group_counts *groups)
{
    uint32_t largest = 0;

    for (size_t i = 0; i < groups->capacity; i++)
        if (groups->slots[i].samples > largest)
            largest = groups->slots[i].samples;
    return largest;
}

void ry_group_counts_free(struct ry_group_counts *groups)
{
    free(groups->slots);
    *groups = (struct ry_group_counts){0};
}
