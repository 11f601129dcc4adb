/* member_index.h: the registry's entries, kept in two orders so that no heartbeat has to scan them.
 */
#ifndef RY_SCHEDULER_MEMBER_INDEX_H
#define RY_SCHEDULER_MEMBER_INDEX_H

#include "scheduler/node_quotas.h"

struct ry_registry;

/* Borrowed until the next addition or removal. */
struct ry_kind_entries {
    struct ry_entry *const *entries;
    size_t count;
};

/* NULL for none. */
struct ry_entry *ry_member_index_find(const struct ry_registry *registry, const char *id);

/* By id, lost ones too. */
struct ry_kind_entries ry_member_index_kind(const struct ry_registry *registry, enum ry_kind kind);

/* Empty for a node that has no service. */
struct ry_node_entries ry_member_index_node(struct ry_registry *registry, const char *name);

/* There must be room, and no entry with its id. */
void ry_member_index_add(struct ry_registry *registry, struct ry_entry *entry);

/* Does not free it. */
void ry_member_index_remove(struct ry_registry *registry, const struct ry_entry *entry);

#endif
