#include "clients/cli/groups.h"

#include "common/base/hash_table.h"
#include "common/base/pass_at.h"

struct ry_group {
    uint64_t key;
    uint32_t samples;
    uint32_t correct;
    UT_hash_handle hh;
};

void ry_group_counts_add(struct ry_group_counts *groups, uint64_t key, bool is_correct)
{
    unsigned hash = (unsigned)(key >> 32); /* The key is a hash already. */
    struct ry_group *group;

    HASH_FIND_BYHASHVALUE(hh, groups->table, &key, sizeof key, hash, group);
    if (!group && (group = ry_arena_array(&groups->arena, 1, sizeof *group))) {
        group->key = key;
        HASH_ADD_BYHASHVALUE(hh, groups->table, key, sizeof key, hash, group);
    }
    if (!group || !RY_HASH_WAS_ADDED(group)) {
        groups->failed = true;
        return;
    }
    group->samples++;
    group->correct += is_correct;
}

double ry_group_counts_pass_at(const struct ry_group_counts *groups, uint32_t k, size_t *counted)
{
    double total = 0;

    *counted = 0;
    for (const struct ry_group *group = groups->table; group; group = group->hh.next) {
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

    for (const struct ry_group *group = groups->table; group; group = group->hh.next)
        if (group->samples > largest)
            largest = group->samples;
    return largest;
}

void ry_group_counts_free(struct ry_group_counts *groups)
{
    HASH_CLEAR(hh, groups->table);
    ry_arena_free(&groups->arena);
    *groups = (struct ry_group_counts){0};
}
