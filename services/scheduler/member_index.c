#include "scheduler/member_index.h"

#include "scheduler/registry.h"

struct key {
    const char *node; /* NULL in the order by kind. */
    enum ry_kind kind;
    const char *id;
};

static bool is_before(const struct ry_entry *entry, struct key key)
{
    int order = key.node ? strcmp(entry->report->node->name, key.node) : 0;

    return order                     ? order < 0
           : entry->kind != key.kind ? entry->kind < key.kind
                                     : strcmp(entry->report->id, key.id) < 0;
}

/* Where the key is, or would be. */
static size_t place_of(const struct ry_registry *registry, struct key key)
{
    struct ry_entry *const *entries = key.node ? registry->entries : registry->by_kind;
    size_t low = 0;

    for (size_t high = registry->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (is_before(entries[middle], key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct ry_entry *ry_member_index_find(const struct ry_registry *registry, const char *id)
{
    for (enum ry_kind kind = RY_KIND_COUNT; kind-- > 0;) {
        size_t at = place_of(registry, (struct key){NULL, kind, id});

        if (at < registry->count && strcmp(registry->by_kind[at]->report->id, id) == 0)
            return registry->by_kind[at];
    }
    return NULL;
}

struct ry_kind_entries ry_member_index_kind(const struct ry_registry *registry, enum ry_kind kind)
{
    size_t first = place_of(registry, (struct key){NULL, kind, ""});
    size_t end = place_of(registry, (struct key){NULL, kind + 1, ""});

    return (struct ry_kind_entries){registry->by_kind + first, end - first};
}

struct ry_node_entries ry_member_index_node(struct ry_registry *registry, const char *name)
{
    size_t first = place_of(registry, (struct key){name, 0, ""});
    size_t end = place_of(registry, (struct key){name, RY_KIND_COUNT, ""});

    return (struct ry_node_entries){registry->entries + first, end - first};
}

static void shift(struct ry_entry **entries, size_t from, size_t to, size_t count)
{
    memmove(entries + to, entries + from, (count - from) * sizeof(struct ry_entry *));
}

void ry_member_index_add(struct ry_registry *registry, struct ry_entry *entry)
{
    const Ry__Report *report = entry->report;
    size_t by_node = place_of(registry, (struct key){report->node->name, entry->kind, report->id});
    size_t by_kind = place_of(registry, (struct key){NULL, entry->kind, report->id});

    shift(registry->entries, by_node, by_node + 1, registry->count);
    shift(registry->by_kind, by_kind, by_kind + 1, registry->count);
    registry->entries[by_node] = registry->by_kind[by_kind] = entry;
    registry->count++;
}

void ry_member_index_remove(struct ry_registry *registry, const struct ry_entry *entry)
{
    const Ry__Report *report = entry->report;
    size_t by_node = place_of(registry, (struct key){report->node->name, entry->kind, report->id});
    size_t by_kind = place_of(registry, (struct key){NULL, entry->kind, report->id});

    shift(registry->entries, by_node + 1, by_node, registry->count);
    shift(registry->by_kind, by_kind + 1, by_kind, registry->count);
    registry->count--;
}
