/* groups.h: samples counted by group, for pass@k. It takes about 90 bytes a group, and none a row.
 */
#ifndef RY_CLI_GROUPS_H
#define RY_CLI_GROUPS_H

#include "common/base/arena.h"

/* Zero is empty. */
struct ry_group_counts {
    struct ry_group *table;
    struct ry_arena arena;
    bool failed; /* Out of memory, so the counts are incomplete. */
};

/* `key` is a hash of the group's name. */
void ry_group_counts_add(struct ry_group_counts *groups, uint64_t key, bool is_correct);

/* The mean chance that k samples, drawn without replacement, hold a correct one. Groups with fewer
 * than k samples are left out; `counted` is set to how many were not. */
double ry_group_counts_pass_at(const struct ry_group_counts *groups, uint32_t k, size_t *counted);

uint32_t ry_group_counts_largest(const struct ry_group_counts *groups);

void ry_group_counts_free(struct ry_group_counts *groups);

#endif
